package gpu_test

import (
	"bytes"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/gpu/elementwise"
	"github.com/tenon/tenon/internal/kernels/table"
	"github.com/tenon/tenon/internal/platform/opencl"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/internal/testkit/gputest"
	"github.com/tenon/tenon/ops"
	_ "github.com/tenon/tenon/ops/cuda"
	_ "github.com/tenon/tenon/ops/opencl"
	"github.com/tenon/tenon/tensor"
)

var everyDType = flag.Bool("every-dtype", false, "try elementwise ops and casts on every dtype, which takes many builds")

// mapDTypes returns few, by default: those whose modules the other tests build anyway.
func mapDTypes() tensor.TypeSet {
	if *everyDType {
		return tensor.AllTypes
	}
	return tensor.SetOf(tensor.I32, tensor.U32, tensor.F32)
}

// A mapCall runs a row of the table of elementwise ops.
type mapCall struct{ *table.Row }

func mapCallOf(name string) mapCall {
	for row := range table.Rows {
		if row.Name == name {
			return mapCall{row}
		}
	}
	panic("no row is named " + name)
}

func (c mapCall) String() string {
	if c.Attrs == nil {
		return c.Name
	}
	return fmt.Sprint(c.Op.Name, c.Attrs)
}

// on runs c with no fallback.
func (c mapCall) on(d *device.Device, inputs ...*tensor.Tensor) *tensor.Tensor {
	var s tensor.Scope
	defer s.Close()
	inputs = slices.Clone(inputs)
	for i, input := range inputs {
		inputs[i] = s.Track(input.To(d))
	}
	return check.Must(s.TrackAll(ops.Call(c.Op.Name, inputs, c.Attrs, ops.Strict()))[0].To(device.Host()))
}

// verify compares c on a device with the reference kernel.
func (c mapCall) verify(t *testing.T, d *device.Device, inputs ...*tensor.Tensor) {
	t.Helper()
	want := check.Must(ops.Call(c.Op.Name, inputs, c.Attrs, ops.Kernel("reference")))[0]
	got, dt := c.on(d, inputs...), want.DType()
	gotBytes, wantBytes := check.Must(got.Bytes()), check.Must(want.Bytes())
	differs := func(i int) bool {
		return !bytes.Equal(gotBytes[i*dt.Size():][:dt.Size()], wantBytes[i*dt.Size():][:dt.Size()])
	}
	if tensor.FloatTypes.Has(dt) && c.Name != "Where" {
		g, w := doubles(got), doubles(want)
		differs = func(i int) bool { return ulps(g[i], w[i], dt) > c.limit(dt) && (!c.EitherZero || g[i] != w[i]) }
	}
	for i := range want.Len() {
		if differs(i) {
			var given []any
			for _, input := range inputs {
				given = append(given, element(check.Must(input.BroadcastTo(want.Shape()...)), i))
			}
			t.Errorf("%v of %v %v gives %v, want %v", c, inputs[len(inputs)-1].DType(), given, element(got, i), element(want, i))
			break
		}
	}
}

// element returns the i'th element of x in a form that prints every bit.
func element(x *tensor.Tensor, i int) any {
	size := x.DType().Size()
	if tensor.FloatTypes.Has(x.DType()) {
		return doubles(x)[i]
	}
	data := slices.Clone(check.Must(x.Bytes())[i*size:][:size])
	slices.Reverse(data)
	return fmt.Sprintf("%#x", data)
}

func cast(x *tensor.Tensor, to tensor.DType) *tensor.Tensor {
	return check.Must(ops.Cast(x, to, ops.Kernel("reference")))
}

func doubles(x *tensor.Tensor) []float64 {
	return check.Must(tensor.Values[float64](cast(x, tensor.F64)))
}

