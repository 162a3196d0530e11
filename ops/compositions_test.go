package ops_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

// Some functions of NumPy and PyTorch that are a line or two of ops.
func Example_compositions() {
	var s tensor.Scope
	defer s.Close()
	do := s.Track
	const n, classes = 4, 3
	x, labels := tensor.Vector([]float32{4, -2, 1, 5}), tensor.Vector([]int64{2, 0, 2, 1})
	key, filter := tensor.Vector([]uint64{7, 0}), tensor.Vector([]float32{-1, 0, 1})

	// one_hot(labels, classes)
	all := do(ops.Arange(tensor.Scalar[int64](0), tensor.Scalar[int64](1), classes))
	oneHot := do(ops.Cast(do(ops.Equal(do(labels.Reshape(n, 1)), all)), tensor.F32))

	// x[x > 0]
	mask := do(ops.Greater(x, tensor.Scalar[float32](0)))
	positive := do(ops.Gather(x, do(do(ops.NonZero(mask)).Select(1, 0)), 0))

	// argsort(x), and NumPy's median(x)
	sorted, order := s.Track2(ops.Sort(x, 0))
	median := do(ops.Mean(do(sorted.Narrow(0, (n-1)/2, 2-n%2))))

	// dropout(x, 0.2)
	kept := do(ops.GreaterEqual(do(ops.Uniform(key, x.Shape(), tensor.F32)), tensor.Scalar[float32](0.2)))
	dropped := do(ops.Where(kept, do(ops.Div(x, tensor.Scalar[float32](1-0.2))), tensor.Scalar[float32](0)))

	// conv1d(x, filter, padding=1), where each has one channel
	filtered := do(ops.Conv2D(do(x.Reshape(1, 1, 1, n)), do(filter.Reshape(1, 1, 1, -1)), nil, ops.Pads(0, 1, 0, 1)))

	// bincount(labels, minlength=classes)
	ones := do(tensor.Scalar[int64](1).BroadcastTo(n))
	counts := do(ops.Scatter(do(tensor.Zeros(tensor.I64, classes)), labels, ones, 0, ops.Combine("add")))

	// PyTorch's std(x)
	deviation := do(ops.Sqrt(do(ops.Var(x, ops.Correction(1)))))

	// permutation(x)
	_, shuffle := s.Track2(ops.Sort(do(ops.Uniform(key, x.Shape(), tensor.F64)), 0))
	shuffled := do(ops.Gather(x, shuffle, 0))

	fmt.Println(oneHot)
	fmt.Println(positive, order, median, counts)
	fmt.Println(dropped, filtered, shuffled)
	fmt.Printf("%.3f %v\n", deviation, s.Err())
	// Output:
	// [[0. 0. 1.]
	//  [1. 0. 0.]
	//  [0. 0. 1.]
	//  [0. 1. 0.]]
	// [4. 1. 5.] [1 2 0 3] 2.5 [1 1 2]
	// [ 5.  -2.5  0.   0. ] [[[[-2. -3.  7. -1.]]]] [-2.  4.  1.  5.]
	// 3.162 <nil>
}

func TestTheManualsCompositionsAreTheExamples(t *testing.T) {
	_, code, found := strings.Cut(string(check.Must(os.ReadFile("../docs/numpy.md"))), "```go\n")
	code, _, _ = strings.Cut(code, "```")
	example := strings.ReplaceAll(string(check.Must(os.ReadFile("compositions_test.go"))), "\t", "")
	check.Equal(t, "the example has the manual's code", found && strings.Contains(example, code), true)
}
