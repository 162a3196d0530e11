package conv

import (
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
)

// ChannelsLastGain estimates what a call saves if its images have their channels last, in units of the time to transpose
// one element. It needs only e's DType, TensorCores and Hopper. A pool's weights have no shape.
func (e Engine) ChannelsLastGain(src, weights, dst [4]int) float64 {
	in, out := float64(numeric.Product(src[:])), float64(numeric.Product(dst[:]))
	inputs, lanes := weights[1], gpu.VectorBytes/e.DType.Size()
	switch {
	case e.Hopper:
		return in + out/2 // the input is otherwise copied, and about every other output
	case inputs <= 1 && src[1] == dst[1] && src[1]%lanes == 0 && tunedTypes.Has(e.DType):
		return 0 // strips
	case inputs <= 1 || weights[0]*inputs/src[1] <= mostDirectOutputs(e.TensorCores):
		return -in - out
	case e.TensorCores && weights[2]*weights[3] == 1:
		return in // the product's tiles can span images
	case !tunedTypes.Has(e.DType):
		return -in
	}
	return 0
}
