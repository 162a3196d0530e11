package opstest

import (
	"fmt"
	"math"
	"slices"
	"unsafe"

	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/core/quant"
	"github.com/tenon/tenon/tensor"
)

// An array is a dense value on the host. It keeps the checks independent of the kernels that they check.
type array struct {
	dtype tensor.DType
	shape []int
	data  []byte

	fixed   bool // its values depend on each other, so no layout may repeat some of them
	indices bool // callers often have it on the host
}

func newArray(dt tensor.DType, shape []int) *array {
	return &array{dtype: dt, shape: slices.Clone(shape), data: alignedBytes(numeric.Product(shape) / dt.BlockLen() * dt.Size())}
}

func alignedBytes(size int) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(&make([]complex128, size/16+1)[0])), size)
}

func arrayOf(t *tensor.Tensor) (*array, error) {
	data, err := t.Bytes()
	if err != nil {
		return nil, err
	}
	a := newArray(t.DType(), t.Shape())
	copy(a.data, data)
	return a, nil
}

// inBlocks returns a shape whose last axis counts blocks.
func inBlocks(dt tensor.DType, shape []int) []int {
	if shape = slices.Clone(shape); len(shape) > 0 {
		shape[len(shape)-1] /= dt.BlockLen()
	}
	return shape
}

// inElements is the reverse of inBlocks.
func inElements(dt tensor.DType, shape []int) []int {
	if shape = slices.Clone(shape); len(shape) > 0 {
		shape[len(shape)-1] *= dt.BlockLen()
	}
	return shape
}

// len and element count blocks, in an array that has them.
func (a *array) len() int { return len(a.data) / a.dtype.Size() }

func (a *array) element(i int) []byte { return a.data[i*a.dtype.Size():][:a.dtype.Size()] }

// setBits stores an integer, wrapped, or the bits of a float.
func (a *array) setBits(i int, bits uint64) {
	for b, element := 0, a.element(i); b < len(element); b++ {
		element[b] = byte(bits >> (8 * b))
	}
}

// parts returns a complex array as pairs of floats, and any other as it is.
func (a *array) parts() *array {
	if !tensor.ComplexTypes.Has(a.dtype) {
		return a
	}
	dt := tensor.F32
	if a.dtype == tensor.C128 {
		dt = tensor.F64
	}
	return &array{dtype: dt, shape: append(slices.Clone(a.shape), 2), data: a.data}
}

func at[T any](a *array, i int) *T { return (*T)(unsafe.Pointer(&a.element(i)[0])) }

func (a *array) float(i int) float64 {
	switch a.dtype {
	case tensor.F16:
		return float64(at[tensor.Float16](a, i).Float32())
	case tensor.BF16:
		return float64(at[tensor.BFloat16](a, i).Float32())
	case tensor.F32:
		return float64(*at[float32](a, i))
	}
	return *at[float64](a, i)
}

func (a *array) setFloat(i int, v float64) {
	switch a.dtype {
	case tensor.F16:
		*at[tensor.Float16](a, i) = tensor.NewFloat16(v)
	case tensor.BF16:
		*at[tensor.BFloat16](a, i) = tensor.NewBFloat16(v)
	case tensor.F32:
		*at[float32](a, i) = float32(v)
	default:
		*at[float64](a, i) = v
	}
}

func (a *array) floats() []float64 {
	if format := quant.Of(a.dtype); format != nil {
		decoded := make([]float32, numeric.Product(a.shape))
		format.Dequantize(decoded, a.data)
		a = &array{dtype: tensor.F32, data: unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(decoded))), 4*len(decoded))}
	}
	values := make([]float64, a.len())
	for i := range values {
		values[i] = a.float(i)
	}
	return values
}

// format prints an element with all its digits, and its bytes from the highest.
func (a *array) format(i int) string {
	if tensor.BlockTypes.Has(a.dtype) {
		return fmt.Sprintf("the block %x", a.element(i))
	}
	bits := slices.Clone(a.element(i))
	slices.Reverse(bits)
	if tensor.FloatTypes.Has(a.dtype) {
		return fmt.Sprintf("%v (%#x)", a.float(i), bits)
	}
	t, err := tensor.FromBytes(a.dtype, a.element(i))
	if err != nil {
		return fmt.Sprintf("%#x", bits)
	}
	return fmt.Sprintf("%v (%#x)", t, bits)
}

// indexAt returns the index of the i'th element of a shape.
func indexAt(shape []int, i int) []int {
	index := make([]int, len(shape))
	for axis, dim := range slices.Backward(shape) {
		index[axis], i = i%dim, i/dim
	}
	return index
}

// A floatFormat describes a float dtype.
type floatFormat struct {
	fraction    int // bits
	minExponent int // of a normal number; the greatest is 1 - minExponent
}

var floatFormats = [...]floatFormat{tensor.F16: {10, -14}, tensor.BF16: {7, -126}, tensor.F32: {23, -126}, tensor.F64: {52, -1022}}

func (f floatFormat) smallestNormal() float64 { return math.Ldexp(1, f.minExponent) }

func (f floatFormat) largest() float64 { return math.Ldexp(2-f.ulp(1), 1-f.minExponent) }

// ulp returns the distance from a finite |v| to the next number.
func (f floatFormat) ulp(v float64) float64 {
	return math.Ldexp(1, max(math.Ilogb(v), f.minExponent)-f.fraction)
}
