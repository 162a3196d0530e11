package tensor_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/tensor"
)

func TestBitcastReadsTheSameBytes(t *testing.T) {
	x := check.Iota[float32](4, 34)
	rows, columns := check.Must(check.Must(x.Step(0, 2)).Flip(0)), check.Must(x.Permute(1, 0))
	for _, c := range []struct {
		of    *tensor.Tensor
		dt    tensor.DType
		shape []int
	}{
		{columns, tensor.I32, []int{34, 4}}, {tensor.Scalar[uint8](0x38), tensor.F8E4M3, nil}, {tensor.Scalar(true), tensor.U8, nil},
		{rows, tensor.U8, []int{2, 136}}, {rows, tensor.C64, []int{2, 17}}, {rows, tensor.Q8_0, []int{2, 128}}, {rows, tensor.MXFP4, []int{2, 256}},
		{check.Must(x.Narrow(1, 2, 4)), tensor.F64, []int{4, 2}}, {check.Iota[float32](0, 2), tensor.F64, []int{0, 1}},
	} {
		name, cast := fmt.Sprint(c.of.DType(), c.of.Shape(), " as ", c.dt), check.Must(c.of.Bitcast(c.dt))
		check.Equal(t, name, fmt.Sprint(cast.DType(), cast.Shape()), fmt.Sprint(c.dt, c.shape))
		check.Equal(t, name+" has the bytes", slices.Equal(check.Must(cast.Bytes()), check.Must(c.of.Bytes())), true)
		if c.of.DType() != tensor.Bool {
			check.Equal(t, name+" and back", check.Must(cast.Bitcast(c.of.DType())).String(), c.of.String())
		}
	}
	check.Must(tensor.Data[uint32](check.Must(x.Bitcast(tensor.U32))))[1] = 0x40400000
	check.Equal(t, "a float that was written as bits", check.Must(tensor.Values[float32](x))[1], 3)
}

func TestBitcastRefuses(t *testing.T) {
	bytes := check.Iota[uint8](2, 9)
	words := check.Must(tensor.Data[uint8](check.Must(check.Iota[int64](2).Bitcast(tensor.U8))))
	for want, err := range map[string]error{
		"is not a dtype":   check.ErrOf(bytes.Bitcast(200)),
		"0 and 1":          check.ErrOf(bytes.Bitcast(tensor.Bool)),
		"a scalar":         check.ErrOf(tensor.Scalar[int32](1).Bitcast(tensor.U8)),
		"has 9 bytes":      check.ErrOf(bytes.Bitcast(tensor.F16)),
		"the 4 bytes":      check.ErrOf(check.Must(bytes.Narrow(1, 0, 8)).Bitcast(tensor.F32)),
		"the 2 bytes":      check.ErrOf(check.Must(check.Must(bytes.Select(0, 0)).Narrow(0, 1, 8)).Bitcast(tensor.F16)),
		"have gaps":        check.ErrOf(check.Must(check.Iota[int32](4).Flip()).Bitcast(tensor.U8)),
		"is not aligned":   check.ErrOf(tensor.Vector(words[1:9]).Bitcast(tensor.F64)),
		"a multiple of 18": check.ErrOf(bytes.Bitcast(tensor.Q4_0)),
	} {
		check.Fails(t, err, tensor.ErrArgument, want)
	}
}
