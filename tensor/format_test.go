package tensor_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/internal/testkit/fake"
	"github.com/tenon/tenon/tensor"
)

func TestStringIsNumPys(t *testing.T) {
	hundreds := make([]int64, 30)
	for i := range hundreds {
		hundreds[i] = 100 * int64(i)
	}
	for want, x := range map[string]*tensor.Tensor{
		"[[ 0.1 -2.5]\n [30.   nan]]":             check.Must(tensor.FromSlice([]float32{0.1, -2.5, 30, float32(math.NaN())}, 2, 2)),
		"[1.e-005 1.e+000    -inf 1.e+100]":       tensor.Vector([]float64{1e-5, 1, math.Inf(-1), 1e100}),
		"[  0.33333333 100.        ]":             tensor.Vector([]float64{1.0 / 3, 100}),
		"[0.1  3.14]":                             tensor.Vector([]tensor.Float16{tensor.NewFloat16(0.1), tensor.NewFloat16(3.14)}),
		"[ 1.  +2.j   -0.5-10.25j]":               tensor.Vector([]complex64{1 + 2i, -0.5 - 10.25i}),
		"[[[0 1]\n  [2 3]]\n\n [[4 5]\n  [6 7]]]": check.Iota[int8](2, 2, 2),
		"[ true false]":                           tensor.Vector([]bool{true, false}),
		"-3":                                      tensor.Scalar[int16](-3),
		"[8.192e+03 1.234e+00]":                   tensor.Vector([]tensor.Float16{tensor.NewFloat16(8192), tensor.NewFloat16(1.234)}),
		"[4.096e+03 1.016e+00]":                   tensor.Vector([]tensor.BFloat16{tensor.NewBFloat16(4096), tensor.NewBFloat16(1.016)}),
		"[9.9999997e-06 1.2345679e-01]":           tensor.Vector([]float32{1e-5, 0.12345679}),
		"[0.01563]":                               tensor.Vector([]tensor.Float16{tensor.NewFloat16(0x1p-6)}),
		"[0.0001]":                                tensor.Vector([]float32{1e-4}),
		"[1.e+06]":                                tensor.Vector([]float32{1e6}),
		"3.141592653589793":                       tensor.Scalar(math.Pi),
		"2.0":                                     tensor.Scalar[float32](2),
		"1e-05":                                   tensor.Scalar(1e-5),
		"(1-2.5j)":                                tensor.Scalar(1 - 2.5i),
		"[0.12345678 0.5        0.5        0.5        0.5        0.5\n 0.5       ]": tensor.Vector([]float64{0.12345678, .5, .5, .5, .5, .5, .5}),
		"[]": check.Iota[int8](0, 3),
		"[   0  100  200  300  400  500  600  700  800  900 1000 1100 1200 1300\n" +
			" 1400 1500 1600 1700 1800 1900 2000 2100 2200 2300 2400 2500 2600 2700\n 2800 2900]": tensor.Vector(hundreds),
	} {
		check.Equal(t, "the text", x.String(), want)
	}
}

func TestLargeTensorsAreAbbreviatedWithoutReadingThemAll(t *testing.T) {
	d, _ := fake.New(t, fake.Full)
	x := check.Must(check.Iota[int32](40, 50).To(d))
	check.Equal(t, "the text", x.String(), `[[   0    1    2 ...   47   48   49]
 [  50   51   52 ...   97   98   99]
 [ 100  101  102 ...  147  148  149]
 ...
 [1850 1851 1852 ... 1897 1898 1899]
 [1900 1901 1902 ... 1947 1948 1949]
 [1950 1951 1952 ... 1997 1998 1999]]`)
	check.Equal(t, "the bytes downloaded", d.Stats().Downloaded, 6*6*4)
}

func TestFormatVerbs(t *testing.T) {
	x := tensor.Vector([]float32{1, 10.256})
	check.Equal(t, "%+v", fmt.Sprintf("%+v", x), "float32[2] on cpu\n[ 1.    10.256]")
	check.Equal(t, "%.1f", fmt.Sprintf("%.1f", x), "[ 1.0 10.3]")
	x.Release()
	check.Equal(t, "a released tensor", fmt.Sprintf("%+v", x), "<released float32[2] on cpu>")
	check.Equal(t, "a spec", check.Must(tensor.Spec(device.Host(), tensor.U8, 3)).String(), "<spec uint8[3] on cpu>")
}
