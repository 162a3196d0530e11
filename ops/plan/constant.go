package plan

import (
	"bytes"

	"github.com/tenon/tenon/internal/core/machine"
	"github.com/tenon/tenon/internal/core/view"
)

// smallConstant is how much of a storage on the host is copied, in case it wraps Go memory that changes.
const smallConstant = 64 << 10

// constants holds the ordinary tensors that steps read, and the plan's own copies of them.
type constants struct {
	frozen, owned []*view.Handle

	snapshots map[view.View]*view.Handle // the latest copy of each small view
	taken     map[*machine.Buffer]int    // the bytes of those, by their source

	copies     map[copyKey]*view.Handle // for kernels, made once for every program
	duplicated int                      // the bytes of those that are on the same device as their source
}

func newConstants() constants {
	return constants{snapshots: map[view.View]*view.Handle{}, taken: map[*machine.Buffer]int{}, copies: map[copyKey]*view.Handle{}}
}

// keepConstant keeps an ordinary tensor alive and unwritten, and returns the handle that steps read it by.
func (c *constants) keepConstant(h *view.Handle) (*view.Handle, error) {
	kept := h.Derive(h.View())
	v := kept.View()
	if v.Buffer == nil {
		return kept, nil
	}
	v.Buffer.Freeze()
	c.frozen = append(c.frozen, kept)
	source, first := *v, 0
	if v.Size() > smallConstant { // a small tensor that is broadcast stays small
		low, high := v.Span()
		source, first = view.View{Device: v.Device, Buffer: v.Buffer, Offset: v.Offset + low, DType: v.DType, Width: v.Width, Rank: 1}, -low
		source.Shape[0], source.Strides[0] = (high-low+1)*v.BlockLen(), 1
		source.Refresh()
	}
	// The many small slices of a large weight would add up to all of it.
	isSlice := v.Len > 1 && v.Buffer.Size() > smallConstant && c.snapshots[source] == nil
	if v.Device != host || source.Size() > smallConstant || isSlice && c.taken[v.Buffer] >= smallConstant {
		return kept, nil
	}
	clone, err := c.snapshot(&source)
	if err != nil || v.Size() <= smallConstant {
		return clone, err
	}
	return view.NewHandle(new(movedTo(v, clone.View().Buffer, first))), nil // the snapshot holds the reference
}

// snapshot returns a dense copy of what a host view holds now. The steps that read the same values share one.
func (c *constants) snapshot(v *view.View) (*view.Handle, error) {
	clone, err := view.Clone(host.Stream(), host, v)
	if err != nil {
		return nil, err
	}
	if earlier := c.snapshots[*v]; earlier != nil && bytes.Equal(earlier.View().Bytes(), clone.View().Bytes()) {
		clone.Release()
		return earlier, nil
	}
	c.owned, c.snapshots[*v] = append(c.owned, clone), clone
	c.taken[v.Buffer] += v.Size()
	return clone, nil
}

// copyConstant returns a dense copy on a device, or nil if the plan has no room for a second copy where v is.
func (c *constants) copyConstant(d *machine.Device, v *view.View) (*view.Handle, error) {
	key := copyKey{view: *v, on: d}
	if c.copies[key] != nil || d == v.Device && v.Size() > max(maxPacked-c.duplicated, smallConstant) {
		return c.copies[key], nil
	}
	clone, err := view.Clone(d.Stream(), d, v)
	if err != nil {
		return nil, err
	}
	if c.owned, c.copies[key] = append(c.owned, clone), clone; d == v.Device {
		c.duplicated += v.Size()
	}
	return clone, nil
}

func (t *tape) releaseConstants() {
	for _, h := range t.frozen {
		h.View().Buffer.Unfreeze()
	}
	releaseAll(t.frozen)
	releaseAll(t.owned)
	t.steps, t.constants = nil, constants{} // a stand-in that the program kept still refers to t
}
