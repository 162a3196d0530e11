package attention

import (
	"bytes"
	"math"
	"unsafe"

	"github.com/tenon/tenon/tensor"
)

// An effect is what the mask does to a panel's scores for a block of keys.
type effect uint8

const (
	changesNone effect = iota
	changesSome
	masksAll
)

// maskEffect finds the blocks that need no masking or no work, as most do under a padding mask or a banded one.
// It also returns how many keys come before those that the whole panel is not to see.
// It reads only what the mask does not broadcast, and may answer changesSome and count for any block.
func (p *plan) maskEffect(r *region, first, count int) (_ effect, needed int) {
	if p.MaskType == 0 {
		return changesNone, count
	}
	size, strides := p.MaskType.Size(), &p.Mask.Strides
	length := distinct(count, strides[3])
	if length > 1 && strides[3] != 1 {
		return changesSome, count
	}
	model := unsafe.Slice((*byte)(p.Mask.at(size, r.batch, r.head, r.query, first)), length*size)
	for head := range distinct(r.heads, strides[1]) {
		for query := range distinct(r.queries, strides[2]) {
			if row := p.Mask.at(size, r.batch, r.head+head, r.query+query, first); !bytes.Equal(unsafe.Slice((*byte)(row), len(model)), model) {
				return changesSome, count
			}
		}
	}
	uniform := func() bool { return bytes.Equal(model[size:], model[:len(model)-size]) }
	endsHidden := func() bool { return math.IsInf(valueAt(p.MaskType, address(model[len(model)-size:])), -1) }
	if endsHidden() && uniform() {
		return masksAll, 0
	}
	for ; count > 1 && endsHidden(); count-- {
		model = model[:len(model)-size]
	}
	if valueAt(p.MaskType, address(model)) == 0 && uniform() {
		return changesNone, count
	}
	return changesSome, count
}

// distinct returns how many of an axis's n elements are stored: 1 if its stride is 0.
func distinct(n, stride int) int {
	if stride == 0 {
		return 1
	}
	return n
}

// applyMask gathers the mask into the layout of the scores, and applies it.
func (w *worker[T]) applyMask(scores []T, l layout, r *region, first, count int) {
	mask := w.stored.take(l.length)
	if l.length > r.rows()*count {
		clear(mask)
	}
	w.gather(address(mask), l, &w.Mask, w.MaskType.Size(), r, first, count)
	switch w.MaskType {
	case tensor.Bool:
		w.BoolMask(address(scores), address(mask), l.length)
	case w.Added:
		w.Add(address(scores), address(mask), l.length)
	default:
		converted := w.converted.take(l.length)
		w.cast(w.Added, address(converted), w.MaskType, address(mask), l.length)
		w.Add(address(scores), address(converted), l.length)
	}
}

// maskCausal sets to -Inf the scores of keys that come after a causal query, and those that pad a narrow row.
func (w *worker[T]) maskCausal(scores []T, l layout, r *region, first, count int) {
	end, hidden := count, T(math.Inf(-1))
	if !w.wide {
		end = l.pitch
	}
	for query := range r.queries {
		seen := max(0, min(count, w.visible(r.query+query)-first))
		if seen == end {
			return // later queries see no less
		}
		for head := range r.heads {
			row, step := scores[(head*r.queries+query)*l.row:], l.step
			for at := seen * step; at < end*step; at += step {
				row[at] = hidden
			}
		}
	}
}
