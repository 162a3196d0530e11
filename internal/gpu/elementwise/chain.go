package elementwise

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/tensor"
)

// A Chain is a list of ops that one generated kernel computes, with the bits that a [Map] for each would give.
// Its values are numbered: first the inputs, and then the result of each step.
type Chain struct {
	Steps   []Step
	Outputs []int // the value that each output gets

	// Operands are the inputs and then the outputs, which have one shape and are not empty.
	// An input may be the very view that an output is.
	Operands []ChainOperand
}

// A Step applies an op to earlier values, the last of which has the given dtype.
type Step struct {
	Op    *Op
	DType tensor.DType
	Args  []int
}

// A ChainOperand is a view on the device or, if Value is not nil, one element that is passed by value.
type ChainOperand struct {
	gpu.Operand
	Value []byte
}

func (c *Chain) inputs() int { return len(c.Operands) - len(c.Outputs) }

// Check returns why a device cannot run c, whatever the strides are, if its kernels take so many bytes of arguments.
func (c *Chain) Check(info *driver.Info, argumentBytes int) error {
	for _, s := range c.Steps {
		switch {
		case s.Op == nil || !s.Op.DTypes.Has(s.DType):
			return fmt.Errorf("one of the ops has no formula for %v", s.DType)
		case s.Op.FP64DTypes.Has(s.DType) && !slices.Contains(info.Features, "fp64"):
			return errors.New("the device lacks fp64")
		}
	}
	widest := structure{carries: max(len(c.longAxes())-1, 0)}
	for _, o := range c.Operands {
		widest.add(form{width: o.DType.Size(), byValue: o.Value != nil})
	}
	pointers, words := widest.countArguments()
	if size := 16*pointers + 4*words; size > argumentBytes {
		return fmt.Errorf("its %d operands need %d bytes of arguments, and a kernel takes %d", len(c.Operands), size, argumentBytes)
	}
	return nil
}

// A PreparedChain is a chain with its kernels. Between runs, the operands may get other memory, offsets and values.
type PreparedChain struct {
	Chain
	launches      []chainLaunch
	misalignments []int // of the operands, that the launches were planned for
	memory        []driver.Memory
}

// A chainLaunch covers one box of a chain.
type chainLaunch struct {
	*structure
	function *gpu.Function
	groups   int
	starts   []int // where the box starts in each operand, from the operand's offset
	params   []byte
}

// Prepare plans the launches and loads their kernels. The operands need no memory yet.
func (c *Chain) Prepare(q *gpu.Queue) (*PreparedChain, error) {
	p := &PreparedChain{Chain: *c}
	return p, p.plan(q)
}

func (p *PreparedChain) plan(q *gpu.Queue) error {
	limit := q.ElementLimit()
	if gpu.Budget(q.DeviceInfo()) > 0 {
		limit = max(limit/max(len(p.Steps), 1), 1)
	}
	var launches []chainLaunch
	for _, b := range p.wholeBox().split(limit) {
		l, err := p.newLaunch(q, b)
		if err != nil {
			return err
		}
		launches = append(launches, l)
	}
	p.launches, p.misalignments = launches, p.misalignments[:0]
	for k := range p.Operands {
		p.misalignments = append(p.misalignments, p.Operands[k].Misalignment())
	}
	return nil
}

// Run queues the chain.
func (p *PreparedChain) Run(q *gpu.Queue) error {
	realigned := false
	p.memory = p.memory[:0]
	for k := range p.Operands {
		if o := &p.Operands[k]; o.Value == nil {
			p.memory = append(p.memory, o.Memory)
			realigned = realigned || o.Misalignment() != p.misalignments[k]
		}
	}
	if realigned && slices.ContainsFunc(p.launches, func(l chainLaunch) bool { return l.depth > 0 }) {
		if err := p.plan(q); err != nil {
			return err
		}
	}
	for _, l := range p.launches {
		words := l.params[8*len(p.memory):]
		for k, f := range l.operands {
			if o := &p.Operands[k]; f.byValue {
				copy(words[4*f.word:], o.Value)
			} else {
				put(l.params[8*f.pointer:], int64(o.Offset+l.starts[k])*int64(f.width))
			}
		}
		if err := gpu.LaunchBytes(q, l.function, l.groups, l.params, p.memory); err != nil {
			return err
		}
	}
	return nil
}
