package bench

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tenon/tenon/bench/internal/workload"
	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

// errSkipped marks a workload that cannot be timed on a device, through no fault of its own.
var errSkipped = errors.New("skipped")

// A job is a workload made ready on a device.
type job struct {
	workload.Row
	device          *device.Device
	kernel          string
	inputs, outputs []*tensor.Tensor
	into            []ops.Option
	scope           tensor.Scope
}

// prepare makes the operands, runs the call once and checks its result.
func prepare(w workload.Row, d *device.Device) (*job, error) {
	report, err := explain(w, d)
	if err != nil {
		return nil, err
	}
	j := &job{Row: w, device: d, kernel: report.Kernel}
	for i, in := range w.Inputs {
		j.inputs = append(j.inputs, j.scope.Track(in.Create(d, i)))
	}
	for _, output := range report.Outputs {
		j.outputs = append(j.outputs, j.scope.Track(tensor.ZerosOn(d, output.DType(), output.Shape()...)))
	}
	j.into = []ops.Option{ops.Into(j.outputs...)}
	if err = j.scope.Err(); err == nil {
		err = j.call()
	}
	if err == nil {
		err = j.verify()
	}
	if err != nil {
		j.close()
		return nil, err
	}
	return j, nil
}

func explain(w workload.Row, d *device.Device) (*dispatch.Report, error) {
	if !slices.ContainsFunc(dispatch.Ops(), func(op dispatch.OpInfo) bool { return op.Name == w.Op }) {
		return nil, fmt.Errorf("%w: op %s is not defined", errSkipped, w.Op)
	}
	var s tensor.Scope
	var specs []*tensor.Tensor
	for _, in := range w.Inputs {
		if w.Op == "NonZero" { // its output's shape depends on the values
			specs = append(specs, s.Track(in.Create(d, 0)))
		} else {
			specs = append(specs, s.Track(in.Spec(d)))
		}
	}
	if err := s.Err(); err != nil {
		return nil, err
	}
	report, err := ops.Explain(w.Op, specs, w.Attrs, ops.On(d.Stream()))
	if err == nil && report.Fallback {
		return nil, fmt.Errorf("%w: %s has no kernel for this %s", errSkipped, d, w.Op)
	}
	return report, err
}

func (j *job) close() { j.scope.Close() }

func (j *job) call() error {
	_, err := ops.Call(j.Op, j.inputs, j.Attrs, j.into...)
	return err
}

func sizeOf(t *tensor.Tensor) int { return t.Len() * t.DType().Size() }

// selecting lists the ops that read only as much of their first input as they write.
var selecting = []string{"Slice", "StridedSlice", "Gather", "TakeAlong"}

// traffic returns the bytes that the op has to read and write.
func (j *job) traffic() (bytes int64) {
	for _, output := range j.outputs {
		bytes += int64(sizeOf(output))
	}
	for i, t := range j.inputs {
		switch {
		case i == 0 && slices.Contains(selecting, j.Op):
			bytes *= 2
		case j.Inputs[i].Values == nil:
			bytes += int64(sizeOf(t))
		}
	}
	return bytes
}

// hasLongRows reports whether the workload is a Slice that reads runs of a KiB or more.
func hasLongRows(w workload.Row) bool {
	if w.Op != "Slice" {
		return false
	}
	dt, _ := tensor.ParseDType(w.Inputs[0].DType) // a bad name gives size 0, and prepare reports it
	run := dt.Size()
	for axis, dim := range slices.Backward(w.Inputs[0].Shape) {
		size := w.Inputs[2].Values[axis]
		if size < 0 {
			size = dim - w.Inputs[1].Values[axis]
		}
		if run *= size; size != dim {
			break
		}
	}
	return run >= 1<<10
}

// repeat makes some calls and waits for the device to finish them.
func repeat(d *device.Device, call func() error, times int) error {
	for range times {
		if err := call(); err != nil {
			return err
		}
	}
	return d.Stream().Sync()
}
