package reduce_test

import (
	"encoding/binary"
	"flag"
	"math"
	"slices"
	"testing"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/gpu/movement"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/internal/testkit/gputest"
	"github.com/tenon/tenon/tensor"
)

var huge = flag.Bool("huge", false, "test arrays of more than 2³² elements, which takes 18 GB on the device")

// filled returns a dense array on the device whose elements all have the given bits.
func filled(t *testing.T, d *gputest.Device, dt tensor.DType, bits uint64, shape ...int) gpu.Operand {
	a := gpu.Operand{Shape: shape, DType: dt}
	a.Region, _ = dense.place(shape)
	a.Memory = d.Alloc(t, numeric.Product(shape)*dt.Size())
	check.OK(t, movement.Fill(d.Queue, binary.LittleEndian.AppendUint64(nil, bits)[:dt.Size()], shape, a.Region))
	return a
}

func float32Bits(x float32) uint64 { return uint64(math.Float32bits(x)) }

func TestLongSumsAreAccurate(t *testing.T) {
	gputest.Each(t, func(t *testing.T, d *gputest.Device) {
		if testing.Short() {
			t.Skip("it adds millions of terms")
		}
		ones, sums := filled(t, d, tensor.F32, float32Bits(1), 1<<25, 2), filled(t, d, tensor.F32, 0, 2)
		check.OK(t, call{op: "Sum", axes: []int{0}}.launch(engine(t, d), []gpu.Operand{sums}, []gpu.Operand{ones}))
		if got := gputest.Download[float32](t, d, sums.Memory, 2); !slices.Equal(got, []float32{1 << 25, 1 << 25}) {
			t.Errorf("the sums of 2²⁵ ones are %v", got)
		}

		// One running sum would be out by 4%.
		const length, tenth = 1 << 22, float32(0.1)
		for _, lines := range []int{1, 16} {
			x := filled(t, d, tensor.F32, float32Bits(tenth), length/lines, lines)
			check.OK(t, engine(t, d).CumSum(x, x, 0))
			for i, got := range gputest.Download[float32](t, d, x.Memory, length) {
				if want := float64(i/lines+1) * float64(tenth); !(math.Abs(float64(got)-want) <= 2e-6*want) {
					t.Fatalf("in %d lines, running sum %d is %v, want %v", lines, i, got, want)
				}
			}
		}
	})
}

func TestNormsOfLargeValues(t *testing.T) {
	gputest.Each(t, func(t *testing.T, d *gputest.Device) {
		one := func(int) float64 { return 1 }
		for _, length := range []int{2, 771, 33_001} {
			shape := []int{length}
			call{op: "RMSNorm", axes: []int{0}}.verify(t, d,
				generate(tensor.F16, shape, func(int) float64 { return 1000 }), generate(tensor.F16, shape, one))
			if length < 1000 || *sweep {
				call{op: "LayerNorm", axes: []int{0}}.verify(t, d,
					generate(tensor.F32, shape, func(i int) float64 { return float64(30001 + i%2) }), generate(tensor.F32, shape, one))
			}
		}
	})
}

func TestHugeArrays(t *testing.T) {
	if !*huge || math.MaxInt == math.MaxInt32 {
		t.Skip("it needs -huge and 64 bits")
	}
	const one, two = 0x3f80, 0x4000 // in bfloat16
	length := 1 << 30
	length = 4*length + 1024
	gputest.Each(t, func(t *testing.T, d *gputest.Device) {
		x, y := filled(t, d, tensor.BF16, one, length), filled(t, d, tensor.BF16, 0, length)
		place := filled(t, d, tensor.I64, 0, 1)
		last := driver.Region{Memory: x.Memory, Offset: length - 1}
		check.OK(t, movement.Fill(d.Queue, []byte{two & 0xff, two >> 8}, nil, last))
		// run returns the last of the results, which have the given shape.
		run := func(op string, axis int, from []int, to ...int) uint16 {
			src, dst := gpu.Operand{Shape: from, DType: x.DType}, gpu.Operand{Shape: to, DType: x.DType}
			src.Region, _ = dense.place(from)
			dst.Region, _ = dense.place(to)
			src.Memory, dst.Memory = x.Memory, y.Memory
			check.OK(t, call{op: op, axes: []int{axis}}.launch(engine(t, d), []gpu.Operand{dst, place}, []gpu.Operand{src}))
			var result [2]byte
			check.OK(t, d.Stream.Download(result[:], y.Memory, 2*(numeric.Product(to)-1)))
			return binary.LittleEndian.Uint16(result[:])
		}
		bf16 := func(v float64) uint16 { return uint16(tensor.NewBFloat16(v)) }
		line, rows, halves := []int{length}, []int{length / 128, 128}, []int{2, length / 2}
		check.Equal(t, "Sum", run("Sum", 0, line), bf16(float64(length)))
		check.Equal(t, "Sum of rows", run("Sum", 1, rows, rows[0]), bf16(129))
		check.Equal(t, "Sum of pairs", run("Sum", 1, []int{length / 2, 2}, length/2), bf16(3))
		check.Equal(t, "Sum of columns", run("Sum", 0, halves, length/2), bf16(3))
		check.Equal(t, "CumSum", run("CumSum", 0, line, line...), bf16(float64(length)))
		check.Equal(t, "Softmax", run("Softmax", 0, line, line...), bf16(math.E/float64(length)))
		check.Equal(t, "Softmax of rows", run("Softmax", 1, rows, rows...), bf16(math.E/(127+math.E)))
		check.Equal(t, "TopK", run("TopK", 0, line, 1), two)
		check.Equal(t, "its index", gputest.Download[int64](t, d, place.Memory, 1)[0], int64(length-1))
		place = filled(t, d, tensor.I64, 0)
		check.OK(t, call{op: "ArgMax", axes: []int{0}}.launch(engine(t, d), []gpu.Operand{place}, []gpu.Operand{x}))
		check.Equal(t, "ArgMax", gputest.Download[int64](t, d, place.Memory, 1)[0], int64(length-1))
	})
}
