package conv_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/tenon/tenon/internal/conv"
	"github.com/tenon/tenon/internal/isa"
	"github.com/tenon/tenon/internal/simd/vmath"
)

// BenchmarkResNet times each kind of layer in ResNet-18. A name ends with how many of them the model has.
func BenchmarkResNet(b *testing.B) {
	for _, batch := range []int{1, 32} {
		for _, l := range []struct{ channels, side, filters, kernel, stride, uses int }{
			{3, 224, 64, 7, 2, 1}, {64, 112, 0, 3, 2, 1}, {64, 56, 64, 3, 1, 4},
			{64, 56, 128, 3, 2, 1}, {64, 56, 128, 1, 2, 1}, {128, 28, 128, 3, 1, 3},
			{128, 28, 256, 3, 2, 1}, {128, 28, 256, 1, 2, 1}, {256, 14, 256, 3, 1, 3},
			{256, 14, 512, 3, 2, 1}, {256, 14, 512, 1, 2, 1}, {512, 7, 512, 3, 1, 3},
		} {
			name := fmt.Sprintf("batch%d/%dx%d_from%d_to%d_by%d_x%d", batch, l.kernel, l.kernel, l.side, l.filters, l.stride, l.uses)
			b.Run(name, func(b *testing.B) {
				benchmark(b, layer([4]int{batch, l.channels, l.side, l.side}, l.filters, 1, l.kernel, l.stride, 1))
			})
		}
	}
}

// BenchmarkWays checks the estimate that chooses between strips and panels. The ways take turns, and each reports its median.
func BenchmarkWays(b *testing.B) {
	for _, l := range []struct{ batch, channels, side, filters, kernel, stride, dilation int }{
		{1, 3, 224, 64, 7, 2, 1}, {1, 8, 112, 64, 3, 1, 1}, {1, 16, 112, 64, 3, 1, 1}, {1, 32, 112, 64, 3, 1, 1},
		{1, 64, 56, 64, 3, 1, 1}, {1, 64, 56, 128, 3, 2, 1}, {1, 128, 28, 128, 3, 1, 1}, {1, 128, 28, 256, 3, 2, 1},
		{1, 256, 14, 256, 3, 1, 1}, {1, 256, 14, 512, 3, 2, 1}, {1, 512, 7, 512, 3, 1, 1}, {1, 256, 5, 256, 3, 1, 1},
		{8, 64, 56, 64, 3, 1, 1}, {8, 256, 14, 256, 3, 1, 1}, {8, 512, 7, 512, 3, 1, 1}, {16, 256, 2, 256, 3, 1, 1},
		{1, 64, 56, 128, 1, 2, 1}, {1, 256, 14, 512, 1, 2, 1}, {1, 512, 7, 512, 1, 1, 1}, {1, 160, 7, 960, 1, 1, 1},
		{1, 96, 28, 112, 3, 1, 1}, {1, 32, 28, 64, 5, 1, 1}, {1, 64, 33, 64, 3, 1, 12}, {1, 16, 8, 64, 3, 1, 1},
	} {
		name := fmt.Sprintf("%dx%dx%d_to%d_%dx%d_by%d_dilated%d", l.batch, l.channels, l.side, l.filters, l.kernel, l.kernel, l.stride, l.dilation)
		b.Run(name, func(b *testing.B) {
			p := layer([4]int{l.batch, l.channels, l.side, l.side}, l.filters, 1, l.kernel, l.stride, l.dilation)
			dst, src, filters := fractions(p)
			s := p.slide(isa.Best(), dst, src)
			var times [len(conv.Ways)][]time.Duration
			for b.Loop() {
				for _, way := range rand.Perm(len(times)) {
					conv.Prefer(b, way)
					start := time.Now()
					s.Convolve(filters)
					times[way] = append(times[way], time.Since(start))
				}
			}
			for way, each := range times {
				slices.Sort(each)
				b.ReportMetric(float64(each[len(each)/2].Microseconds()), "µs-"+conv.Ways[way])
			}
		})
	}
}

func benchmark(b *testing.B, p problem) {
	dst, src, filters := fractions(p)
	filters.Activation = &vmath.ReLU
	s := p.slide(isa.Best(), dst, src)
	for b.Loop() {
		if p.filters == 0 {
			s.MaxPool()
		} else {
			s.Convolve(filters)
		}
	}
	if p.filters > 0 {
		terms := float64(count(p.outputs())) * float64(count(p.weights())/p.filters)
		b.ReportMetric(2*terms*float64(b.N)/float64(b.Elapsed()), "GFLOP/s")
	}
}
