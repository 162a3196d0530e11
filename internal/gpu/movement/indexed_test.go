package movement_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/gpu/movement"
	"github.com/tenon/tenon/internal/testkit/gputest"
)

// uploadIndices puts values on the device as indices of either width.
func uploadIndices(t *testing.T, d *gputest.Device, width int, layout view, values []int64) gpu.Operand {
	var memory driver.Memory
	if width == 8 {
		memory = gputest.Upload(t, d, values)
	} else {
		narrow := make([]int32, len(values))
		for i, v := range values {
			narrow[i] = int32(min(max(v, math.MinInt32), math.MaxInt32))
		}
		memory = gputest.Upload(t, d, narrow)
	}
	return layout.operand(memory, width)
}

func faulted(t *testing.T, d *gputest.Device, fault driver.Memory) bool {
	return gputest.Download[uint32](t, d, fault, 1)[0] != 0
}

// checkGather gathers along axis 0 of src by indices laid out as by. If bad is not 0, one index is that.
func checkGather(t *testing.T, d *gputest.Device, r *rand.Rand, width, indexWidth int, src, by view, bad int64) {
	t.Helper()
	src, by = src.place(r, false), by.place(r, false)
	dim, stride, fault := src.shape[0], src.strides[0], gputest.Upload(t, d, []uint32{0})
	values := make([]int64, by.size)
	for i := range values {
		values[i] = int64(between(r, -dim, dim-1))
	}
	if bad != 0 {
		values[by.offset] = bad
	}
	dst, first := dense(by.shape...).place(r, true), src.broadcast(0, by.shape[0])
	want, from := randomBytes(r, dst.size*width), randomBytes(r, src.size*width)
	dstMemory, indices := gputest.Upload(t, d, want), uploadIndices(t, d, indexWidth, by, values)
	if err := movement.TakeAlong(d.Queue, dst.operand(dstMemory, width), src.operand(gputest.Upload(t, d, from), width), indices, 0, fault); err != nil {
		t.Fatal(err)
	}
	sources, lookups := first.elements(), by.elements()
	for i, at := range dst.elements() {
		index := values[lookups[i]]
		if index == bad {
			index = 0
		}
		copy(want[at*width:][:width], from[(sources[i]+(int(index)+dim)%dim*stride)*width:])
	}
	if at := firstDifference(gputest.Download[byte](t, d, dstMemory, len(want)), want); at >= 0 {
		t.Errorf("width %d, %+v by %+v: byte %d is wrong", width, src, by, at)
	}
	if got := faulted(t, d, fault); got != (bad != 0) {
		t.Errorf("width %d, %+v by %+v, bad index %d: fault is %v", width, src, by, bad, got)
	}
}

func TestGather(t *testing.T) {
	gputest.Each(t, func(t *testing.T, d *gputest.Device) {
		r := rand.New(rand.NewPCG(3, 4))
		for _, width := range testedWidths() {
			for i, bad := range []int64{0, 0, 9, -10, math.MaxInt64, math.MinInt64, 1 << 32} {
				restore := gpu.LowerIndexLimit([]int{gpu.IndexLimit(), 500, gpu.IndexLimit()}[i%3])
				indexWidth := 8 - i%2*4
				rows := func(n int) view { return dense(37, 1).broadcast(1, n) }
				checkGather(t, d, r, width, indexWidth, dense(9, 48), rows(48), bad)
				checkGather(t, d, r, width, indexWidth, dense(9, 49).narrow(1, 0, 48), rows(48), bad)
				checkGather(t, d, r, width, indexWidth, dense(9, 301).flip(0), rows(301).flip(0), bad)
				checkGather(t, d, r, width, indexWidth, dense(9, 133), rows(133), bad)
				checkGather(t, d, r, width, indexWidth, dense(16, 9).permute(1, 0), rows(16), bad)
				checkGather(t, d, r, width, indexWidth, dense(9, 32), dense(70, 64).step(1, 2), bad)
				restore()
			}
		}
	})
}

func TestGatherFromNothing(t *testing.T) {
	gputest.Each(t, func(t *testing.T, d *gputest.Device) {
		dst := dense(9, 601)
		indices := uploadIndices(t, d, 8, dense(1, 1).broadcast(0, 9).broadcast(1, 601), []int64{0})
		fault := gputest.Upload(t, d, []uint32{0})
		err := movement.TakeAlong(d.Queue, dst.operand(d.Alloc(t, dst.size), 1), dense(0, 601).operand(nil, 1), indices, 0, fault)
		if err != nil || !faulted(t, d, fault) {
			t.Errorf("no fault; error %v", err)
		}
	})
}

func TestCopyWindow(t *testing.T) {
	gputest.Each(t, func(t *testing.T, d *gputest.Device) {
		r := rand.New(rand.NewPCG(5, 6))
		for _, width := range testedWidths() {
			for i, c := range []struct {
				array view
				shape []int
				begin []int64
				bad   bool
			}{
				{dense(40, 320), []int{20, 320}, []int64{20, 0}, false},
				{dense(40, 320), []int{20, 304}, []int64{20, 16}, false},
				{dense(40, 640), []int{20, 600}, []int64{0, 3}, false},
				{dense(40, 321).flip(0), []int{1, 320}, []int64{39, 1}, false},
				{dense(3000, 4), []int{2999, 3}, []int64{1, 1}, false},
				{dense(100, 112).permute(1, 0), []int{96, 80}, []int64{7, 20}, false},
				{dense(40, 320), []int{20, 304}, []int64{21, 0}, true},
				{dense(40, 320), []int{20, 304}, []int64{0, -1}, true},
				{dense(40, 320), []int{20, 304}, []int64{math.MaxInt64, math.MinInt64}, true},
			} {
				src := c.array
				for axis, count := range c.shape {
					if c.bad {
						src = src.narrow(axis, 0, count)
					} else {
						src = src.narrow(axis, int(c.begin[axis]), count)
					}
				}
				reversed := slices.Clone(c.begin)
				slices.Reverse(reversed)
				begin := uploadIndices(t, d, 8-i%2*4, dense(len(reversed)).flip(0), reversed)
				dst, fault := dense(c.shape...).place(r, true), gputest.Upload(t, d, []uint32{0})
				err := checkMove(t, d, r, width, dst, src, func(to, from driver.Region) error {
					return movement.CopyWindow(d.Queue, dst.operand(to.Memory, width), c.array.operand(from.Memory, width), begin, d.Arena(t), fault)
				})
				if got := faulted(t, d, fault); err != nil || got != c.bad {
					t.Errorf("begin %v: fault is %v, error %v", c.begin, got, err)
				}
			}
		}
	})
}
