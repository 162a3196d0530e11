package tensor_test

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/internal/core/view"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/internal/testkit/fake"
	"github.com/tenon/tenon/internal/testkit/gputest"
	"github.com/tenon/tenon/tensor"
)

func TestPackedDTypes(t *testing.T) {
	var described []string
	for _, dt := range tensor.PackedTypes.List() {
		check.Equal(t, "the parsed dtype", check.Must(tensor.ParseDType(dt.String())), dt)
		described = append(described, fmt.Sprint(dt, ":", dt.Size(), "/", dt.BlockLen()))
	}
	check.Equal(t, "the dtypes", fmt.Sprint(described), "[float8_e4m3fn:1/1 float8_e5m2:1/1 q4_0:18/32 q4_1:20/32 q5_0:22/32 q5_1:24/32 "+
		"q8_0:34/32 iq4_nl:18/32 mxfp4:17/32 q2_k:84/256 q3_k:110/256 q4_k:144/256 q5_k:176/256 q6_k:210/256]")
	check.Equal(t, "the members of AllTypes", len(tensor.AllTypes.List()), 15)
	check.Equal(t, "float32's block", tensor.F32.BlockLen(), 1)
	for dt, want := range map[tensor.DType]tensor.DType{tensor.Q4_0: tensor.U16, tensor.MXFP4: tensor.U8} {
		words := (*view.Handle)(check.Must(tensor.Zeros(dt, 32))).View().Words()
		check.Equal(t, "the dtype that blocks are moved as", tensor.DType(words.DType), want)
	}
}

// numberedBlocks returns a [2, 3, 4 blocks] tensor in which each byte of block i is i.
func numberedBlocks(dt tensor.DType) *tensor.Tensor {
	return check.Must(tensor.FromBytes(dt, blocksOf(dt, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23), 2, 3, 4*dt.BlockLen()))
}

func blocksOf(dt tensor.DType, numbers ...byte) (data []byte) {
	for _, n := range numbers {
		data = append(data, bytes.Repeat([]byte{n}, dt.Size())...)
	}
	return data
}

func TestViewsOfBlocks(t *testing.T) {
	test := func(t *testing.T, d *device.Device) {
		for _, dt := range []tensor.DType{tensor.Q8_0, tensor.MXFP4, tensor.Q4_K} {
			n, x := dt.BlockLen(), check.Must(numberedBlocks(dt).To(d))
			second := check.Must(x.Select(0, 1))
			middle := check.Must(second.Narrow(-1, n, 2*n))
			for i, c := range []struct {
				view   *tensor.Tensor
				shape  []int
				blocks []byte
			}{
				{middle, []int{3, 2 * n}, []byte{13, 14, 17, 18, 21, 22}},
				{check.Must(middle.Flip(0)), []int{3, 2 * n}, []byte{21, 22, 17, 18, 13, 14}},
				{check.Must(middle.Step(0, 2)), []int{2, 2 * n}, []byte{13, 14, 21, 22}},
				{check.Must(check.Must(middle.Reshape(3, -1, n)).Permute(1, 0, 2)), []int{2, 3, n}, []byte{13, 17, 21, 14, 18, 22}},
				{check.Must(check.Must(middle.Select(0, 0)).BroadcastTo(2, 2*n)), []int{2, 2 * n}, []byte{13, 14, 13, 14}},
				{check.Must(second.Reshape(2, -1)), []int{2, 6 * n}, []byte{12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23}},
				{check.Must(x.Narrow(2, n, 0)), []int{2, 3, 0}, nil},
			} {
				check.Shape(t, c.view, c.shape...)
				for _, v := range []*tensor.Tensor{c.view, check.Must(c.view.To(device.Host()))} {
					if got := check.Must(v.Bytes()); !bytes.Equal(got, blocksOf(dt, c.blocks...)) {
						t.Errorf("view %d of %v has the bytes %v, want the blocks %v", i, dt, slices.Compact(got), c.blocks)
					}
				}
			}
			storage := check.Must(middle.Storage(d.Stream()))
			check.Equal(t, "the offset and strides", fmt.Sprint(storage.Offset, storage.Strides, middle.Len(), middle.Dense(), second.Dense()), fmt.Sprint(13, []int{4, 1}, 6*n, false, true))
			zeros := check.Must(check.Must(tensor.ZerosOn(d, dt, 3, n)).Bytes())
			check.Equal(t, "the zeros", string(zeros), string(blocksOf(dt, 0, 0, 0)))
		}
	}
	test(t, device.Host())
	gputest.On(t, []string{fake.Full, fake.Bare}, test)
}

