package opstest_test

import (
	"errors"
	"math"
	"slices"
	"unsafe"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/ops/opdef"
	"github.com/tenon/tenon/ops/opstest"
	"github.com/tenon/tenon/tensor"
)

// plant returns a config that checks one float32 kernel, in a registry of its own.
func plant[P any](op *dispatch.Op[P], k dispatch.Kernel[P]) opstest.Config {
	if k.Name = "planted"; k.Platform == "" {
		k.Platform = "cpu"
	}
	if k.Types == nil {
		k.Types = dispatch.Types{"T": tensor.SetOf(tensor.F32)}
	}
	r := dispatch.NewRegistry()
	dispatch.RegisterIn(r, op, k)
	return opstest.Config{Registry: r, Kernels: []string{k.Name}, Cases: 64}
}

// element returns the i'th float of a host operand, in row-major order.
func element(o *dispatch.Operand, i int) *float32 {
	data, at := dispatch.Span[float32](o)
	for axis, dim := range slices.Backward(o.Shape()) {
		at, i = at+i%dim*o.Strides()[axis], i/dim
	}
	return &data[at]
}

func mapWith(op *dispatch.Op[opdef.ElementwiseParams], f func(float32) float32, then func(x, y *dispatch.Operand)) opstest.Config {
	return plant(op, dispatch.Kernel[opdef.ElementwiseParams]{
		Strided: true, InPlace: []string{"input"},
		Run: func(c *dispatch.Call, _ *opdef.ElementwiseParams) error {
			x, y := c.Input(0), c.Output(0)
			for i := range y.Len() {
				*element(y, i) = f(*element(x, i))
			}
			if then != nil {
				then(x, y)
			}
			return nil
		},
	})
}

func neg(v float32) float32 { return -v }

func exp(v float32) float32 { return float32(math.Exp(float64(v))) }

// negThen is a right kernel that goes on to do something else.
func negThen(then func(x, y *dispatch.Operand)) opstest.Config { return mapWith(opdef.Neg, neg, then) }

// wrongIf is a kernel whose last element is wrong in some calls.
func wrongIf(when func(x, y *dispatch.Operand) bool) opstest.Config {
	return negThen(func(x, y *dispatch.Operand) {
		if when(x, y) {
			*element(y, y.Len()-1) = 12345
		}
	})
}

// hasStride looks at the axes whose stride means something.
func hasStride(o *dispatch.Operand, matches func(stride int) bool) bool {
	for axis, stride := range o.Strides() {
		if o.Shape()[axis] > 1 && matches(stride) {
			return true
		}
	}
	return false
}

func pastEnd(o *dispatch.Operand) *float32 { return (*float32)(unsafe.Add(o.Pointer(), 4*o.Len())) }

// expOffBy is wrong by some ulps wherever the result is a normal number.
func expOffBy(ulps func() uint32) opstest.Config {
	return mapWith(opdef.Exp, func(v float32) float32 {
		if math.Abs(float64(v)) < 80 {
			return math.Float32frombits(math.Float32bits(exp(v)) + ulps())
		}
		return exp(v)
	}, nil)
}

// byRow is a kernel for the calls that work along the last axis.
func byRow[P any](op *dispatch.Op[P], isLast func(p *P, last int) bool, row func(c *dispatch.Call, p *P, x []float32, n int)) opstest.Config {
	config := plant(op, dispatch.Kernel[P]{
		Accepts: func(c *dispatch.Call, p *P) error {
			if x := c.Input(0); x.Len() == 0 || x.Rank() == 0 || !isLast(p, x.Rank()-1) {
				return errors.New("not along the last axis")
			}
			return nil
		},
		Run: func(c *dispatch.Call, p *P) error {
			x := c.Input(0)
			for n, values := range slices.Collect(slices.Chunk(dispatch.Data[float32](x), x.Shape()[x.Rank()-1])) {
				row(c, p, values, n)
			}
			return nil
		},
	})
	config.Cases = 96
	return config
}

func sumWith(sum func([]float32) float32) opstest.Config {
	return byRow(opdef.Sum,
		func(p *opdef.ReduceParams, last int) bool { return slices.Index(p.Reduced[:], true) == last },
		func(c *dispatch.Call, _ *opdef.ReduceParams, x []float32, n int) {
			dispatch.Data[float32](c.Output(0))[n] = sum(x)
		})
}

func inOrder(x []float32) (sum float32) {
	for _, v := range x {
		sum += v
	}
	return sum
}

func pairwise(x []float32) float32 {
	if len(x) <= 256 {
		return inOrder(x)
	}
	return pairwise(x[:len(x)/2]) + pairwise(x[len(x)/2:])
}

func argMaxWith(replaces func(v, best float32) bool) opstest.Config {
	return byRow(opdef.ArgMax,
		func(p *opdef.ArgParams, last int) bool { return p.Axis == last },
		func(c *dispatch.Call, _ *opdef.ArgParams, x []float32, n int) {
			best := 0
			for i, v := range x {
				if !isNaN(x[best]) && (isNaN(v) || replaces(v, x[best])) {
					best = i
				}
			}
			dispatch.Data[int64](c.Output(0))[n] = int64(best)
		})
}

func isNaN(v float32) bool { return math.IsNaN(float64(v)) }

func softmaxWith(shift func([]float32) float32) opstest.Config {
	return byRow(opdef.Softmax,
		func(p *opdef.SoftmaxParams, last int) bool { return p.Axis == last },
		func(c *dispatch.Call, _ *opdef.SoftmaxParams, x []float32, n int) {
			y, by := dispatch.Data[float32](c.Output(0))[n*len(x):][:len(x)], shift(x)
			for i, v := range x {
				y[i] = exp(v - by)
			}
			total := pairwise(y)
			for i := range y {
				y[i] /= total
			}
		})
}

// layerNormWith takes the variance about a pivot, which cancels unless that is near the mean.
func layerNormWith(pivot func(mean float32) float32) opstest.Config {
	return plant(opdef.LayerNorm, dispatch.Kernel[opdef.NormParams]{Run: func(c *dispatch.Call, p *opdef.NormParams) error {
		x, scale, y := dispatch.Data[float32](c.Input(0)), dispatch.Data[float32](c.Input(1)), dispatch.Data[float32](c.Output(0))
		for n := len(scale); len(x) > 0; x, y = x[n:], y[n:] {
			divisor, epsilon := numeric.NormDivisor(float64(max(slices.Max(x[:n]), -slices.Min(x[:n]))), p.Epsilon)
			row := make([]float32, n)
			for i := range row {
				row[i] = x[i] / float32(divisor)
			}
			mean := pairwise(row) / float32(n)
			about := pivot(mean)
			for i, v := range row {
				y[i] = (v - about) * (v - about)
			}
			variance := max(pairwise(y[:n])/float32(n)-(mean-about)*(mean-about), 0)
			for i, v := range row {
				y[i] = (v - mean) / float32(math.Sqrt(float64(variance)+epsilon)) * scale[i]
				if c.NumInputs() > 2 && c.Input(2) != nil {
					y[i] += dispatch.Data[float32](c.Input(2))[i]
				}
			}
		}
		return nil
	}})
}
