package machine

import (
	"errors"
	"maps"
	"sync"
)

// A fault flag is a 32-bit word of device memory, clear until a kernel meets bad data and sets it.
// Each call has its own, so that a fault reaches only the caller whose data it was.
const flagBytes = 4

// TakeFlag returns a clear flag, for ReadFlag to take back.
func (s *Stream) TakeFlag() (*Buffer, error) {
	d := s.device
	d.mu.Lock()
	if last := len(d.flags) - 1; last >= 0 {
		flag := d.flags[last]
		d.flags = d.flags[:last]
		d.mu.Unlock()
		return flag, nil
	}
	d.mu.Unlock()
	flag, err := s.Alloc(flagBytes)
	if err != nil {
		return nil, err
	}
	if err = s.Before(flag, Write); err == nil {
		err = s.ClearFlag(flag)
	}
	if err != nil {
		flag.Release()
		return nil, err
	}
	return flag, nil
}

// ClearFlag lowers a flag that its holder keeps.
func (s *Stream) ClearFlag(flag *Buffer) error {
	defer s.After(flag, Write)
	return s.device.wrap("clear a fault flag", s.upload(flag.Memory(), 0, make([]byte, flagBytes)))
}

// ReadFlag waits for the work queued on s, reports whether it set the flag, and takes the flag back.
func (s *Stream) ReadFlag(flag *Buffer) (bool, error) {
	set, err := s.FlagIsSet(flag)
	if set || err != nil {
		s.After(flag, Write)
		flag.Release()
		return set, err
	}
	s.device.mu.Lock()
	defer s.device.mu.Unlock()
	s.device.flags = append(s.device.flags, flag)
	return false, nil
}

// flagWords spare a read its allocation: whatever a driver is passed goes to the heap.
var flagWords = sync.Pool{New: func() any { return new([flagBytes]byte) }}

// FlagIsSet is ReadFlag for a flag that its holder keeps.
func (s *Stream) FlagIsSet(flag *Buffer) (bool, error) {
	word := flagWords.Get().(*[flagBytes]byte)
	defer flagWords.Put(word)
	epoch := s.epoch.Add(1)
	if err := s.driver.Download(word[:], flag.Memory(), 0); err != nil {
		return false, s.device.wrap("read a fault flag", err)
	}
	s.finish(epoch)
	return *word != [flagBytes]byte{}, nil
}

// DeferredFlag returns the flag that makes Sync report meaning. The stream keeps it.
func (s *Stream) DeferredFlag(meaning error) (*Buffer, error) {
	s.mu.Lock()
	flag := s.deferred[meaning]
	s.mu.Unlock()
	if flag != nil {
		return flag, nil
	}
	flag, err := s.TakeFlag()
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	rival := s.deferred[meaning]
	if rival == nil {
		if s.deferred == nil {
			s.deferred = map[error]*Buffer{}
		}
		s.deferred[meaning] = flag
	}
	s.mu.Unlock()
	if rival != nil {
		flag.Release()
		return rival, nil
	}
	return flag, nil
}

// Defer makes the next Sync report a fault that the host found.
func (s *Stream) Defer(fault error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.fault == nil {
		s.fault = fault
	}
}

func (s *Stream) readDeferredFlags() error {
	s.mu.Lock()
	flags := maps.Clone(s.deferred)
	s.mu.Unlock()
	var faults error
	for meaning, flag := range flags {
		set, err := s.FlagIsSet(flag)
		if set {
			err = errors.Join(meaning, s.ClearFlag(flag))
		}
		faults = errors.Join(faults, err)
	}
	return faults
}