// edgeValues returns the values of dt at which ops and casts change their behaviour, and then some random ones.
func edgeValues(dt tensor.DType, random int) *tensor.Tensor {
	var data []byte
	switch {
	case dt == tensor.Bool:
		return tensor.Vector([]bool{false, true, true, false})
	case tensor.ComplexTypes.Has(dt):
		nan := math.NaN()
		parts := tensor.Vector([]float64{0, 0, math.Copysign(0, -1), 0, 1, 2, 1, 3, 3, 2, nan, 2, 1, nan})
		data = check.Must(cast(parts, map[int]tensor.DType{8: tensor.F32, 16: tensor.F64}[dt.Size()]).Bytes())
	case tensor.IntTypes.Has(dt):
		values := []int64{0, 3, -3, 100}
		for _, bit := range []int{1, 7, 8, 15, 16, 24, 31, 32, 53, 62, 63} {
			// The last lies just past a tie of bfloat16, on which float32 and float64 would put it.
			for _, v := range []int64{1<<bit - 1, 1 << bit, 1<<bit + 1<<bit>>8 + 1, 1<<bit + 1<<bit>>24 + 1} {
				values = append(values, v, -v)
			}
		}
		data = check.Must(cast(tensor.Vector(values), dt).Bytes())
	default:
		values := []float64{math.NaN()}
		for _, v := range []float64{
			0, 5e-324, 0x1p-149, 0x1p-133, 0x1p-126, 0x1p-25 + 0x1p-70, 0x1p-24, 1e-4, 0.5, 1, 1 + 0x1p-11 + 0x1p-40, 1 + 0x1p-8 + 0x1p-40,
			1.5, 2, 2.5, 3, 6, 13, 30, 88.7, 90, 104, 127.9, 128, 256, 709.5, 745, 32768, 65504, 65519.9999, 65536,
			0x1p31, 0x1p32, 0x1p63, 0x1p64, math.MaxFloat32, math.MaxFloat64, math.Inf(1),
		} {
			values = append(values, v, -v)
		}
		data = check.Must(cast(tensor.Vector(values), dt).Bytes())
	}
	source := rand.New(rand.NewPCG(1, 2))
	for range random * dt.Size() {
		data = append(data, byte(source.Uint32()))
	}
	return check.Must(tensor.FromBytes(dt, data, len(data)/dt.Size()))
}

func TestElementwiseOpsMatchReference(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes many builds")
	}
	gputest.On(t, gputest.Platforms, func(t *testing.T, d *device.Device) {
		for _, dt := range mapDTypes().List() {
			t.Run(dt.String(), func(t *testing.T) {
				many, row := edgeValues(dt, 5000), edgeValues(dt, 20)
				column := check.Must(row.Reshape(-1, 1))
				flipped, condition := check.Must(row.Flip(0)), check.Must(edgeValues(tensor.Bool, 0).Reshape(-1, 1))
				for r := range table.Rows {
					inputs := []*tensor.Tensor{column, row, flipped}[:len(r.Op.Inputs)]
					switch {
					case !elementwise.Find(r.Name, r.Result).DTypes.Has(dt), r.Name == "Cast" && !mapDTypes().Has(r.Result):
						continue
					case len(inputs) == 1:
						inputs[0] = many
					case r.Name == "Where":
						inputs[0] = condition
					case r.Op.Guarded && tensor.IntTypes.Has(dt):
						inputs[1] = check.Must(ops.Where(cast(row, tensor.Bool), row, tensor.ScalarOf(dt, 7)))
						if r.Name == "Pow" {
							inputs[1] = check.Must(ops.ReLU(row))
						}
					}
					mapCall{r}.verify(t, d, inputs...)
				}
			})
		}
	})
}

func TestOneNaNAtEachPosition(t *testing.T) {
	gputest.On(t, gputest.Platforms, func(t *testing.T, d *device.Device) {
		for n := 1; n <= 70; n++ {
			x := check.Iota[float32](n, n)
			for i, data := 0, check.Must(tensor.Data[float32](x)); i < len(data); i++ {
				if data[i] = float32(i%7 - 3); i%(n+1) == 0 {
					data[i] = float32(math.NaN())
				}
			}
			x = check.Must(x.To(d))
			for name, op := range map[string]func(*tensor.Tensor, ...ops.Option) (*tensor.Tensor, error){
				"ReLU": ops.ReLU, "Exp": ops.Exp,
				"Maximum": func(x *tensor.Tensor, o ...ops.Option) (*tensor.Tensor, error) {
					return ops.Maximum(tensor.Scalar[float32](1), x, o...)
				},
			} {
				y := check.Must(tensor.ZerosOn(d, tensor.F32, n, n))
				for i := range n {
					check.Must(op(check.Must(x.Select(0, i)), ops.Into(check.Must(y.Select(0, i))), ops.Strict()))
				}
				for i, v := range check.Must(tensor.Values[float32](y)) {
					if math.IsNaN(float64(v)) != (i%(n+1) == 0) {
						t.Fatalf("%s of %d elements with NaN at %d has %v at %d", name, n, i/n, v, i%n)
					}
				}
			}
		}
	})
}

