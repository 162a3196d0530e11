package bench

import (
	"errors"
	"strings"
	"testing"

	"github.com/tenon/tenon/bench/internal/workload"
	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

func TestEveryRowIsAValidCall(t *testing.T) {
	for name := range listFiles {
		rows, err := loadWorkloads(name)
		check(t, err)
		for _, w := range rows {
			if w.On == "gpu" && ^uint(0)>>32 == 0 {
				continue // too large for a 32-bit machine
			}
			if _, err := explain(w, device.Host()); err != nil && !errors.Is(err, errSkipped) {
				t.Errorf("%s list, %s/%s/%s: %v", name, w.On, w.Group, w.Name, err)
			}
		}
	}
}

func TestAWrongResultIsNotTimed(t *testing.T) {
	matrix := workload.Input{DType: "float32", Shape: []int{300, 200}}
	list := func(values ...int) workload.Input { return workload.Input{DType: "int64", Values: values} }
	const whole = 300 * 200 * 4
	for _, c := range []struct {
		workload.Row
		traffic int64
	}{
		{workload.Row{Op: "Slice", Inputs: []workload.Input{matrix, list(10, 20), list(-1, 100)}}, 2 * 290 * 100 * 4},
		{workload.Row{Op: "StridedSlice", Inputs: []workload.Input{matrix, list(0, -1), list(300, -201), list(1, -2)}}, whole},
		{workload.Row{Op: "Transpose", Inputs: []workload.Input{matrix}}, 2 * whole},
		{workload.Row{Op: "Pad", Inputs: []workload.Input{matrix}, Attrs: map[string]any{"before": []int{1, 0}, "after": []int{2, 0}}}, 2*whole + 3*800},
		{workload.Row{Op: "Add", Inputs: []workload.Input{matrix, {DType: "float32", Shape: []int{200}}}}, 2*whole + 800},
		{workload.Row{Op: "Sum", Inputs: []workload.Input{matrix}}, whole + 4},
		{workload.Row{Op: "Max", Inputs: []workload.Input{matrix}, Attrs: map[string]any{"axes": []int{0}}}, whole + 800},
	} {
		t.Run(c.Op, func(t *testing.T) {
			if got := prepareAndSpoil(t, c.Row).traffic(); got != c.traffic {
				t.Errorf("traffic is %d bytes, want %d", got, c.traffic)
			}
		})
	}
}

func TestAWrongLayerIsNotTimed(t *testing.T) {
	type attrs = map[string]any
	floats := func(shapes ...[]int) (inputs []workload.Input) {
		for _, shape := range shapes {
			inputs = append(inputs, workload.Input{DType: "float32", Shape: shape})
		}
		return inputs
	}
	images, cache := []int{2, 4, 21, 23}, []int{2, 2, 30, 5}
	window := attrs{"strides": []int{2, 1}, "dilations": []int{1, 2}, "pads": []int{1, 2, 1, 0}, "groups": 2}
	for _, c := range []struct {
		workload.Row
		products int64
	}{
		{workload.Row{Op: "MatMul", Inputs: floats([]int{3, 1, 20, 5}, []int{2, 5, 30})}, 6 * 20 * 5 * 30},
		{workload.Row{Op: "MatMul", Inputs: floats([]int{5}, []int{2, 5, 30})}, 2 * 5 * 30},
		{workload.Row{Op: "MatMul", Inputs: floats([]int{2, 20, 5}, []int{5})}, 2 * 20 * 5},
		{workload.Row{Op: "Linear", Inputs: floats([]int{2, 20, 5}, []int{30, 5}, []int{30})}, 40 * 5 * 30},
		{workload.Row{Op: "Conv2D", Inputs: floats(images, []int{20, 2, 3, 3}, []int{20}), Attrs: window}, 40 * 11 * 21 * 18},
		{workload.Row{Op: "AvgPool2D", Inputs: floats(images), Attrs: attrs{"kernel": []int{3, 2}, "pads": []int{1, 1, 2, 0}}}, 0},
		{workload.Row{Op: "Attention", Inputs: floats([]int{2, 4, 20, 5}, cache, cache, []int{20, 30})}, 8 * 20 * 30 * 10},
		{workload.Row{Op: "Attention", Inputs: floats([]int{2, 4, 20, 5}, cache, cache), Attrs: attrs{"causal": true}}, 8 * 410 * 10},
	} {
		t.Run(c.Op, func(t *testing.T) {
			if got := prepareAndSpoil(t, c.Row).flops(); got != 2*c.products {
				t.Errorf("flops is %d, want %d", got, 2*c.products)
			}
		})
	}
}

// prepareAndSpoil checks that the right result passes, and that it fails once its last element is changed.
func prepareAndSpoil(t *testing.T, w workload.Row) *job {
	j, err := prepare(w, device.Host())
	check(t, err)
	t.Cleanup(j.close)
	last := j.scope.Track(j.scope.Track(j.outputs[0].Reshape(-1)).Select(0, -1))
	j.scope.Track(ops.Add(last, tensor.ScalarOf(last.DType(), 1), ops.Into(last)))
	check(t, j.scope.Err())
	if err := j.verify(); err == nil {
		t.Error("a wrong last element passed")
	}
	return j
}

func TestServe(t *testing.T) {
	requests := `{"calls": 1}
		{"prepare": {"op": "NoSuchOp"}}
		{"prepare": {"op": "Exp", "inputs": [{"dtype": "float32", "shape": [100000]}]}}
		{"calls": 2}
		{"calls": 1, "limit": "copy"}
		{"calls": 1, "limit": "peak"}
		{"calls": 1, "limit": "none"}`
	var replies strings.Builder
	check(t, serve("cpu", strings.NewReader(requests), &replies))
	lines := strings.Split(replies.String(), "\n")
	for i, want := range []string{`"workloads":`, `"error":`, `"skipped":true`, `"bytes":800000`, `"seconds":`, `"amount":800000`, `"amount":`, `"skipped":true`} {
		if !strings.Contains(lines[i], want) {
			t.Errorf("reply %d is %.200s, want it to hold %s", i, lines[i], want)
		}
	}
}
