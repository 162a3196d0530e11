package plan

import (
	"slices"
	"unsafe"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/core/machine"
	"github.com/tenon/tenon/internal/core/view"
)

// An external is an argument or a result: memory that each run brings. The steps were recorded on a dense stand-in for it.
type external struct {
	*storage
	uses    []*view.View // the steps' views of the stand-in
	bitcast bool         // one of those has another dtype

	given   location     // of the latest run's tensor
	staged  bool         // the steps use staging, since they cannot use that tensor where it is
	staging *view.Handle // dense
	memory  *view.View   // what the steps use; nil between runs
	place   location     // of that
	views   []*view.View // the bound views that have been attached in this run
}

// A location says where a view is, and keeps no memory alive.
type location struct {
	device  *machine.Device
	memory  driver.Memory
	low     uint64
	offset  int
	dense   bool
	strides [view.MaxRank]int
}

func (l *location) isOf(v *view.View) bool {
	return l.low == v.Low && l.offset == v.Offset && l.device == v.Device && (l.dense && v.Dense && v.Data != nil || l.matches(v))
}

// matches is the part of isOf that a dense view on the host can skip.
func (l *location) matches(v *view.View) bool {
	return slices.Equal(l.strides[:v.Rank], v.Steps()) && l.memory == memoryOf(v)
}

func locate(v *view.View) location {
	return location{v.Device, memoryOf(v), v.Low, v.Offset, v.Dense, v.Strides}
}

func memoryOf(v *view.View) driver.Memory {
	if v.Buffer == nil || v.Device == host {
		return nil
	}
	return v.Buffer.Memory()
}

// An externalUse is one operand of a step that is a view of an external.
type externalUse struct {
	of              *external
	recorded, bound *view.View
}

// attach points the operand at this run's memory. If current, that is where it was in the last run.
func (u externalUse) attach(current bool) {
	switch memory := u.of.memory; {
	case !current:
		*u.bound, _ = u.of.translate(u.recorded, memory)
	case u.bound.Buffer == nil:
		u.bound.Buffer = memory.Buffer
		if memory.Data != nil {
			u.bound.Data = unsafe.Add(memory.Buffer.Host(), u.bound.Offset*u.bound.Width)
		}
	default:
		return
	}
	u.of.views = append(u.of.views, u.bound)
}

// translate turns a view of the dense stand-in into the same view of a tensor. That fails for a strided tensor
// if one of the view's axes runs across several of the tensor's, as after a Reshape. After a Bitcast, it can fail for any tensor.
func (st *storage) translate(v, tensor *view.View) (view.View, bool) {
	start := tensor.Offset * tensor.Width
	if v.DType != tensor.DType && (start%v.Width != 0 || !tensor.StartsAtMultiple(v.Width&-v.Width) || !tensor.Dense && v.Width != tensor.Width) {
		return *v, false
	}
	if tensor.Dense {
		return movedTo(v, tensor.Buffer, start/v.Width+v.Offset), true
	}
	whole, moved := &st.whole, *v
	index := func(position, axis int) int { return position / whole.Strides[axis] % whole.Extent(axis) }
	moved.Buffer, moved.Offset, moved.Strides = tensor.Buffer, tensor.Offset, [view.MaxRank]int{}
	for axis, stride := range tensor.Steps() {
		start := index(v.Offset, axis)
		low, high := start, start
		moved.Offset += start * stride
		for i := range v.Rank {
			if dim := v.Extent(i); dim > 1 {
				step := index(v.Offset+v.Strides[i], axis) - start
				low, high = low+min(step*(dim-1), 0), high+max(step*(dim-1), 0)
				moved.Strides[i] += step * stride
			}
		}
		if low < 0 || high >= whole.Extent(axis) {
			return moved, false
		}
	}
	if last := v.Rank - 1; v.Blocked() { // the blocks of a row must stay together
		if v.Extent(last) > 1 && moved.Strides[last] != 1 {
			return moved, false
		}
		moved.Strides[last] = 1
	}
	moved.Refresh()
	return moved, true
}

func (e *external) canUse(tensor *view.View) bool {
	return tensor.Device == e.whole.Device && (tensor.Dense && !e.bitcast || !slices.ContainsFunc(e.uses, func(v *view.View) bool {
		_, ok := e.translate(v, tensor)
		return !ok
	}))
}

