package bench

import (
	"bytes"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/ops/plan"
	"github.com/tenon/tenon/tensor"
)

// A formula is a function of float32 vectors. Every op has a destination, so its eager calls allocate nothing.
// plan_peers.py has the same ones.
type formula struct {
	name                     string
	length, vectors, scalars int // of its arguments; the scalars are on the host
	scratch                  int // vectors
	compute                  func(e *firstError, args, scratch []*tensor.Tensor)
}

var formulas = []formula{
	{"Adam/200", 200, 4, 2, 2, adam},
	{"Adam/20M", 20_000_000, 4, 2, 2, adam},
	{"BlackScholes/100k", 100_000, 5, 0, 4, blackScholes},
	{"BlackScholes/20M", 20_000_000, 5, 0, 4, blackScholes},
}

type firstError struct{ error }

func (e *firstError) of(t *tensor.Tensor, err error) *tensor.Tensor {
	if e.error == nil {
		e.error = err
	}
	return t
}

func number(v float32) *tensor.Tensor { return tensor.Scalar(v) }

var (
	beta1, oneLessBeta1, beta2, oneLessBeta2, epsilon = number(0.9), number(0.1), number(0.999), number(0.001), number(1e-8)
	volatility, drift, discount, half, rootHalf, one  = number(0.3), number(0.02 + 0.3*0.3/2), number(-0.02), number(0.5), number(math.Sqrt2 / 2), number(1)
)

// adam takes a step in place, in 13 ops. Its scalars hold the bias corrections of this step.
func adam(e *firstError, args, scratch []*tensor.Tensor) {
	p, g, m, v, stepSize, rootCorrection := args[0], args[1], args[2], args[3], args[4], args[5]
	a, b := ops.Into(scratch[0]), ops.Into(scratch[1])
	e.of(ops.Add(e.of(ops.Mul(m, beta1, a)), e.of(ops.Mul(g, oneLessBeta1, b)), ops.Into(m)))
	e.of(ops.Add(e.of(ops.Mul(v, beta2, a)), e.of(ops.Mul(e.of(ops.Mul(g, g, b)), oneLessBeta2, b)), ops.Into(v)))
	denominator := e.of(ops.Add(e.of(ops.Div(e.of(ops.Sqrt(v, a)), rootCorrection, a)), epsilon, a))
	e.of(ops.Sub(p, e.of(ops.Div(e.of(ops.Mul(m, stepSize, b)), denominator, b)), ops.Into(p)))
}

// blackScholes prices a call and a put, in 24 ops.
func blackScholes(e *firstError, args, scratch []*tensor.Tensor) {
	spot, strike, years, call, put := args[0], args[1], args[2], args[3], args[4]
	a, b, c, d := ops.Into(scratch[0]), ops.Into(scratch[1]), ops.Into(scratch[2]), ops.Into(scratch[3])
	normal := func(x *tensor.Tensor, into ops.Option) *tensor.Tensor {
		return e.of(ops.Mul(e.of(ops.Add(e.of(ops.Erf(e.of(ops.Mul(x, rootHalf, into)), into)), one, into)), half, into))
	}
	spread := e.of(ops.Mul(e.of(ops.Sqrt(years, a)), volatility, a))
	d1 := e.of(ops.Div(e.of(ops.Add(e.of(ops.Log(e.of(ops.Div(spot, strike, b)), b)), e.of(ops.Mul(years, drift, c)), b)), spread, b))
	d2 := e.of(ops.Sub(d1, spread, a))
	present := e.of(ops.Mul(e.of(ops.Exp(e.of(ops.Mul(years, discount, d)), d)), strike, d))
	e.of(ops.Sub(e.of(ops.Mul(normal(d1, b), spot, b)), e.of(ops.Mul(normal(d2, a), present, a)), ops.Into(call)))
	e.of(ops.Add(e.of(ops.Sub(call, spot, a)), present, ops.Into(put)))
}

// operands returns the same arguments each time, and then the scratch.
func (f *formula) operands(s *tensor.Scope, d *device.Device) (args, scratch []*tensor.Tensor) {
	r, values := rand.New(rand.NewPCG(1, 2)), make([]float32, f.length)
	for range f.vectors {
		for i := range values {
			values[i] = 0.5 + r.Float32()
		}
		args = append(args, s.Track(ops.Copy(tensor.Vector(values), ops.Into(s.Track(tensor.ZerosOn(d, tensor.F32, f.length))))))
	}
	for range f.scalars {
		args = append(args, number(0.5))
	}
	for range f.scratch {
		scratch = append(scratch, s.Track(tensor.ZerosOn(d, tensor.F32, f.length)))
	}
	return args, scratch
}

// record is f as a plan's function.
func (f *formula) record(args []*tensor.Tensor) ([]*tensor.Tensor, error) {
	var e firstError
	scratch := make([]*tensor.Tensor, f.scratch)
	for i := range scratch {
		scratch[i] = e.of(plan.Zeros(args[0], tensor.F32, f.length))
	}
	f.compute(&e, args, scratch)
	return nil, e.error
}

// BenchmarkPlans times each formula as eager calls and as a plan, once it has seen that they give the same bits.
func BenchmarkPlans(b *testing.B) {
	eachDevice(b, func(b *testing.B, d *device.Device) {
		for _, f := range formulas {
			b.Run(f.name, func(b *testing.B) { benchmarkFormula(b, &f, d) })
		}
	})
}

func benchmarkFormula(b *testing.B, f *formula, d *device.Device) {
	var s tensor.Scope
	defer s.Close()
	args, scratch := f.operands(&s, d)
	var planned []*tensor.Tensor
	for _, arg := range args {
		planned = append(planned, s.Track(ops.Copy(arg)))
	}
	check(b, s.Err())
	p, err := plan.New(f.record, args...)
	check(b, err)
	defer func() { check(b, p.Close()) }()
	var e firstError
	eager := func() error {
		f.compute(&e, args, scratch)
		return e.error
	}
	run := func() error {
		_, err := p.Run(planned)
		return err
	}
	check(b, eager())
	check(b, run())
	for i := range args {
		want, err := args[i].Bytes()
		check(b, err)
		if got, err := planned[i].Bytes(); err != nil || !bytes.Equal(got, want) {
			b.Fatalf("argument %d differs from that of the eager calls (error: %v) after %v", i, err, p)
		}
	}
	b.Run("eager", func(b *testing.B) { measure(b, d, eager) })
	b.Run("plan", func(b *testing.B) { measure(b, d, run) })
}
