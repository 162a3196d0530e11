package movement

import (
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/ops/opdef"
)

// A Target says under what name and where a set of kernels is registered.
type Target struct {
	Name, Platform string
	Priority       int
	Features       []string
}

// Kernel returns a kernel for the target that takes any views.
func Kernel[P any](t Target, run func(*dispatch.Call, *P) error, hostMemory ...string) dispatch.Kernel[P] {
	return dispatch.Kernel[P]{
		Name: t.Name, Platform: t.Platform, Priority: t.Priority, Features: t.Features,
		HostMemory: hostMemory, Strided: true, Replayable: true, Run: run,
	}
}

// Register adds e's kernel for each op but Slice, of which a device has several.
func (e Engine) Register(t Target) {
	dispatch.Register(opdef.Copy, WithPacked(Kernel(t, e.copyWhole)))
	dispatch.Register(opdef.StridedSlice, Kernel(t, e.stridedSlice, "begin", "end", "strides"))
	dispatch.Register(opdef.Transpose, Kernel(t, e.transpose))
	dispatch.Register(opdef.Concat, WithPacked(Kernel(t, e.concat)))
	dispatch.Register(opdef.Split, WithPacked(Kernel(t, e.split)))
	dispatch.Register(opdef.Tile, Kernel(t, e.tile))
	dispatch.Register(opdef.Pad, Kernel(t, e.pad))

	update := Kernel(t, e.SliceUpdate, "begin")
	update.InPlace, update.Extensions = []string{"input"}, []string{opdef.UnreadBegin}
	dispatch.Register(opdef.SliceUpdate, update)

	fill := Kernel(t, e.fillWhole)
	fill.ScalarsByValue = true
	dispatch.Register(opdef.Fill, fill)
}
