package conv_test

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/cpu/conv"
	"github.com/tenon/tenon/internal/simd/elementwise"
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

// BenchmarkAlgorithms checks the estimate that chooses between the direct algorithm and panels.
func BenchmarkAlgorithms(b *testing.B) {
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
			call := prepare(layer([4]int{l.batch, l.channels, l.side, l.side}, l.filters, 1, l.kernel, l.stride, l.dilation))
			takeTurns(b, conv.Algorithms[:], func(way int) { conv.Prefer(b, way) }, call)
		})
	}
}

// BenchmarkThreads compares one thread with all of them, on odd shapes from too small to share to large.
func BenchmarkThreads(b *testing.B) {
	threads := [...]int{1, runtime.GOMAXPROCS(0)}
	defer runtime.GOMAXPROCS(threads[1])
	for _, l := range []struct{ batch, channels, side, filters, groups, kernel, stride int }{
		{1, 3, 17, 5, 1, 3, 1}, {1, 3, 61, 13, 1, 3, 2}, {1, 17, 13, 35, 1, 3, 1}, {1, 33, 9, 64, 1, 3, 1}, {3, 67, 5, 64, 1, 3, 1},
		{1, 1, 211, 1, 1, 5, 1}, {1, 131, 7, 129, 1, 1, 2}, {1, 64, 56, 64, 1, 3, 1}, {1, 515, 7, 512, 1, 3, 1}, {5, 24, 19, 36, 3, 3, 1},
		{1, 37, 15, 37, 37, 3, 1}, {1, 241, 29, 241, 241, 5, 2}, {1, 961, 7, 961, 961, 3, 1}, {1, 144, 56, 144, 144, 3, 1},
		{1, 7, 23, 0, 1, 3, 2}, {1, 61, 37, 0, 1, 3, 2}, {1, 64, 113, 0, 1, 3, 2}, {3, 509, 7, 0, 1, 7, 7}, {1, 19, 67, 0, 1, 35, 6},
	} {
		name := fmt.Sprintf("%dx%dx%d_to%d_in%d_%dx%d_by%d", l.batch, l.channels, l.side, l.filters, l.groups, l.kernel, l.kernel, l.stride)
		b.Run(name, func(b *testing.B) {
			call := prepare(layer([4]int{l.batch, l.channels, l.side, l.side}, l.filters, l.groups, l.kernel, l.stride, 1))
			takeTurns(b, []string{"one", "all"}, func(side int) { runtime.GOMAXPROCS(threads[side]) }, call)
		})
	}
}

// takeTurns reports the median time of a call on each of some sides, which a noisy machine then slows alike.
func takeTurns(b *testing.B, sides []string, choose func(side int), call func()) {
	const transpose = 2 * time.Millisecond
	times := make([][]time.Duration, len(sides))
	for b.Loop() {
		for _, side := range rand.Perm(len(sides)) {
			choose(side)
			start, calls := time.Now(), time.Duration(0)
			for ; time.Since(start) < transpose; calls++ {
				call()
			}
			times[side] = append(times[side], time.Since(start)/calls)
		}
	}
	for side, each := range times {
		slices.Sort(each)
		b.ReportMetric(float64(each[len(each)/2])/float64(time.Microsecond), "µs-"+sides[side])
	}
}

// prepare returns a call that does a convolution with ReLU, or a MaxPool.
func prepare(p problem) func() {
	dst, src, filters := fractions(p)
	filters.Activation = &elementwise.ReLU
	s := p.problem(isa.Best(), dst, src)
	if p.filters == 0 {
		return s.MaxPool
	}
	return func() { s.Convolve(filters) }
}

func benchmark(b *testing.B, p problem) {
	call := prepare(p)
	for b.Loop() {
		call()
	}
	if p.filters > 0 {
		terms := float64(count(p.outputs())) * float64(count(p.weights())/p.filters)
		b.ReportMetric(2*terms*float64(b.N)/float64(b.Elapsed()), "GFLOP/s")
	}
}
