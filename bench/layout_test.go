package bench

import (
	"slices"

	"github.com/tenon/tenon/bench/internal/workload"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

// hasTwoLayouts reports whether a workload is also timed with its channels last. Each side keeps its faster layout.
func hasTwoLayouts(w workload.Row) bool {
	return slices.Contains([]string{"Conv2D", "MaxPool2D", "AvgPool2D"}, w.Op)
}

// channelsLast returns the job's call on images and filters in that layout, having run it once and checked its result.
func (j *job) channelsLast() (func() error, error) {
	s := &j.scope
	zerosLike := func(t *tensor.Tensor) *tensor.Tensor {
		return s.Track(s.Track(tensor.ZerosOn(j.device, t.DType(), t.Dim(0), t.Dim(2), t.Dim(3), t.Dim(1))).Permute(0, 3, 1, 2))
	}
	last := &job{Row: j.Row, device: j.device, kernel: j.kernel, inputs: slices.Clone(j.inputs), outputs: []*tensor.Tensor{zerosLike(j.outputs[0])}}
	last.into = []ops.Option{ops.Into(last.outputs...)}
	for i, t := range j.inputs {
		if t.Rank() == 4 {
			last.inputs[i] = s.Track(ops.Copy(t, ops.Into(zerosLike(t))))
		}
	}
	if err := s.Err(); err != nil {
		return nil, err
	}
	if err := last.call(); err != nil {
		return nil, err
	}
	return last.call, last.verify()
}
