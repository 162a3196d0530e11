// Package resnet classifies images with timm/resnet18.a1_in1k.
package resnet

import (
	"fmt"

	"example.com/models/plans"
	"example.com/models/weights"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

// Repository is the model's name on Hugging Face.
const Repository = "timm/resnet18.a1_in1k"

// A Model may be used by many goroutines at once.
type Model struct {
	stem   conv
	blocks [8]block
	head   weights.Affine
	owned  tensor.Scope
	plans  plans.Cache
}

// A block adds two convolutions to its input, or to the shortcut's result if it halves the image.
type block struct{ first, second, shortcut conv }

type conv struct {
	weights.Affine
	stride int
}

// New copies the tensors of model.safetensors to a device.
func New(file map[string]*tensor.Tensor, d *device.Device, dt tensor.DType) (*Model, error) {
	m := new(Model)
	m.plans.Forward = m.forward
	l := &weights.Loader{File: file, Device: d, DType: dt, Owner: &m.owned}
	defer l.Close()
	m.stem, m.head = loadConv(l, "conv1", "bn1", 2), l.Affine("fc")
	for i := range m.blocks {
		b, at, stride := &m.blocks[i], fmt.Sprintf("layer%d.%d.", i/2+1, i%2), 1
		if i > 0 && i%2 == 0 {
			stride = 2
			b.shortcut = loadConv(l, at+"downsample.0", at+"downsample.1", stride)
		}
		b.first, b.second = loadConv(l, at+"conv1", at+"bn1", stride), loadConv(l, at+"conv2", at+"bn2", 1)
	}
	if err := l.Finish("num_batches_tracked"); err != nil {
		m.Close()
		return nil, err
	}
	return m, nil
}

// loadConv folds a batch norm, which only scales and shifts each channel, into the convolution before it.
func loadConv(l *weights.Loader, name, norm string, stride int) conv {
	variance := l.Track(ops.Add(l.Get(norm+".running_var"), tensor.Scalar[float32](1e-5)))
	scale := l.Track(ops.Div(l.Get(norm+".weight"), l.Track(ops.Sqrt(variance))))
	weight := l.Track(ops.Mul(l.Get(name+".weight"), l.Track(scale.Reshape(-1, 1, 1, 1))))
	bias := l.Track(ops.Sub(l.Get(norm+".bias"), l.Track(ops.Mul(l.Get(norm+".running_mean"), scale))))
	return conv{weights.Affine{Weight: l.Place(weight), Bias: l.Place(bias)}, stride}
}

// Close releases the plans and the weights.
func (m *Model) Close() {
	_ = m.plans.Close() // only a device that has failed can refuse
	m.owned.Close()
}

// String lists the steps of the latest call.
func (m *Model) String() string { return m.plans.String() }

// Logits scores images [N, 3, H, W], as [Preprocess] makes them, for each class. The result is [N, 1000], on the model's device.
func (m *Model) Logits(images *tensor.Tensor) (*tensor.Tensor, error) { return m.plans.Run(images) }

// forward is ordinary eager code, which a plan records once for each shape. The plan reuses the memory of each result.
func (m *Model) forward(args []*tensor.Tensor) ([]*tensor.Tensor, error) {
	var s tensor.Scope
	defer s.Close()
	x := s.Track(args[0].To(m.head.Weight.Device()))
	if dt := m.head.Weight.DType(); x.DType() != dt {
		x = s.Track(ops.Cast(x, dt))
	}
	x = s.Track(m.stem.apply(x, "relu"))
	x = s.Track(ops.MaxPool2D(x, []int{3, 3}, ops.Strides(2, 2), ops.Pads(1, 1, 1, 1)))
	for i := range m.blocks {
		x = s.Track(m.blocks[i].apply(x))
	}
	x = s.Track(ops.Mean(x, ops.Axes(2, 3)))
	return []*tensor.Tensor{s.Keep(s.Track(ops.Linear(x, m.head.Weight, m.head.Bias)))}, s.Err()
}

// apply ends with a convolution, an Add and a ReLU, which a plan fuses.
func (b *block) apply(x *tensor.Tensor) (*tensor.Tensor, error) {
	var s tensor.Scope
	defer s.Close()
	shortcut := x
	if b.shortcut.Weight != nil {
		shortcut = s.Track(b.shortcut.apply(x, "none"))
	}
	y := s.Track(b.second.apply(s.Track(b.first.apply(x, "relu")), "none"))
	return s.Keep(s.Track(ops.ReLU(s.Track(ops.Add(y, shortcut))))), s.Err()
}

func (c *conv) apply(x *tensor.Tensor, activation string) (*tensor.Tensor, error) {
	pad := c.Weight.Dim(-1) / 2
	return ops.Conv2D(x, c.Weight, c.Bias, ops.Strides(c.stride, c.stride), ops.Pads(pad, pad, pad, pad), ops.Activation(activation))
}
