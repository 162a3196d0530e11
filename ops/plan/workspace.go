package plan

import (
	"cmp"
	"slices"

	"github.com/tenon/tenon/internal/core/machine"
	"github.com/tenon/tenon/internal/core/numeric"
)

// alignment is that of every temporary: what cuBLASLt likes best, and a whole number of cache lines.
const alignment = 256

// A workspace lays out the temporaries. Those that are never needed at the same time share memory.
type workspace struct {
	blocks []*block // one for each device, unless its allocations are too small for that
	places map[*storage]place
}

// A block is one allocation of a workspace.
type block struct {
	device *machine.Device
	size   int
	free   []byteRange // in order; no two touch
}

type byteRange struct{ start, end int }

type place struct {
	block int
	byteRange
	origin int // of the temporary, within that range
}

// layOut places each temporary from the first step that uses it to the last.
func layOut(steps []*step) workspace {
	last := map[*storage]int{}
	for i, s := range steps {
		for st := range storages(s.inputs, s.outputs) {
			last[st] = max(last[st], i)
		}
		if s.kind == callStep && s.resolution.Fault != nil {
			for st := range storages(s.guarded()) {
				last[st] = len(steps) // for the error's message
			}
		}
	}
	w, units := workspace{places: map[*storage]place{}}, offsetUnits(steps)
	for i, s := range steps {
		for st := range storages(s.inputs, s.outputs) {
			if _, placed := w.places[st]; !placed && st.external < 0 && st.whole.Len > 0 {
				size, unit := min(st.whole.Size(), machine.MaxBytes+1), units[st]
				if alignment%unit != 0 {
					size += unit
				}
				at := w.take(st.whole.Device, numeric.RoundUp(size, alignment))
				at.origin = numeric.RoundUp(at.start, unit)
				w.places[st] = at
			}
		}
		for st := range storages(s.inputs, s.outputs) {
			if at, placed := w.places[st]; placed && last[st] == i {
				w.blocks[at.block].give(at.byteRange)
				last[st] = -1
			}
		}
	}
	return w
}

// offsetUnits returns what the start of each storage must be a multiple of. Offsets count elements or blocks,
// and after a Bitcast, one storage has views of several sizes.
func offsetUnits(steps []*step) map[*storage]int {
	units := map[*storage]int{}
	for _, s := range steps {
		for _, h := range slices.Concat(s.inputs, s.outputs) {
			if st := storageOf(h); st != nil {
				earlier := max(units[st], 1)
				for units[st] = earlier; units[st]%h.View().Width != 0; {
					units[st] += earlier
				}
			}
		}
	}
	return units
}

func (w *workspace) take(d *machine.Device, size int) place {
	limit := int(min(cmp.Or(d.Info().MaxAllocation, machine.MaxBytes), machine.MaxBytes))
	for i, b := range w.blocks {
		if b.device == d {
			if r, ok := b.take(size, limit); ok {
				return place{block: i, byteRange: r}
			}
		}
	}
	w.blocks = append(w.blocks, &block{device: d, size: size})
	return place{block: len(w.blocks) - 1, byteRange: byteRange{0, size}}
}

// take uses the smallest free range that is large enough, or else grows the block up to limit.
func (b *block) take(size, limit int) (r byteRange, ok bool) {
	best := -1
	for i, free := range b.free {
		if length := free.end - free.start; length >= size && (best < 0 || length < b.free[best].end-b.free[best].start) {
			best = i
		}
	}
	if best < 0 {
		best, r.start = len(b.free), b.size
		if best > 0 && b.free[best-1].end == b.size {
			best, r.start = best-1, b.free[best-1].start
		}
		if size > limit-r.start {
			return r, false
		}
		b.free, b.size = b.free[:best], r.start+size
		return byteRange{r.start, b.size}, true
	}
	r = byteRange{b.free[best].start, b.free[best].start + size}
	if b.free[best].start = r.end; r.end == b.free[best].end {
		b.free = slices.Delete(b.free, best, best+1)
	}
	return r, true
}

func (b *block) give(r byteRange) {
	from, _ := slices.BinarySearchFunc(b.free, r.start, func(free byteRange, start int) int { return cmp.Compare(free.start, start) })
	to := from
	if from > 0 && b.free[from-1].end == r.start {
		from, r.start = from-1, b.free[from-1].start
	}
	if to < len(b.free) && b.free[to].start == r.end {
		to, r.end = to+1, b.free[to].end
	}
	b.free = slices.Replace(b.free, from, to, r)
}