func TestZeroDivisor(t *testing.T) {
	gputest.On(t, gputest.Platforms, func(t *testing.T, d *device.Device) {
		for _, dt := range (mapDTypes() & tensor.IntTypes).List() {
			for _, op := range []func(a, b *tensor.Tensor, opts ...ops.Option) (*tensor.Tensor, error){ops.Div, ops.Mod} {
				values := slices.Repeat([]int32{1}, 40)
				values[0], values[39] = 0, 0
				all := check.Must(cast(tensor.Vector(values), dt).To(d))
				for _, start := range []int{0, 2} {
					b := check.Must(all.Narrow(0, start, 38))
					check.Fails(t, check.ErrOf(op(b, b, ops.Strict())), tensor.ErrArgument, "divided by zero")
				}
				// Zeros just outside the view share its packs, and are no fault.
				between := check.Must(all.Narrow(0, 1, 38))
				into := check.Must(check.Must(ops.Copy(all)).Narrow(0, 1, 38))
				check.OK(t, check.ErrOf(op(between, between, ops.Into(into), ops.Strict())))
				check.Fails(t, check.ErrOf(op(between, tensor.ScalarOf(dt, 0))), tensor.ErrArgument, "divided by zero")
			}
		}
	})
}

func TestHostScalarsInAnyPosition(t *testing.T) {
	gputest.On(t, gputest.Platforms, func(t *testing.T, d *device.Device) {
		x, two := check.Must(check.Iota[float32](5).To(d)), tensor.Scalar[float32](2)
		check.Values[float32](t, check.Must(ops.Sub(x, two, ops.Strict())), -2, -1, 0, 1, 2)
		check.Values[float32](t, check.Must(ops.Sub(two, x, ops.Strict())), 2, 1, 0, -1, -2)
		check.Values[float32](t, check.Must(ops.Add(two, two, ops.On(d.Stream()), ops.Strict())), 4)
		check.Values[float32](t, check.Must(ops.Where(tensor.Scalar(false), x, two, ops.Strict())), 2, 2, 2, 2, 2)
	})
}

func TestLargeTransposedSum(t *testing.T) {
	gputest.On(t, gputest.Platforms, func(t *testing.T, d *device.Device) {
		const n = 1100
		x := check.Must(check.Iota[int32](n, n).To(d))
		for i, v := range check.Must(tensor.Values[int32](check.Must(ops.Add(x, check.Must(x.Permute(1, 0)), ops.Strict())))) {
			if want := i + i%n*n + i/n; int(v) != want {
				t.Fatalf("element %d is %d, want %d", i, v, want)
			}
		}
	})
}

func TestComplexArithmeticFallsBack(t *testing.T) {
	gputest.On(t, gputest.Platforms, func(t *testing.T, d *device.Device) {
		z := check.Must(tensor.Vector([]complex64{1 + 2i}).To(d))
		check.Fails(t, check.ErrOf(ops.Add(z, z, ops.Strict())), dispatch.ErrStrict)
		check.Values[complex64](t, check.Must(ops.Add(z, z)), 2+4i)
	})
}

func TestFloat64FallsBackWithoutFP64(t *testing.T) {
	gputest.Need(t, "opencl")
	limited := opencl.Platform{Limits: opencl.Limits{Without: []string{"fp64"}}}
	d := check.Must(device.Adopt("opencl", check.Must(limited.Open(0))))
	defer d.Close()
	x, single := check.Must(tensor.Vector([]float64{1.5}).To(d)), check.Must(tensor.Vector([]float32{1.5}).To(d))
	check.Fails(t, check.ErrOf(ops.Add(x, x, ops.Strict())), dispatch.ErrStrict, "fp64")
	check.Fails(t, check.ErrOf(ops.Cast(x, tensor.I8, ops.Strict())), dispatch.ErrStrict, "fp64")
	check.Fails(t, check.ErrOf(ops.Cast(single, tensor.F64, ops.Strict())), dispatch.ErrStrict, "fp64")
	check.Values(t, check.Must(ops.Add(x, x)), 3.0)
	check.Values[float32](t, check.Must(ops.Add(single, single, ops.Strict())), 3)
}

func TestSmallCallAllocatesNothing(t *testing.T) {
	check.SkipUnderRace(t)
	gputest.On(t, gputest.Platforms, func(t *testing.T, d *device.Device) {
		x, two := check.Must(check.Iota[float32](16).To(d)), tensor.Scalar[float32](2)
		for _, b := range []*tensor.Tensor{x, two} {
			check.Equal(t, "the number of allocations", testing.AllocsPerRun(200, func() { check.Must(ops.Add(x, b, ops.Into(x))) }), 0)
		}
	})
}
