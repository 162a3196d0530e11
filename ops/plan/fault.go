package plan

import (
	"cmp"

	"github.com/tenon/tenon/internal/core/machine"
)

// A faultFlag is the word that all of a device's steps raise on bad data, so that a run waits for the verdict only once.
type faultFlag struct {
	word  *machine.Buffer
	used  bool // by this run
	dirty bool // it may still be raised
}

// flagFor returns the flag for a step's kernel, or nil if that checks nothing.
func (in *instance) flagFor(b *boundStep) (*machine.Buffer, error) {
	if b.fault == nil {
		return nil, nil
	}
	s := in.stream(b.device())
	if in.deferred && s == in.on {
		return s.DeferredFlag(b.fault)
	}
	if f := in.flagOf(s.Device()); f != nil {
		f.used = true
		return f.word, nil
	}
	word, err := s.TakeFlag()
	if err == nil {
		in.flags = append(in.flags, faultFlag{word: word, used: true})
	}
	return word, err
}

func (in *instance) flagOf(d *machine.Device) *faultFlag {
	for i := range in.flags {
		if in.flags[i].word.Device() == d {
			return &in.flags[i]
		}
	}
	return nil
}

func (in *instance) clearFlags() error {
	for i := range in.flags {
		if f := &in.flags[i]; f.dirty {
			if err := in.stream(f.word.Device()).ClearFlag(f.word); err != nil {
				return failed("Run", err)
			}
			f.dirty = false
		}
	}
	return nil
}

// readFlags waits for the steps that check their own data, and returns the error of the first that met a bad value.
func (in *instance) readFlags() (first error) {
	for i := range in.flags {
		f := &in.flags[i]
		if !f.used {
			continue
		}
		s := in.stream(f.word.Device())
		s.After(f.word, machine.Write)
		raised, err := s.FlagIsSet(f.word)
		if f.used, f.dirty = false, raised || err != nil; raised {
			err = in.findFault()
		}
		first = cmp.Or(first, err)
	}
	return first
}

func (in *instance) findFault() (vague error) {
	for i := range in.bound {
		if b := &in.bound[i]; b.kind == callStep && in.resolve(b) == nil && b.fault != nil {
			if err := b.call.CheckData(); err != nil {
				return err
			}
			vague = cmp.Or(vague, b.fault)
		}
	}
	return vague
}
