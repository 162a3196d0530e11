package elementwise

import (
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"time"
	"unsafe"

	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/core/loop"
	"github.com/tenon/tenon/internal/core/parallel"
	"github.com/tenon/tenon/internal/cpu/movement"
	simd "github.com/tenon/tenon/internal/simd/elementwise"
	"github.com/tenon/tenon/tensor"
)

// A view is strided elements in memory of its own.
type view struct {
	memory  []byte
	origin  int
	strides []int
}

// randomView lays out shape densely, or permuted, stepped, flipped and, if it may be, broadcast.
func randomView(random *rand.Rand, shape []int, width int, mayBroadcast bool) view {
	v := view{strides: make([]int, len(shape)), origin: random.IntN(4)}
	order := random.Perm(len(shape))
	if random.IntN(4) > 0 {
		slices.Sort(order)
	}
	plain, size := random.IntN(3) == 0, 1
	for _, axis := range slices.Backward(order) {
		kind := random.IntN(8)
		switch {
		case plain:
		case kind < 3 && mayBroadcast:
			continue
		case kind == 3:
			size += random.IntN(3)
		}
		v.strides[axis] = size
		if !plain && kind == 4 {
			v.strides[axis], v.origin = -size, v.origin+(shape[axis]-1)*size
		}
		size *= shape[axis]
	}
	words := make([]uint64, (size+8)*width/8+1)
	for i := range words {
		words[i] = random.Uint64() &^ 0x4000400040004000 // no float is NaN
	}
	v.memory = unsafe.Slice((*byte)(unsafe.Pointer(&words[0])), 8*len(words))
	return v
}

func randomShape(random *rand.Rand) []int {
	shape, room := make([]int, 1+random.IntN(4)), 40000
	for _, axis := range random.Perm(len(shape)) {
		shape[axis] = 1 + random.IntN(min(room, []int{3, 9, 70, 300, 3000, 40000}[random.IntN(6)]))
		room /= shape[axis]
	}
	return shape
}

func describe(k *simd.Kernel, shape []int, views []view) (nest loop.Nest, data Pointers) {
	nest.Reset(shape)
	for i, v := range views {
		nest.Add(shape, v.strides, 0)
		data[i] = unsafe.Pointer(&v.memory[v.origin*int(k.Widths[i])])
	}
	return nest, data
}

func mapOneByOne(k *simd.Kernel, shape []int, views []view) {
	nest, data := describe(k, shape, views)
	var c loop.Cursor
	c.Seek(&nest, nest.Rank, 0)
	at := func(i int) unsafe.Pointer { return unsafe.Add(data[i], c.Offsets[i]*int(k.Widths[i])) }
	for range nest.Len() {
		k.Routine(isa.Generic)(at(0), at(1), at(2), at(3), 1, false)
		c.Next(&nest)
	}
}

func TestMapMatchesOneByOne(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(3))
	defer func(usual time.Duration) { worthThreads, streams, grain = parallel.Repays, movement.Streams, usual }(grain)
	worthThreads = func(time.Duration) bool { return true }
	kernels := []*simd.Kernel{
		&simd.Sub[tensor.F32], &simd.Sub[tensor.U8], &simd.Sub[tensor.C128], &simd.Neg[tensor.F64], &simd.Less[tensor.I16],
		&simd.Where[tensor.F32], &simd.Where[tensor.C64], &simd.Cast[tensor.F16][tensor.F32], &simd.Cast[tensor.F32][tensor.U8],
	}
	random, trials := rand.New(rand.NewPCG(1, 2)), 3000
	if testing.Short() {
		trials = 300
	}
	for trial := range trials {
		k, shape := kernels[trial%len(kernels)], randomShape(random)
		tier := isa.Usable()[random.IntN(len(isa.Usable()))]
		streaming := random.IntN(2) == 0
		streams = func(isa.Tier, int, int) bool { return streaming }
		grain = 1 << random.IntN(16)

		var views []view
		for i, width := range k.Widths {
			if width > 0 {
				views = append(views, randomView(random, shape, int(width), i > 0))
			}
		}
		if last := len(views) - 1; k.Widths[last] == k.Widths[0] && random.IntN(4) == 0 {
			views[last] = views[0]
		}
		want := slices.Clone(views)
		want[0].memory = slices.Clone(views[0].memory)
		mapOneByOne(k, shape, want)

		nest, data := describe(k, shape, views)
		Map(tier, k, &nest, &data)
		if !slices.Equal(views[0].memory, want[0].memory) {
			before, _ := describe(k, shape, views)
			t.Fatalf("trial %d on %v: wrong destination for widths %v and %+v", trial, tier, k.Widths, before)
		}
	}
}
