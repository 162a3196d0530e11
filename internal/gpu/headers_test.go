package gpu_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/testkit/gputest"
)

type probeParams struct {
	count, lanes uint32
	divisor      gpu.Divisor
}

// probe runs a kernel of gputest.Probe with one work-item for each input.
func probe[Out, In any](t *testing.T, d *gputest.Device, k *gpu.Kernel, p probeParams, in []In) []Out {
	t.Helper()
	f, err := d.Function(k)
	if err != nil {
		t.Fatal(err)
	}
	p.count = uint32(len(in))
	out := gputest.Upload(t, d, make([]Out, len(in)))
	if err := gpu.Launch(d.Queue, f, numeric.CeilDiv(len(in), f.GroupSize), &p, out, gputest.Upload(t, d, in)); err != nil {
		t.Fatal(err)
	}
	return gputest.Download[Out](t, d, out, len(in))
}

func TestDivide(t *testing.T) {
	kernel := gputest.Probe.Kernel("probe_divide")
	gputest.Each(t, func(t *testing.T, d *gputest.Device) {
		for _, divisor := range []uint32{1, 2, 3, 7, 641, 65535, 65536, 65537, 1<<30 + 1, math.MaxInt32} {
			top := math.MaxInt32 / divisor * divisor
			in := []uint32{0, 1, divisor - 1, divisor, top - 1, top, math.MaxInt32}
			for i, got := range probe[uint32](t, d, kernel, probeParams{divisor: gpu.NewDivisor(int(divisor))}, in) {
				if got != in[i]/divisor {
					t.Errorf("%d / %d = %d", in[i], divisor, got)
				}
			}
		}
	})
}

func TestPermuteBytes(t *testing.T) {
	kernel := gputest.Probe.Kernel("probe_permute")
	gputest.Each(t, func(t *testing.T, d *gputest.Device) {
		got := probe[uint32](t, d, kernel, probeParams{}, []uint32{0x0123, 0x7540})
		if got[0] != 0x10111213 || got[1] != 0x17151410 {
			t.Errorf("got %x", got)
		}
	})
}

func TestHalfConversions(t *testing.T) {
	widen, narrow := gputest.Probe.Kernel("probe_widen"), gputest.Probe.Kernel("probe_narrow")
	same := func(a, b float32) bool {
		return math.Float32bits(a) == math.Float32bits(b) || math.IsNaN(float64(a)) && math.IsNaN(float64(b))
	}
	var patterns []uint32
	var floats []float32 // with ties of both formats, and their neighbours
	for h := uint32(0); h < 1<<16; h += 1 + h%2*30 {
		patterns = append(patterns, h)
		for _, tie := range []uint32{h<<16 | 0x8000, math.Float32bits(numeric.F16To32(uint16(h))) | 0x1000} {
			floats = append(floats, math.Float32frombits(tie-1), math.Float32frombits(tie), math.Float32frombits(tie+1))
		}
	}
	gputest.Each(t, func(t *testing.T, d *gputest.Device) {
		for i, got := range probe[[2]float32](t, d, widen, probeParams{}, patterns) {
			if h := uint16(patterns[i]); !same(got[0], numeric.F16To32(h)) || !same(got[1], numeric.BF16To32(h)) {
				t.Fatalf("%#x widens to %v", h, got)
			}
		}
		for i, got := range probe[[2]uint32](t, d, narrow, probeParams{}, floats) {
			if !same(numeric.F16To32(uint16(got[0])), numeric.F16To32(numeric.F16From32(floats[i]))) ||
				!same(numeric.BF16To32(uint16(got[1])), numeric.BF16To32(numeric.BF16From32(floats[i]))) {
				t.Fatalf("%x narrows to %x", floats[i], got)
			}
		}
	})
}

func TestFold(t *testing.T) {
	kernel := gputest.Probe.Kernel("probe_fold")
	in := make([]uint64, 512)
	for i := range in {
		in[i] = rand.Uint64()
	}
	gputest.Each(t, func(t *testing.T, d *gputest.Device) {
		f, err := d.Function(kernel)
		if err != nil {
			t.Fatal(err)
		}
		for lanes := 1; lanes <= f.GroupSize; lanes *= 2 {
			for i, got := range probe[uint64](t, d, kernel, probeParams{lanes: uint32(lanes)}, in) {
				var sum uint64
				for _, v := range in[i/lanes*lanes:][:lanes] {
					sum += v
				}
				// The kernel folds twice, to reuse its scratch.
				if want := sum * uint64(lanes); got != want {
					t.Fatalf("%d lanes: work-item %d has %d, want %d", lanes, i, got, want)
				}
			}
		}
	})
}
