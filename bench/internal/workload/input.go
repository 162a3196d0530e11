package workload

import (
	"math/rand/v2"
	"sync"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

// period is the length of the random block that fills large inputs.
// It is prime, so that reading from the wrong row gives the wrong values.
const period = 1_000_003

// maxShift bounds how far into the block an input starts.
const maxShift = 1 << 12

// normals is the source of all data: floats are standard normal, bools are true half the time,
// and integers are 40 times a normal, saturated.
var normals = sync.OnceValue(func() []float32 {
	random := rand.New(rand.NewPCG(1, 2))
	values := make([]float32, period+maxShift)
	for i := range values {
		values[i] = float32(random.NormFloat64())
	}
	return values
})

var blocks sync.Map // from tensor.DType to *tensor.Tensor

func randomBlock(dt tensor.DType) (*tensor.Tensor, error) {
	if block, ok := blocks.Load(dt); ok {
		return block.(*tensor.Tensor), nil
	}
	var s tensor.Scope
	defer s.Close()
	block := tensor.Vector(normals())
	switch {
	case dt == tensor.C64 || dt == tensor.C128:
		return complexBlock(dt)
	case dt == tensor.Bool:
		block = s.Track(ops.Greater(block, tensor.Scalar[float32](0)))
	case tensor.IntTypes.Has(dt):
		block = s.Track(ops.Mul(block, tensor.Scalar[float32](40)))
	}
	block = s.Keep(s.Track(ops.Cast(block, dt)))
	if s.Err() == nil {
		blocks.Store(dt, block)
	}
	return block, s.Err()
}

// complexBlock pairs the elements of two blocks of floats.
func complexBlock(dt tensor.DType) (*tensor.Tensor, error) {
	parts, err := randomBlock(map[tensor.DType]tensor.DType{tensor.C64: tensor.F32, tensor.C128: tensor.F64}[dt])
	if err != nil {
		return nil, err
	}
	data, err := parts.Bytes()
	if err != nil {
		return nil, err
	}
	block, err := tensor.FromBytes(dt, append(data, data...), parts.Len())
	if err == nil {
		blocks.Store(dt, block)
	}
	return block, err
}

// Spec returns a tensor that tells ops.Explain enough about the input.
func (in Input) Spec(d *device.Device) (*tensor.Tensor, error) {
	dt, err := tensor.ParseDType(in.DType)
	switch {
	case err != nil:
		return nil, err
	case in.Values != nil:
		return indexTensor(dt, in.Values, len(in.Values))
	}
	return tensor.Spec(d, dt, in.Shape...)
}

// Create returns the input of a call at some position.
func (in Input) Create(d *device.Device, position int) (*tensor.Tensor, error) {
	spec, err := in.Spec(d)
	if err != nil || in.Values != nil {
		return spec, err
	}
	if in.Below == 0 {
		block, err := randomBlock(spec.DType())
		if err != nil {
			return nil, err
		}
		return repeated(block, position*101%maxShift, spec)
	}
	random := rand.New(rand.NewPCG(3, uint64(position)))
	values := make([]int, min(spec.Len(), period))
	for i := range values {
		values[i] = random.IntN(in.Below)
	}
	indices, err := indexTensor(spec.DType(), values, len(values))
	if err != nil {
		return nil, err
	}
	defer indices.Release()
	return repeated(indices, 0, spec)
}

func indexTensor(dt tensor.DType, values []int, shape ...int) (*tensor.Tensor, error) {
	wide := make([]int64, len(values))
	for i, v := range values {
		wide[i] = int64(v)
	}
	t, err := tensor.FromSlice(wide, shape...)
	if err != nil {
		return nil, err
	}
	return ops.Cast(t, dt)
}

// repeated uploads one period of source and repeats it on the device, which takes a millisecond for a GiB.
func repeated(source *tensor.Tensor, shift int, like *tensor.Tensor) (*tensor.Tensor, error) {
	var s tensor.Scope
	defer s.Close()
	n := like.Len()
	block := s.Track(s.Track(source.Narrow(0, shift, min(n, period))).To(like.Device()))
	all := s.Track(tensor.ZerosOn(like.Device(), like.DType(), n))
	for done := 0; done < n && s.Err() == nil; {
		length := min(block.Len(), n-done)
		s.Track(ops.Copy(s.Track(block.Narrow(0, 0, length)), ops.Into(s.Track(all.Narrow(0, done, length)))))
		done += length
		block = s.Track(all.Narrow(0, 0, done))
	}
	return s.Keep(s.Track(all.Reshape(like.Shape()...))), s.Err()
}
