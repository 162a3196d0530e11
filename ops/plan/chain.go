package plan

import (
	"slices"

	"github.com/tenon/tenon/internal/core/machine"
	"github.com/tenon/tenon/internal/core/record"
	"github.com/tenon/tenon/internal/core/view"
	"github.com/tenon/tenon/internal/kernels/fused"
	"github.com/tenon/tenon/tensor"
)

// fuseChains makes one step of each group of elementwise steps. It goes backwards, to know which results are read later.
func fuseChains(_ *tape, steps []*step) ([]*step, error) {
	steps = slices.Clone(steps)
	for i, s := range steps {
		// A chain has no guard, so it takes an integer division only by a constant.
		if s.resolution.Guarded != nil && rowOf(s) != nil && s.guardStep().alwaysPasses() {
			steps[i] = s.clone()
			steps[i].checked = true
			if err := steps[i].resolve(); err != nil {
				return nil, err
			}
		}
	}
	f := fusion{needed: liveSet{}}
	for _, g := range slices.Backward(findGroups(steps)) {
		f.fuse(g.steps, g.shape)
	}
	slices.Reverse(f.steps)
	return f.steps, nil
}

type fusion struct {
	steps  []*step // last first
	needed liveSet // by those
}

// fuse halves a list of steps until a kernel takes it.
func (f *fusion) fuse(steps []*step, shape *view.View) {
	s := steps[0]
	if len(steps) > 1 {
		if s = newChain(steps, shape, f.needed); s == nil {
			f.fuse(steps[len(steps)/2:], shape)
			f.fuse(steps[:len(steps)/2], shape)
			return
		}
	}
	if f.needed.keeps(s) {
		f.steps = append(f.steps, s)
	}
}

// A value is what some elements hold at one point of a chain: an input, or a step's result.
type value struct {
	source *view.Handle // of an input
	node   fused.Node
	args   []*value
	used   bool
	number int // as in fused.Chain
}

// A binding says which value a view holds.
type binding struct {
	handle  *view.Handle
	value   *value
	written bool
}

// A chainBuilder follows values through memory, so that a step takes them from the step that computed them.
type chainBuilder struct {
	length        int // of the outputs
	bindings      []*binding
	byBuffer      map[*machine.Buffer][]*binding
	scalars       map[scalarKey]*value
	inputs, nodes []*value
	clash         bool
}

type scalarKey struct {
	dtype uint8
	bytes string
}

// newChain returns one step that does the work of several, or nil if there is no kernel for it.
func newChain(steps []*step, shape *view.View, needed liveSet) *step {
	b := chainBuilder{length: shape.Len, byBuffer: map[*machine.Buffer][]*binding{}, scalars: map[scalarKey]*value{}}
	s, chain := new(step), new(fused.Chain)
	for _, member := range steps {
		s.fused = append(s.fused, b.add(member))
	}
	stored := slices.DeleteFunc(b.bindings, func(at *binding) bool { return !at.written || !needed.has(storageOf(at.handle)) })
	if b.clash || len(stored) == 0 {
		return nil
	}
	for _, at := range stored {
		at.value.use()
	}
	for _, v := range b.inputs {
		if !v.used {
			continue
		}
		v.number, s.inputs = len(s.inputs), append(s.inputs, reshaped(v.source, shape))
	}
	for _, v := range b.nodes {
		if !v.used {
			continue
		}
		for _, arg := range v.args {
			v.node.Args = append(v.node.Args, arg.number)
		}
		v.number, chain.Nodes = len(s.inputs)+len(chain.Nodes), append(chain.Nodes, v.node)
	}
	for _, at := range stored {
		s.outputs, chain.Outputs = append(s.outputs, reshaped(at.handle, shape)), append(chain.Outputs, at.value.number)
	}
	s.call = record.NewFused(fused.Elementwise, chain, s.outputs[0].View().DType, shape.Device)
	if s.resolve() != nil || s.device() != shape.Device {
		return nil
	}
	return s
}

// add follows a step, and returns its name.
func (b *chainBuilder) add(s *step) (name string) {
	var result *value
	if row := rowOf(s); row == nil {
		result = b.read(s.inputs[0])
	} else {
		result = &value{node: fused.Node{Row: row}}
		for _, i := range row.Inputs() {
			result.args, result.node.DType = append(result.args, b.read(s.inputs[i])), tensor.DType(s.inputs[i].View().DType)
		}
		b.nodes = append(b.nodes, result)
	}
	at := b.bind(s.outputs[0], true)
	at.value, at.written = result, true
	if s.kind == copyStep {
		return "Copy"
	}
	return s.call.Op()
}

func (b *chainBuilder) read(h *view.Handle) *value {
	if v := h.View(); isConstant(h) && v.Rank == 0 && v.Device == host { // each scalar has its own copy
		key := scalarKey{v.DType, string(v.Bytes())}
		if b.scalars[key] == nil {
			b.scalars[key] = b.newInput(h)
		}
		return b.scalars[key]
	}
	at := b.bind(h, false)
	if at.value == nil {
		at.value = b.newInput(h)
	}
	return at.value
}

func (b *chainBuilder) newInput(h *view.Handle) *value {
	v := &value{source: h}
	b.inputs = append(b.inputs, v)
	return v
}

// bind returns the binding of a view's elements.
func (b *chainBuilder) bind(h *view.Handle, writing bool) (found *binding) {
	v := h.View()
	for _, at := range b.byBuffer[v.Buffer] {
		other := at.handle.View()
		// Dense views of two shapes broadcast differently, so a view that is only read must have the same shape.
		if sameElements(other, v) && (v.Len == b.length || v.Len == 1 || view.Same(other, v)) {
			found = at
		} else if (writing || at.written) && overlaps(other, v) {
			b.clash = true
		}
	}
	if found == nil {
		found = &binding{handle: h}
		b.bindings, b.byBuffer[v.Buffer] = append(b.bindings, found), append(b.byBuffer[v.Buffer], found)
	}
	return found
}

func (v *value) use() {
	if !v.used {
		v.used = true
		for _, arg := range v.args {
			arg.use()
		}
	}
}

// reshaped returns an operand that suits a chain's shape, which may not be that of the operand's own step.
func reshaped(h *view.Handle, shape *view.View) *view.Handle {
	v := *h.View()
	var dims []int
	switch {
	case v.Rank == 0 && v.Device != shape.Device: // it may go by value
		return h
	case v.Dense && v.Len == shape.Len:
		dims = shape.Dims()
	case v.Len > 1:
		return h
	}
	if slices.Equal(dims, v.Dims()) {
		return h
	}
	_ = v.SetDense(dims) // it has as many elements as before
	if isConstant(h) {
		return view.NewHandle(&v) // the tape holds the reference
	}
	return h.Derive(&v)
}
