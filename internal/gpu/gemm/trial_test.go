package gemm_test

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"testing"
	"unsafe"

	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/gpu/gemm"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/internal/testkit/gputest"
	"github.com/tenon/tenon/tensor"
)

// A shape is the size of a batch of products.
type shape struct{ batch, m, n, k int }

// An order is how an operand lies in memory.
type order struct {
	across    bool
	unaligned bool
	backwards bool // its lines run from the end, and have gaps between their elements
}

// A trial multiplies small integers, whose sums are exact in any order. Lines repeat with
// periods that are prime, so that even a huge result is cheap to work out.
type trial struct {
	shape
	dtype  tensor.DType
	orders [3]order
	layer  bool // add a bias, and apply ReLU

	// combine takes in another array, which is the result itself if inPlace. Sums must be exact in the dtype.
	combine numeric.Combine
	inPlace bool
}

const periodA, periodB = 37, 41

// poison is a NaN in every float dtype. It surrounds all operands.
const poison = 0xff

func encode(dt tensor.DType, x int) (bits uint64) {
	if !tensor.FloatTypes.Has(dt) {
		return uint64(x)
	}
	check.SetFloat(dt, unsafe.Pointer(&bits), float64(x))
	return bits
}

// An image is the memory of an operand.
type image struct {
	gemm.Matrix
	origin, batchStride int
	data                []byte
}

func newImage(dt tensor.DType, o order, batch, lines, steps int, bits func(batch, line, step int) uint64) image {
	runs, length, near, width := lines, steps, 1, dt.Size()
	if o.across {
		runs, length = steps, lines
	}
	if o.backwards {
		near = 2
	}
	pitch, origin := (length*near+8)&^7, 8
	if o.unaligned {
		pitch, origin = pitch+1, 3
	}
	im := image{Matrix: gemm.Matrix{Line: pitch, Step: near}, origin: origin, batchStride: runs * pitch}
	im.data = bytes.Repeat([]byte{poison}, (origin+batch*im.batchStride+8)*width)
	if o.across {
		im.Line, im.Step = near, pitch
	}
	if o.backwards {
		im.origin, im.Line = origin+(lines-1)*im.Line, -im.Line
	}
	var word [8]byte
	for b := range batch {
		for i := range lines {
			for j := range steps {
				binary.LittleEndian.PutUint64(word[:], bits(b, i, j))
				copy(im.data[(im.origin+b*im.batchStride+i*im.Line+j*im.Step)*width:], word[:width])
			}
		}
	}
	return im
}

// factor returns lines of random integers, as numbers and as bits.
func (tr trial) factor(lines, length int) (values [][]int, bits [][]uint64) {
	r := rand.New(rand.NewPCG(uint64(lines), uint64(length)))
	for range lines {
		v, b := make([]int, length), make([]uint64, length)
		for i := range v {
			v[i] = r.IntN(5) - 2
			b[i] = encode(tr.dtype, v[i])
		}
		values, bits = append(values, v), append(bits, b)
	}
	return values, bits
}

func otherAt(i, j int) int { return (3*i+j)%7 + 1 }

