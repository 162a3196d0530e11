package gemm

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tenon/tenon/internal/core/isa"
	simd "github.com/tenon/tenon/internal/simd/gemm"
	"github.com/tenon/tenon/tensor"
)

var benchShapes = flag.String("shapes", "NN:1024x1024x1024,NT:1024x1024x1024,TN:1024x1024x1024,NN:64x64x64,NT:128x1536x384,NT:1x3072x768,NN:1x3072x768",
	"the products to time, as layouts:MxNxK, where the layouts of A and B are each N or T")

// peak returns the GFLOP/s of one core's multiply-adds, over a fraction of a millisecond. It means little on the generic tier.
func peak(w *Worker) float64 {
	const steps = 1 << 16
	w.tile = simd.Tile{Depth: steps}
	start := time.Now()
	w.kernels.Spin(&w.tile)
	return float64(2*steps*w.kernels.MR*w.kernels.NR) / float64(time.Since(start))
}

func BenchmarkPeak(b *testing.B) {
	for _, tier := range isa.Usable()[1:] {
		for _, dt := range []tensor.DType{tensor.F32, tensor.F64} {
			b.Run(fmt.Sprint(tier, "/", dt), func(b *testing.B) {
				w, best := Acquire(tier, dt), 0.0
				defer w.Release()
				for range b.N {
					best = max(best, peak(w))
				}
				b.ReportMetric(best, "GFLOP/s")
			})
		}
	}
}

// BenchmarkMultiply reports the median call, also as a share of one core's peak, measured beside it.
func BenchmarkMultiply(b *testing.B) {
	for _, dt := range []tensor.DType{tensor.F32, tensor.F64, tensor.BF16} {
		for shape := range strings.SplitSeq(*benchShapes, ",") {
			b.Run(fmt.Sprint(dt, "/", shape), func(b *testing.B) {
				p := benchProduct(b, dt, shape)
				w := Acquire(isa.Best(), dt)
				defer w.Release()
				Multiply(isa.Best(), &p)
				times, best := make([]time.Duration, b.N), peak(w)
				b.ResetTimer()
				for i := range times {
					start := time.Now()
					Multiply(isa.Best(), &p)
					times[i] = time.Since(start)
				}
				b.StopTimer()
				for range 8 {
					best = max(best, peak(w))
				}
				slices.Sort(times)
				rate := 2 * float64(p.M) * float64(p.N) * float64(p.K) / float64(times[b.N/2])
				b.ReportMetric(rate, "GFLOP/s")
				b.ReportMetric(100*rate/best, "%peak")
			})
		}
	}
}

func benchProduct(b *testing.B, dt tensor.DType, shape string) Product {
	p := Product{Alpha: 1}
	var layoutA, layoutB rune
	if _, err := fmt.Sscanf(shape, "%c%c:%dx%dx%d", &layoutA, &layoutB, &p.M, &p.N, &p.K); err != nil {
		b.Fatalf("%s: %v", shape, err)
	}
	matrix := func(layout rune, rows, cols int) Matrix {
		m := Matrix{new(buffer).get(rows * cols * dt.Size()), dt, cols, 1}
		for i := range rows * cols {
			m.set(0, i, rand.Float64()-0.5)
		}
		if layout == 'T' {
			m.Row, m.Col = 1, rows
		}
		return m
	}
	p.A, p.B, p.C = matrix(layoutA, p.M, p.K), matrix(layoutB, p.K, p.N), matrix('N', p.M, p.N)
	return p
}
