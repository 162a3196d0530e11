package elementwise

import (
	"slices"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/gpu/movement"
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

// ChainArgumentBytes returns the most that a chain's kernel takes, whatever the strides are. It is given the number of
// operands in memory, the words of 32 bits that hold the others, and the number of axes that are longer than 1.
func ChainArgumentBytes(pointers, valueWords, axes int) int {
	s := structure{carries: max(axes-1, 0), pointers: pointers}
	s.operandWords = valueWords + pointers*(1+s.carries)
	_, words := s.countArguments()
	return 16*pointers + 4*words
}

// A PreparedChain is a chain with its kernels.
type PreparedChain struct {
	// Operands are those of the chain. Between runs, they may get other memory, offsets and values.
	Operands []ChainOperand

	direct        Chain  // on the views that its kernels reach
	staged        []bool // the operands that are first copied to those views, in scratch memory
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
	p := &PreparedChain{Operands: c.Operands, direct: *c}
	p.direct.Operands = slices.Clone(c.Operands)
	p.staged = p.direct.stageInputs()
	return p, p.plan(q)
}

// stageInputs gives each large transposed input a dense view in the order of the walk, and returns which those are.
func (c *Chain) stageInputs() []bool {
	staged, b, axes := make([]bool, len(c.Operands)), c.wholeBox(), c.walkedAxes()
	output, inner := &c.Operands[c.inputs()], len(axes)-1
	for k, strides := range b.strides[:c.inputs()] {
		if inner < 0 || output.Len() < tuning.largeMap || slices.Contains(strides, 0) || !worthStaging(strides[inner], b.shape[inner]) {
			continue
		}
		o, stride := &c.Operands[k], 1
		staged[k], o.Region = true, driver.Region{Strides: make([]int, len(o.Shape))}
		for _, axis := range slices.Backward(axes) {
			o.Strides[axis-len(output.Shape)+len(o.Shape)] = stride
			stride *= output.Shape[axis]
		}
	}
	return staged
}

func (p *PreparedChain) plan(q *gpu.Queue) error {
	limit := q.ElementLimit()
	if gpu.Budget(q.DeviceInfo()) > 0 {
		limit = max(limit/max(len(p.direct.Steps), 1), 1)
	}
	var launches []chainLaunch
	for _, b := range p.direct.wholeBox().split(limit) {
		l, err := p.direct.newLaunch(q, b)
		if err != nil {
			return err
		}
		launches = append(launches, l)
	}
	p.launches, p.misalignments = launches, p.misalignments[:0]
	for _, o := range p.direct.Operands {
		p.misalignments = append(p.misalignments, o.Misalignment())
	}
	return nil
}

// place brings operand k to where the kernels reach it.
func (p *PreparedChain) place(q *gpu.Queue, k int, scratch gpu.Arena) (err error) {
	given, o := &p.Operands[k], &p.direct.Operands[k]
	if !p.staged[k] {
		o.Memory, o.Offset, o.Value = given.Memory, given.Offset, given.Value
		return nil
	}
	if o.Memory, err = scratch.Alloc(o.Len() * o.DType.Size()); err != nil {
		return err
	}
	return movement.Copy(q, o.DType.Size(), o.Shape, o.Region, given.Region)
}

// Run queues the chain.
func (p *PreparedChain) Run(q *gpu.Queue, scratch gpu.Arena) error {
	realigned := false
	p.memory = p.memory[:0]
	for k := range p.Operands {
		if err := p.place(q, k, scratch); err != nil {
			return err
		}
		if o := &p.direct.Operands[k]; o.Value == nil {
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
			if o := &p.direct.Operands[k]; f.byValue {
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