// sameArguments reports whether the arguments lie where those of the latest run did.
func (in *instance) sameArguments(args []*view.Handle) bool { return areWhereGiven(in.externals, args) }

func areWhereGiven(externals []external, handles []*view.Handle) bool {
	for i, h := range handles {
		if !externals[i].given.isOf(h.View()) {
			return false
		}
	}
	return true
}

// checkDestinations refuses those that overlap each other, unless the latest run has had the same.
func (in *instance) checkDestinations(args []*view.Handle, argsMoved bool, into []*view.Handle) error {
	if !argsMoved && areWhereGiven(in.externals[len(args):], into) {
		return nil
	}
	if i, j, found := view.FindOverlap(into); found {
		return errs.Argumentf("the destinations for results %d and %d overlap", i, j)
	}
	if arePairsMany(len(args), len(into)) {
		_, _, in.anyOverlap = view.FindOverlap(slices.Concat(args, into))
	}
	return nil
}

// mayOverlapArgument is for a destination. Among very many tensors, any overlap counts for all.
func (in *instance) mayOverlapArgument(dst *view.View, args []*view.Handle) bool {
	if arePairsMany(len(args), len(in.results)) {
		return in.anyOverlap
	}
	return overlapsAny(dst, args)
}

// attach gives each external its memory for a run.
func (in *instance) attach(args, results []*view.Handle, argsMoved, areDestinations bool) error {
	for i := range in.externals {
		e := &in.externals[i]
		var h *view.Handle
		if i < len(args) {
			h = args[i]
		} else if h = results[i-len(args)]; areDestinations {
			h.MarkDestination()
		}
		v := h.View()
		moved := argsMoved || i >= len(args) && !e.given.isOf(v)
		if !moved && !e.staged {
			e.memory = v
			continue
		}
		if moved {
			// A destination is written as if at the end, so it must not be written while an argument under it is needed.
			e.staged = !e.canUse(v) || i >= len(args) && areDestinations && in.mayOverlapArgument(v, args) && !in.isReturned(i-len(args), v)
			e.given = locate(v)
		}
		if e.memory = v; e.staged {
			if err := in.stage(e, args); err != nil {
				for i := range in.externals {
					in.externals[i].given = location{}
				}
				return err
			}
		}
		if !e.place.isOf(e.memory) {
			e.place = locate(e.memory)
			in.generation++
		}
	}
	for _, i := range in.written {
		args[i].MarkDestination()
	}
	return nil
}

// isReturned reports whether a result is a view of an argument, and dst is that very view.
func (in *instance) isReturned(result int, dst *view.View) bool {
	h := in.returned[result]
	if h == nil {
		return false
	}
	arg := &in.externals[storageOf(h).external]
	v, _ := arg.translate(h.View(), arg.memory)
	return !arg.staged && view.Same(&v, dst)
}

// stage has the steps use dense memory of the plan's own.
func (in *instance) stage(e *external, args []*view.Handle) error {
	if e.staging == nil {
		h := view.NewHandle(new(e.whole.Like(e.whole.Device)))
		if err := h.View().Alloc(in.stream(e.whole.Device)); err != nil {
			return failed("Run", err)
		}
		e.staging = h
	}
	given := e.memory
	if e.memory = e.staging.View(); !e.isArgument() {
		return nil
	}
	if in.argsOverlap && in.isSharedAndWritten(args, e.external) {
		return failed("Run", errs.Argumentf("the function reshapes or bitcasts argument %d, which no strides allow for this view, and a copy "+
			"will not do because its memory is shared and written; pass a dense tensor", e.external))
	}
	return in.copy(e.memory, given)
}

// deliver copies what was staged to the caller's tensors.
func (in *instance) deliver(args, results []*view.Handle) error {
	for _, i := range in.written {
		if e := &in.externals[i]; e.staged {
			if err := in.copy(args[i].View(), e.memory); err != nil {
				return err
			}
		}
	}
	for i, h := range results {
		if e := &in.externals[len(args)+i]; e.staged {
			if err := in.copy(h.View(), e.memory); err != nil {
				return err
			}
		}
	}
	return nil
}

// detach lets go of the caller's memory, so that an idle plan does not keep it from being collected.
func (in *instance) detach() {
	for i := range in.externals {
		e := &in.externals[i]
		for _, v := range e.views {
			v.Buffer, v.Data = nil, nil
		}
		e.memory, e.views = nil, e.views[:0]
	}
}
