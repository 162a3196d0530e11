package elementwise

import (
	"math/rand/v2"
	"testing"
	"unsafe"

	"github.com/tenon/tenon/internal/core/isa"
	simd "github.com/tenon/tenon/internal/simd/elementwise"
	"github.com/tenon/tenon/tensor"
)

// A layout returns an operand's strides for a matrix.
type layout func(rows, columns int) []int

func dense(_, columns int) []int   { return []int{columns, 1} }
func sliced(_, columns int) []int  { return []int{columns + 3, 1} }
func stepped(_, columns int) []int { return []int{2 * columns, 2} }
func transposed(rows, _ int) []int { return []int{1, rows} }
func row(int, int) []int           { return []int{0, 1} }
func column(int, int) []int        { return []int{1, 0} }
func single(int, int) []int        { return []int{0, 0} }

func BenchmarkMap(b *testing.B) {
	const f32 = tensor.F32
	add := &simd.Add[f32]
	for _, c := range []struct {
		name          string
		kernel        *simd.Kernel
		rows, columns int
		inputs        []layout
	}{
		{"add", add, 2048, 2048, []layout{dense, dense}},
		{"add-1M", add, 1024, 1024, []layout{dense, dense}},
		{"add-64K", add, 256, 256, []layout{dense, dense}},
		{"add-8K", add, 1, 8192, []layout{dense, dense}},
		{"row", add, 2048, 2048, []layout{dense, row}},
		{"row-1001", add, 4001, 1001, []layout{dense, row}},
		{"row-3", add, 1105920, 3, []layout{dense, row}},
		{"row-bfloat16", &simd.Add[tensor.BF16], 2048, 2048, []layout{dense, row}},
		{"row-float16", &simd.Add[tensor.F16], 2048, 2048, []layout{dense, row}},
		{"column", add, 2048, 2048, []layout{dense, column}},
		{"column-2131", add, 1999, 2131, []layout{dense, column}},
		{"row-2131-float16", &simd.Add[tensor.F16], 1999, 2131, []layout{dense, row}},
		{"column-100", add, 40000, 100, []layout{dense, column}},
		{"column-8", add, 1 << 19, 8, []layout{dense, column}},
		{"column-3", add, 1 << 20, 3, []layout{dense, column}},
		{"outer", add, 2048, 2048, []layout{column, row}},
		{"scalar", add, 2048, 2048, []layout{single, dense}},
		{"scalar-16", add, 1, 16, []layout{dense, single}},
		{"sliced-100", add, 40000, 100, []layout{sliced, dense}},
		{"sliced-5", add, 800000, 5, []layout{sliced, dense}},
		{"stepped", add, 2048, 2048, []layout{stepped, dense}},
		{"transposed", add, 2048, 2048, []layout{dense, transposed}},
		{"where", &simd.Where[f32], 2048, 2048, []layout{dense, dense, dense}},
		{"less", &simd.Less[f32], 2048, 2048, []layout{dense, dense}},
		{"to-float16", &simd.Cast[tensor.F16][f32], 2048, 2048, []layout{dense}},
		{"to-bfloat16", &simd.Cast[tensor.BF16][f32], 2048, 2048, []layout{dense}},
		{"exp", &simd.Exp[f32], 2048, 1024, []layout{dense}},
		{"tanh", &simd.Tanh[f32], 2048, 1024, []layout{dense}},
		{"gelu", &simd.GELU[f32], 2048, 1024, []layout{dense}},
		{"exp-8K", &simd.Exp[f32], 1, 8192, []layout{dense}},
		{"tanh-8K", &simd.Tanh[f32], 1, 8192, []layout{dense}},
		{"gelu-8K", &simd.GELU[f32], 1, 8192, []layout{dense}},
	} {
		b.Run(c.name, func(b *testing.B) {
			var views []view
			for i, strides := range append([]layout{dense}, c.inputs...) {
				s := strides(c.rows, c.columns)
				values := make([]float32, ((c.rows-1)*s[0]+(c.columns-1)*s[1])*int(c.kernel.Widths[i])/4+4)
				for j := range values {
					values[j] = rand.Float32()*4 - 2
				}
				views = append(views, view{memory: unsafe.Slice((*byte)(unsafe.Pointer(&values[0])), 4*len(values)), strides: s})
			}
			nest, data := describe(c.kernel, []int{c.rows, c.columns}, views)
			b.ResetTimer()
			for range b.N { // b.Loop would time the first of several -cpu values with the wrong number of threads
				walked := nest
				Map(isa.Best(), c.kernel, &walked, &data)
			}
		})
	}
}
