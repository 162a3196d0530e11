package attention

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/tenon/tenon/internal/gpu"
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

func eachHopper(t *testing.T, test func(t *testing.T, d *gputest.Device, h *hopper, dt tensor.DType)) {
	gputest.Each(t, func(t *testing.T, d *gputest.Device) {
		if !engineOn(t, d).Hopper {
			t.Skip("the device lacks " + gpu.HopperFeature)
		}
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
			p.maskShape[3], p.scale = p.keys, math.Abs(p.scale)
			for i := range 4 {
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
				p := problem{dtype: dt, batch: 1, keyHeads: 2, gqaRatio: 1, queries: 5, keys: 200, depth: 32, width: 32, scale: 0.25, maskShape: [4]int{1, 1, 1, 200}}
				change(&p)
				p.width &^= 7
				if !h.verify(t, d, p) && p.keys*p.depth > 0 && (p.maskKind == maskNone || h.takesMasks()) {
					t.Error("the kernel did not take the call")
				}
			})
		}
	})
}
