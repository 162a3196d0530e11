package attention

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/internal/testkit/gputest"
	"github.com/tenon/tenon/tensor"
)

// testGroups are few, so that each has many tiles.
const testGroups = 3

// runPaged runs c in this shape if it can.
func (h *hopper) runPaged(e Engine, c *PagedCall) error {
	p := newPagedParams(c)
	if call := pagedOnHopper(&p, c.Scale); e.suitsHopper(&call) && call.fit(h, testGroups) {
		return e.runHopper(&call, c, nil)
	}
	return e.attendPaged(c, &p)
}

// verify runs p in this shape, and reports whether the shape took it.
func (h *hopper) verify(t *testing.T, d *gputest.Device, p problem) bool {
	t.Helper()
	e := engineOn(t, d)
	x, c := p.prepare(t, d)
	call := denseOnHopper(c)
	if !e.suitsHopper(&call) || !call.fit(h, testGroups) {
		return false
	}
	fill(t, d, p, x.out, func() error { return e.runHopper(&call, &PagedCall{Out: c.Out, Q: c.Q, K: c.K, V: c.V}, c.Mask.Memory) })
	x.compare(t)
	return true
}

func onHopper(t *testing.T, d *gputest.Device) Engine {
	e := engineOn(t, d)
	if !e.Hopper {
		t.Skip("the device lacks " + gpu.HopperFeature)
	}
	return e
}

func eachHopper(t *testing.T, test func(t *testing.T, d *gputest.Device, h *hopper, dt tensor.DType)) {
	gputest.Each(t, func(t *testing.T, d *gputest.Device) {
		onHopper(t, d)
		for _, h := range hoppers {
			for _, dt := range gpu.HalfTypes.List() {
				t.Run(fmt.Sprint(h.name(), "-", dt), func(t *testing.T) { test(t, d, &h, dt) })
			}
		}
	})
}

func TestRandomProblemsOnHopper(t *testing.T) {
	eachHopper(t, func(t *testing.T, d *gputest.Device, h *hopper, dt tensor.DType) {
		r := rand.New(rand.NewPCG(uint64(dt), uint64(h.head)))
		for taken := 0; taken < *rounds; {
			p := randomProblem(r, dt, 400, h.head)
			p.depth, p.width, p.keys = max(p.depth&^7, 8), max(p.width&^7, 8), pick(r, p.keys, 2*p.keys+1)
			if p.maskKind != maskNone {
				p.keys += p.keys % 2
			}
			p.maskShape[3], p.scale = p.keys, math.Abs(p.scale)
			for i := range p.layouts {
				p.layouts[i] %= unaligned
			}
			if h.verify(t, d, p) {
				taken++
			}
		}
	})
}

func TestEdgesOnHopper(t *testing.T) {
	eachHopper(t, func(t *testing.T, d *gputest.Device, h *hopper, dt tensor.DType) {
		for name, change := range edges {
			t.Run(name, func(t *testing.T) {
				p := problem{dtype: dt, batch: 1, keyHeads: 2, gqaRatio: 1, queries: 5, keys: 700, depth: 32, width: 32, scale: 0.25, maskShape: [4]int{1, 1, 1, 700}}
				change(&p)
				p.width &^= 7
				if !h.verify(t, d, p) && p.keys*p.depth > 0 && (p.maskKind == maskNone || h.masks) {
					t.Error("the kernel did not take the call")
				}
			})
		}
	})
}

// Most steps take the peaks of those before on trust, and must notice when that fails.
func TestLateScoresOnHopper(t *testing.T) {
	eachHopper(t, func(t *testing.T, d *gputest.Device, h *hopper, dt tensor.DType) {
		// These are the scores before key 500 and after. One query has twice those.
		for _, c := range [][2]float64{{0, 3}, {0, 6}, {0, 12}, {0, 200}, {200, 0}, {-4000, -300}, {4000, 4000}, {math.Inf(-1), -300}, {0, math.NaN()}} {
			p := problem{dtype: dt, batch: 1, keyHeads: 1, gqaRatio: 1, queries: 70, keys: 1100, depth: 8, width: 8, scale: 0.125}
			p.q, p.k = only(3, 2), func(index [4]int) float64 { return c[min(index[2]/500, 1)] }
			if !h.verify(t, d, p) {
				t.Error("the kernel did not take the call")
			}
		}
	})
}

// The decoding kernel starts during the one before it, which here writes the tables only at its end.
func TestTablesThatChangeAfterTheStart(t *testing.T) {
	gputest.Each(t, func(t *testing.T, d *gputest.Device) {
		e := onHopper(t, d)
		p := pagedProblem{
			problem: problem{dtype: tensor.F16, keyHeads: 1, gqaRatio: 2, depth: 64, width: 64, scale: 1},
			cache:   tensor.F16, sequences: []sequence{{1, 150}, {1, 70}}, slots: 100,
		}
		a, x, c := p.prepare(t, d, nil)
		words := []int32{int32(x.pages[0]), int32(x.pages[1]), int32(x.pages[2]), 0, 0, 1, 2, 150, 70, 0, 0, 0}
		right, tables := gputest.Upload(t, d, words), gputest.Upload(t, d, words)
		c.Pages, c.Starts, c.Lengths = modelOperand(tensor.I32, 2, 2), modelOperand(tensor.I32, 3), modelOperand(tensor.I32, 2)
		c.Pages.Memory, c.Starts.Memory, c.Lengths.Memory, c.Starts.Offset, c.Lengths.Offset = tables, tables, tables, 4, 7
		check.OK(t, e.AttendPaged(c))
		want := gputest.Download[byte](t, d, c.Out.Memory, len(a.out.data))

		// The average of many equal rows is a slow copy.
		row := func(m driver.Memory, count int) gpu.Operand {
			return gpu.Operand{Region: driver.Region{Memory: m, Strides: []int{0, 0, 0, 1}}, Shape: []int{1, 1, count, 2 * len(words)}, DType: tensor.F16}
		}
		slowCopy := &Call{Out: row(tables, 1), Q: row(right, 1), K: row(right, 1<<16), V: row(right, 1<<16)}
		for i := range 9 {
			stale := slices.Clone(words)
			stale[i] = (stale[i] + 1) % 3
			check.OK(t, d.Stream.Upload(tables, 0, check.Must(binary.Append(nil, binary.NativeEndian, stale))))
			check.OK(t, errors.Join(e.Attend(slowCopy), e.AttendPaged(c)))
			if !slices.Equal(gputest.Download[byte](t, d, c.Out.Memory, len(want)), want) {
				t.Errorf("the old value of word %d was used", i)
			}
		}
	})
}
