// Package resnet classifies images with timm/resnet18.a1_in1k.
package resnet

import (
	"fmt"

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

// Close releases the weights.
func (m *Model) Close() { m.owned.Close() }

// Logits scores images [N, 3, H, W], as [Preprocess] makes them, for each class. The result is [N, 1000], on the model's device.
func (m *Model) Logits(images *tensor.Tensor) (*tensor.Tensor, error) {
	var s tensor.Scope
	defer s.Close()
	x := s.Track(images.To(m.head.Weight.Device()))
	if dt := m.head.Weight.DType(); x.DType() != dt {
		x = s.Track(ops.Cast(x, dt))
	}
	// The images are large, so each gives its memory to the next as soon as it has been read.
	advance := func(next *tensor.Tensor, err error) {
		x.Release()
		x = s.Track(next, err)
	}
	advance(m.stem.apply(x, "relu"))
	advance(ops.MaxPool2D(x, []int{3, 3}, ops.Strides(2, 2), ops.Pads(1, 1, 1, 1)))
	for i := range m.blocks {
		advance(m.blocks[i].apply(x))
	}
	advance(ops.Mean(x, ops.Axes(2, 3)))
	advance(ops.Linear(x, m.head.Weight, m.head.Bias))
	return s.Keep(x), s.Err()
}

func (b *block) apply(x *tensor.Tensor) (*tensor.Tensor, error) {
	var s tensor.Scope
	defer s.Close()
	y := s.Track(b.second.apply(s.Track(b.first.apply(x, "relu")), "none"))
	if b.shortcut.Weight != nil {
		x = s.Track(b.shortcut.apply(x, "none"))
	}
	y = s.Track(ops.Add(y, x, ops.Into(y)))
	return s.Keep(s.Track(ops.ReLU(y, ops.Into(y)))), s.Err()
}

func (c *conv) apply(x *tensor.Tensor, activation string) (*tensor.Tensor, error) {
	pad := c.Weight.Dim(-1) / 2
	return ops.Conv2D(x, c.Weight, c.Bias, ops.Strides(c.stride, c.stride), ops.Pads(pad, pad, pad, pad), ops.Activation(activation))
}
