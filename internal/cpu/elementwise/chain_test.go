package elementwise

import (
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"time"
	"unsafe"

	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/core/parallel"
	"github.com/tenon/tenon/internal/cpu/movement"
	simd "github.com/tenon/tenon/internal/simd/elementwise"
	"github.com/tenon/tenon/tensor"
)

func (v view) start(width int) unsafe.Pointer { return unsafe.Pointer(&v.memory[v.origin*width]) }

func packedStrides(shape []int) []int {
	strides, n := make([]int, len(shape)), 1
	for axis, dim := range slices.Backward(shape) {
		strides[axis], n = n, n*dim
	}
	return strides
}

// randomNodes returns ops on inputs of one dtype, and the dtype of every value.
func randomNodes(random *rand.Rand, dt tensor.DType, inputs int) (nodes []Node, dtypes []tensor.DType) {
	dtypes = slices.Repeat([]tensor.DType{dt}, inputs)
	choices := []*simd.Op{
		&simd.Add, &simd.Sub, &simd.Mul, &simd.Div, &simd.Sqrt, &simd.Add, &simd.Sub, &simd.Mul, &simd.Div,
		&simd.Neg, &simd.Tanh, &simd.Clip, simd.Cast[tensor.F16], simd.Cast[tensor.F32], simd.Cast[tensor.F64],
	}
	pick := func() int { return len(dtypes) - 1 - random.IntN(1+random.IntN(len(dtypes))) }
	for range random.IntN(16) {
		first := pick()
		node := Node{Op: choices[random.IntN(len(choices))], DType: dtypes[first], Args: []int{first}}
		widths := node.Op[node.DType].Widths
		for len(node.Args) < 3 && widths[len(node.Args)+1] > 0 {
			if v := random.IntN(len(dtypes)); dtypes[v] == node.DType {
				node.Args = slices.Insert(node.Args, random.IntN(2), v)
			}
		}
		nodes, dtypes = append(nodes, node), append(dtypes, map[uint8]tensor.DType{2: tensor.F16, 4: tensor.F32, 8: tensor.F64}[widths[0]])
	}
	return nodes, dtypes
}

// oneOpAtATime returns each value of a chain as a dense array.
func oneOpAtATime(tier isa.Tier, shape []int, inputs []view, nodes []Node, dtypes []tensor.DType) (values []unsafe.Pointer) {
	n := shape[0] * packedStrides(shape)[0]
	for v, dt := range dtypes {
		values = append(values, unsafe.Pointer(&make([]uint64, n)[0]))
		if v < len(inputs) {
			movement.Copy(tier, dt.Size(), shape, values[v], packedStrides(shape), inputs[v].start(dt.Size()), inputs[v].strides)
			continue
		}
		node := nodes[v-len(inputs)]
		arg := func(i int) unsafe.Pointer { return values[node.Args[i%len(node.Args)]] }
		node.Op[node.DType].Routine(tier)(values[v], arg(0), arg(1), arg(2), n, false)
	}
	return values
}

func TestChainsMatchOneOpAtATime(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(3))
	defer func(usual time.Duration) { worthThreads, streams, grain = parallel.Repays, movement.Streams, usual }(grain)
	worthThreads = func(time.Duration) bool { return true }
	random, trials := rand.New(rand.NewPCG(3, 4)), 600
	if testing.Short() {
		trials = 100
	}
	for trial := range trials {
		tier, shape, streaming := isa.Usable()[random.IntN(len(isa.Usable()))], randomShape(random), random.IntN(2) == 0
		streams = func(isa.Tier, int, int) bool { return streaming }
		grain = 1 << random.IntN(16)
		dense, inputs := random.IntN(2) == 0, 1+random.IntN(4)
		nodes, dtypes := randomNodes(random, []tensor.DType{tensor.F32, tensor.F64}[trial%2], inputs)

		var views []view
		var arrays []Array
		var results []int
		for k := range inputs + 1 + random.IntN(3) {
			dt := dtypes[0]
			if k >= inputs {
				results = append(results, len(dtypes)-1-random.IntN(1+random.IntN(len(dtypes))))
				dt = dtypes[results[k-inputs]]
			}
			v := randomView(random, shape, dt.Size(), k < inputs)
			for dense && slices.Contains(v.strides, 0) {
				v = randomView(random, shape, dt.Size(), false)
			}
			switch updated := k - inputs; {
			case updated >= 0 && updated < inputs && dt == dtypes[0] && !slices.Contains(views[updated].strides, 0) && random.IntN(2) == 0:
				v = views[updated]
			case k < inputs && random.IntN(4) == 0:
				clear(v.strides)
			case dense:
				v.strides, v.origin = packedStrides(shape), 0
			}
			if k < inputs && trial%3 == 0 {
				for i := 0; i < len(v.memory); i += 4 * (1 + random.IntN(6)) { // NaNs with many payloads
					v.memory[i+2], v.memory[i+3] = v.memory[i+2]|0xf0, 0x7f
				}
			}
			views, arrays = append(views, v), append(arrays, Array{dt.Size(), shape, v.strides})
		}

		chain := NewChain(tier, arrays, nodes, results)
		for range 2 {
			values := oneOpAtATime(tier, shape, views[:inputs], nodes, dtypes)
			want := slices.Clone(views)
			for k, v := range views {
				width := arrays[k].Width
				if chain.Data[k], want[k].memory = v.start(width), slices.Clone(v.memory); k >= inputs {
					movement.Copy(tier, width, shape, want[k].start(width), v.strides, values[results[k-inputs]], packedStrides(shape))
				}
			}
			chain.Run()
			for k := inputs; k < len(views); k++ {
				if !slices.Equal(views[k].memory, want[k].memory) {
					t.Fatalf("trial %d on %v: operand %d of %v is wrong", trial, tier, k, arrays)
				}
			}
		}
	}
}