func TestNothingSplitsABlock(t *testing.T) {
	x := numberedBlocks(tensor.Q4_0)
	for _, err := range []error{
		check.ErrOf(x.Narrow(-1, 16, 32)), check.ErrOf(x.Narrow(2, 0, 48)), check.ErrOf(x.Select(-1, 0)), check.ErrOf(x.Step(-1, 32)),
		check.ErrOf(x.Flip()), check.ErrOf(x.Permute(0, 2, 1)), check.ErrOf(x.Reshape(-1, 48)), check.ErrOf(x.Reshape(48, -1)),
		check.ErrOf(x.Reshape(6, 128, 1)), check.ErrOf(tensor.Zeros(tensor.Q4_0)), check.ErrOf(tensor.Spec(device.Host(), tensor.Q6_K, 2, 128)),
		check.ErrOf(tensor.FromBytes(tensor.Q4_0, make([]byte, 54), 2, 48)),
	} {
		check.Fails(t, err, tensor.ErrArgument, "would split")
	}
	column := check.Must(x.Narrow(-1, 0, 32))
	check.Fails(t, check.ErrOf(column.Reshape(-1)), tensor.ErrArgument, "ops.Copy")
	check.Fails(t, check.ErrOf(tensor.FromBytes(tensor.Q4_0, make([]byte, 32), 32)), tensor.ErrArgument, "want 18")
	check.Fails(t, check.ErrOf(tensor.Values[uint8](x)), tensor.ErrArgument, "ops.Cast", "Bytes")
	check.Fails(t, check.ErrOf(tensor.Data[float32](x)), tensor.ErrArgument, "q4_0")
	check.Equal(t, "a scalar", tensor.ScalarOf(tensor.Q8_0, 1), nil)

	// What limits a shape is its bytes, and for most formats its elements.
	most := math.MaxInt / 256 * 256
	check.Shape(t, check.Must(tensor.Spec(device.Host(), tensor.Q6_K, most)), most)
	check.Fails(t, check.ErrOf(tensor.Spec(device.Host(), tensor.Q8_0, most)), tensor.ErrArgument, "too large")
}

func TestPrintingPacked(t *testing.T) {
	check.Equal(t, "float8", check.Must(tensor.FromBytes(tensor.F8E4M3, []byte{0x38, 0xaa, 0x7f}, 3)).String(), "[ 1.     -0.3125     nan]")
	check.Equal(t, "a float8 scalar", check.Must(tensor.FromBytes(tensor.F8E5M2, []byte{0x3e})).String(), "1.5")
	for _, shape := range [][]int{{32}, {2, 64}, {40, 32}, {20, 64}, {3200}, {8, 2, 96}} {
		var data []byte
		values := make([]float32, check.Must(tensor.Spec(device.Host(), tensor.Q8_0, shape...)).Len())
		for i := range values {
			if i%32 == 0 {
				data = append(data, 0, 0x38) // a scale of 0.5
			}
			data, values[i] = append(data, byte(i%101)), float32(i%101)/2
		}
		got, want := check.Must(tensor.FromBytes(tensor.Q8_0, data, shape...)), check.Must(tensor.FromSlice(values, shape...))
		check.Equal(t, "q8_0", fmt.Sprintf("%v %.1f", got, got), fmt.Sprintf("%v %.1f", want, want))
	}
}