// images returns the operands, with the right result in place, the bias and the other array.
func (tr trial) images() (operands [3]image, bias, other image) {
	a, bitsA := tr.factor(periodA, tr.k)
	b, bitsB := tr.factor(periodB, tr.k)
	offsets, bitsBias := tr.factor(1, periodB)
	var sums [periodA][periodB]uint64
	for i := range sums {
		for j := range sums[i] {
			sum := 0
			for k, x := range a[i] {
				sum += x * b[j][k]
			}
			if tr.layer {
				sum += offsets[0][j]
			}
			if tr.combine == numeric.AddThenActivate {
				sum += otherAt(i, j)
			}
			if tr.layer {
				sum = max(sum, 0)
			}
			switch tr.combine {
			case numeric.ActivateThenAdd:
				sum += otherAt(i, j)
			case numeric.ActivateThenMultiply:
				sum *= otherAt(i, j)
			}
			sums[i][j] = encode(tr.dtype, sum)
		}
	}
	lineA := func(batch, i int) int { return (i + 5*batch) % periodA }
	lineB := func(batch, j int) int {
		if tr.layer {
			return j % periodB // the bias is the same throughout the batch
		}
		return (j + 3*batch) % periodB
	}
	if tr.combine != numeric.Alone {
		other = newImage(tr.dtype, tr.orders[gemm.Out], tr.batch, tr.m, tr.n, func(b, i, j int) uint64 {
			return encode(tr.dtype, otherAt(lineA(b, i), lineB(b, j)))
		})
	}
	return [3]image{
		gemm.Out: newImage(tr.dtype, tr.orders[gemm.Out], tr.batch, tr.m, tr.n, func(b, i, j int) uint64 { return sums[lineA(b, i)][lineB(b, j)] }),
		gemm.A:   newImage(tr.dtype, tr.orders[gemm.A], tr.batch, tr.m, tr.k, func(b, i, k int) uint64 { return bitsA[lineA(b, i)][k] }),
		gemm.B:   newImage(tr.dtype, tr.orders[gemm.B], tr.batch, tr.n, tr.k, func(b, j, k int) uint64 { return bitsB[lineB(b, j)][k] }),
	}, newImage(tr.dtype, order{}, 1, 1, tr.n, func(_, _, j int) uint64 { return bitsBias[0][j%periodB] }), other
}

// place uploads the operands of a product.
func place(t testing.TB, d *gputest.Device, p *gemm.Product, batch int, operands [3]image) {
	p.Batch.Reset([]int{batch})
	for i, im := range operands {
		im.Memory = gputest.Upload(t, d, im.data)
		p.Matrices[i] = im.Matrix
		p.Batch.Add([]int{batch}, []int{im.batchStride}, im.origin)
	}
}

// upload returns the product on a device, and what the memory of its result should come to hold.
func (tr trial) upload(t testing.TB, d *gputest.Device) (p gemm.Product, want []byte) {
	operands, bias, other := tr.images()
	want = operands[gemm.Out].data
	operands[gemm.Out].data = bytes.Repeat([]byte{poison}, len(want))
	if tr.inPlace {
		operands[gemm.Out].data = other.data
	}
	p = gemm.Product{DType: tr.dtype, M: tr.m, N: tr.n, K: tr.k, Combine: tr.combine}
	place(t, d, &p, tr.batch, operands)
	if tr.layer {
		p.HasBias, p.Bias, p.BiasOrigin = true, gemm.Matrix{Memory: gputest.Upload(t, d, bias.data), Step: 1}, bias.origin
		p.Activation = gpu.ReLU
	}
	if tr.inPlace {
		p.Other = p.Matrices[gemm.Out].Memory
	} else if tr.combine != numeric.Alone {
		p.Other = gputest.Upload(t, d, other.data)
	}
	p.Simplify()
	return p, want
}

func (tr trial) check(t *testing.T, d *gputest.Device, tensorCores bool) {
	t.Helper()
	tr.checkBy(t, d, gemm.Engine{Queue: d.Queue, Scratch: d.Arena(t), TensorCores: tensorCores}.Multiply)
}

func (tr trial) checkBy(t *testing.T, d *gputest.Device, multiply func(*gemm.Product) error) {
	t.Helper()
	p, want := tr.upload(t, d)
	out := p.Matrices[gemm.Out].Memory
	check.OK(t, multiply(&p))
	got, width := gputest.Download[byte](t, d, out, len(want)), tr.dtype.Size()
	if bytes.Equal(got, want) {
		return
	}
	var wrong []int
	for i := 0; i < len(want); i += width {
		if !bytes.Equal(got[i:i+width], want[i:i+width]) {
			wrong = append(wrong, i/width)
		}
	}
	first := wrong[0] * width
	t.Fatalf("%+v: %d elements of memory are wrong, from %v. The first is %x, want %x",
		tr, len(wrong), wrong[:min(len(wrong), 8)], got[first:first+width], want[first:first+width])
}
