package plan_test

import (
	"strings"
	"testing"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/internal/testkit/gputest"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

// A layoutCase follows a convolution, whose result is y. Its arguments are images, filters, depthwise filters and more images.
type layoutCase struct {
	name  string
	rest  func(s *tensor.Scope, y *tensor.Tensor, a tensors) *tensor.Tensor
	fused []string
	last  int // the steps that write with their channels last, on a CPU with vectors
}

func convolved(s *tensor.Scope, x, weight *tensor.Tensor) *tensor.Tensor {
	return s.Track(ops.Conv2D(x, weight, nil, ops.Pads(1, 1, 1, 1), ops.Groups(x.Dim(1)/weight.Dim(1))))
}

var layoutCases = []layoutCase{
	{"a residual block", func(s *tensor.Scope, y *tensor.Tensor, a tensors) *tensor.Tensor {
		pooled := s.Track(ops.MaxPool2D(y, []int{3, 3}, ops.Strides(2, 2), ops.Pads(1, 1, 1, 1)))
		sum := s.Track(ops.Add(convolved(s, convolved(s, pooled, a[1]), a[1]), pooled))
		return s.Track(ops.Mean(s.Track(ops.ReLU(sum)), ops.Axes(2, 3)))
	}, []string{"Conv2D, Add, ReLU"}, 4},
	{"a gate for each channel", func(s *tensor.Scope, y *tensor.Tensor, a tensors) *tensor.Tensor {
		gate := s.Track(ops.Sigmoid(s.Track(ops.Mean(y, ops.Axes(2, 3), ops.KeepDims()))))
		return convolved(s, s.Track(ops.Tanh(s.Track(ops.Mul(y, gate)))), a[2])
	}, nil, 2},
	{"joined branches", func(s *tensor.Scope, y *tensor.Tensor, a tensors) *tensor.Tensor {
		return s.Track(ops.AvgPool2D(s.Track(ops.Concat(tensors{y, convolved(s, y, a[2])}, 1)), []int{2, 2}))
	}, nil, 3},
	{"a reshape", func(s *tensor.Scope, y *tensor.Tensor, a tensors) *tensor.Tensor {
		return s.Track(ops.Softmax(s.Track(convolved(s, y, a[1]).Reshape(2, -1)), 1))
	}, nil, 1},
	{"a part of the channels", func(s *tensor.Scope, y *tensor.Tensor, _ tensors) *tensor.Tensor {
		return s.Track(ops.MaxPool2D(s.Track(y.Narrow(1, 2, 16)), []int{2, 2}))
	}, nil, 0},
	{"a sum with an argument", func(s *tensor.Scope, y *tensor.Tensor, a tensors) *tensor.Tensor {
		return convolved(s, s.Track(ops.Sub(y, a[3])), a[1])
	}, nil, 0},
}

func TestChainsOfConvolutionsKeepTheirChannelsLast(t *testing.T) {
	shapes := [][]int{{2, 20, 9, 11}, {20, 20, 3, 3}, {20, 1, 3, 3}, {2, 20, 9, 11}}
	for _, c := range layoutCases {
		body := func(s *tensor.Scope, a tensors) tensors { return tensors{c.rest(s, convolved(s, a[0], a[1]), a)} }
		gputest.On(t, native, func(t *testing.T, d *device.Device) {
			for _, dt := range layerTypes(d) {
				if d == device.Host() || d.Info().Platform == "cuda" {
					layerCase{c.name, shapes, body, c.fused}.verify(t, d, dt)
				}
			}
		})
		var specs tensors
		for _, shape := range shapes {
			specs = append(specs, check.Must(tensor.Spec(device.Host(), tensor.F32, shape...)))
		}
		text, want := newPlan(t, body, specs...).String(), c.last
		if strings.Contains(text, "cpu/generic") {
			want = 0
		}
		if got := strings.Count(text, "channels last"); got != want {
			t.Errorf("%s: %d results have their channels last, want %d in\n%s", c.name, got, want, text)
		}
	}
}
