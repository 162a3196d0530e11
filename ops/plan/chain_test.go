package plan_test

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/internal/kernels/table"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/internal/testkit/gputest"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/ops/plan"
	"github.com/tenon/tenon/tensor"
)

func hasSteps(t *testing.T, p *plan.Plan, want int) {
	t.Helper()
	if !strings.HasPrefix(p.String(), fmt.Sprint(want, " step")) {
		t.Errorf("want %d steps, got %v", want, p)
	}
}

// matchesEager runs body and a plan of it on copies of args, and compares the results and the arguments.
func matchesEager(t *testing.T, body func(*tensor.Scope, tensors) tensors, args ...*tensor.Tensor) *plan.Plan {
	t.Helper()
	var s tensor.Scope
	defer s.Close()
	var got, want tensors
	for _, arg := range args {
		got, want = append(got, s.Track(ops.Copy(arg))), append(want, s.Track(ops.Copy(arg)))
	}
	p := newPlan(t, body, args...)
	got, want = append(got, s.TrackAll(p.Run(got))...), append(want, body(&s, want)...)
	check.OK(t, s.Err())
	for i := range want {
		if !bytes.Equal(bitsOf(got[i]), bitsOf(want[i])) {
			t.Fatalf("tensor %d is\n%v\nwant\n%v\nfrom %v", i, got[i], want[i], p)
		}
	}
	return p
}

// partOf returns the dtype of a complex number's parts, and any other as it is.
func partOf(dt tensor.DType) tensor.DType {
	if part, ok := map[tensor.DType]tensor.DType{tensor.C64: tensor.F32, tensor.C128: tensor.F64}[dt]; ok {
		return part
	}
	return dt
}

// bitsOf makes a GPU's NaNs alike, since its compiler chooses their payloads.
func bitsOf(x *tensor.Tensor) []byte {
	data, part := slices.Clone(check.Must(x.Bytes())), partOf(x.DType())
	for i := 0; i < len(data) && x.Device() != device.Host() && tensor.FloatTypes.Has(part); i += part.Size() {
		if at := unsafe.Pointer(&data[i]); math.IsNaN(check.Float(part, at)) {
			check.SetFloat(part, at, math.NaN())
		}
	}
	return data
}

func TestFusionRoundsEachStep(t *testing.T) {
	gputest.On(t, native, func(t *testing.T, d *device.Device) {
		many := func(dt tensor.DType, v float64) *tensor.Tensor { // enough for whole vectors and a partial one
			return check.Must(check.Must(ops.Fill(tensor.ScalarOf(dt, v), []int{203})).To(d))
		}
		args := tensors{many(tensor.F32, 4097), many(tensor.F32, 16785408), many(tensor.F16, 2048), many(tensor.F16, 1), many(tensor.F32, 257)}
		p := newPlan(t, func(s *tensor.Scope, x tensors) tensors {
			return tensors{
				s.Track(ops.Sub(s.Track(ops.Mul(x[0], x[0])), x[1])),
				s.Track(ops.Cast(s.Track(ops.Sub(s.Track(ops.Add(x[2], x[3])), x[2])), tensor.F32)),
				s.Track(ops.Cast(s.Track(ops.Cast(x[4], tensor.BF16)), tensor.F32)),
			}
		}, args...)
		check.Contains(t, p.String(), "fused from Mul, Sub", "fused from Add, Sub, Cast", "fused from Cast, Cast")
		for i, result := range check.Must(p.Run(args)) {
			check.Values(t, result, slices.Repeat([]float32{0, 0, 256}[i:i+1], 203)...)
		}
	})
}

// specialValues returns any bits, small numbers and, for floats, the special values.
func specialValues(r *rand.Rand, d *device.Device, dt tensor.DType, shape ...int) *tensor.Tensor {
	part := partOf(dt)
	data := check.Must(check.Must(tensor.Zeros(dt, shape...)).Bytes())
	special := []float64{0, math.Copysign(0, -1), 1, -1, 0.5, math.Inf(1), math.Inf(-1), math.NaN(), 6e-8, 1e-40, 5e-324, 65504, 3e38}
	for element := range slices.Chunk(data, part.Size()) {
		switch kind := r.IntN(4); {
		case dt == tensor.Bool:
			element[0] = byte(kind % 2)
		case kind == 0:
			for i := range element {
				element[i] = byte(r.Uint32())
			}
		case !tensor.FloatTypes.Has(part):
			element[0] = byte(r.IntN(5))
		case kind == 1:
			check.SetFloat(part, unsafe.Pointer(&element[0]), special[r.IntN(len(special))])
		default:
			check.SetFloat(part, unsafe.Pointer(&element[0]), 3*r.NormFloat64())
		}
	}
	return check.Must(check.Must(tensor.FromBytes(dt, data, shape...)).To(d))
}

// randomChain returns a function of a matrix, its transpose's shape, a row, a column and a scalar, whose ops all fuse.
func randomChain(seed uint64, dtypes tensor.TypeSet) func(*tensor.Scope, tensors) tensors {
	rows := slices.Collect(table.Rows)
	return func(s *tensor.Scope, args tensors) tensors {
		r := rand.New(rand.NewPCG(seed, 4))
		small := args[2:]
		whole := tensors{args[0], s.Track(s.Track(args[1].Permute(1, 0)).Flip(r.IntN(2)))}
		pick := func(from tensors, dt tensor.DType) *tensor.Tensor {
			for _, i := range r.Perm(len(from)) {
				if from[i].DType() == dt {
					return from[i]
				}
			}
			return nil
		}
		for steps := 2 + r.IntN(12); steps > 0 && s.Err() == nil; {
			row, last := rows[r.IntN(len(rows))], whole[len(whole)-1]
			dt := last.DType()
			if !row.Types.Has(dt) || row.Result != 0 && !dtypes.Has(row.Result) ||
				row.Name == "Cast" && r.IntN(4) > 0 {
				continue
			}
			inputs := tensors{last}
			for len(inputs) < len(row.Op.Inputs) {
				inputs = slices.Insert(inputs, r.IntN(2), pick(slices.Concat(whole, small), dt))
			}
			if row.Op.Guarded && tensor.IntTypes.Has(dt) {
				inputs = tensors{last, tensor.ScalarOf(dt, float64(1+r.IntN(9)))}
			}
			if row.Name == "Where" {
				inputs[0] = s.Track(ops.Equal(last, inputs[0]))
				inputs[1+r.IntN(2)] = last
			}
			var into ops.Option
			if row.Result == 0 && r.IntN(4) == 0 {
				into = ops.Into(pick(whole, dt))
			}
			whole, steps = append(whole, s.TrackAll(ops.Call(row.Op.Name, inputs, row.Attrs, into))...), steps-1
		}
		return tensors{s.Track(ops.Copy(whole[len(whole)-1])), whole[2+r.IntN(len(whole)-2)]}
	}
}

func TestRandomChainsGiveTheEagerBits(t *testing.T) {
	gputest.On(t, native, func(t *testing.T, d *device.Device) {
		dtypes, count := tensor.AllTypes, 4**programs
		if d != device.Host() {
			count = *programs / 10
		}
		fused := 0
		for seed := range uint64(count) {
			r, list := rand.New(rand.NewPCG(seed, 5)), dtypes.List()
			dt, m, n := list[seed%uint64(len(list))], 1+r.IntN(40), 1+r.IntN(150)
			var args tensors
			for _, shape := range [][]int{{m, n}, {n, m}, {n}, {m, 1}} {
				args = append(args, specialValues(r, d, dt, shape...))
			}
			args = append(args, specialValues(r, []*device.Device{d, device.Host()}[r.IntN(2)], dt))
			p := matchesEager(t, randomChain(seed, dtypes), args...)
			fused += min(strings.Count(p.String(), "fused from"), 1)
			check.OK(t, p.Close())
			release(args)
		}
		if fused < count*2/3 { // a chain can lose its steps as dead, and a GPU may lack a dtype
			t.Errorf("%d of %d chains were fused", fused, count)
		}
	})
}

func TestWhatFuses(t *testing.T) {
	type body = func(s *tensor.Scope, x tensors) tensors
	three := tensor.Scalar[float32](3)
	for _, c := range []struct {
		name  string
		steps int
		body  body
	}{
		{"coefficients, wherever they are computed, are one step", 2, func(s *tensor.Scope, x tensors) tensors {
			s.Track(ops.Add(x[2], three, ops.Into(x[2])))
			a := s.Track(ops.Div(x[0], s.Track(ops.Exp(x[2]))))
			b := s.Track(ops.Div(x[1], s.Track(ops.Sqrt(x[2]))))
			return tensors{s.Track(ops.Sub(a, b, ops.Into(x[0])))}
		}},
		{"across another op", 2, func(s *tensor.Scope, x tensors) tensors {
			a := s.Track(ops.Exp(x[0]))
			return tensors{s.Track(ops.Mul(a, s.Track(ops.Max(x[1]))))}
		}},
		{"across a reshape", 1, func(s *tensor.Scope, x tensors) tensors {
			return tensors{s.Track(ops.Add(s.Track(s.Track(ops.Neg(s.Track(x[0].Reshape(-1)))).Reshape(6, 6)), s.Track(x[1].Select(0, 2))))}
		}},
		{"readers of one array", 1, func(s *tensor.Scope, x tensors) tensors {
			return tensors{s.Track(ops.Neg(x[0])), s.Track(ops.Abs(x[0]))}
		}},
		{"an exchange through scratch", 1, func(s *tensor.Scope, x tensors) tensors {
			scratch := s.Track(plan.Zeros(x[0], tensor.F32, 6, 6))
			s.Track(ops.Add(scratch, x[0], ops.Into(scratch)))
			s.Track(ops.Copy(x[1], ops.Into(x[0])))
			s.Track(ops.Copy(scratch, ops.Into(x[1])))
			return x[:1]
		}},
		{"the inverse and near-zero functions, and a Clip with one bound", 1, func(s *tensor.Scope, x tensors) tensors {
			a := s.Track(ops.Remainder(s.Track(ops.Atan2(s.Track(ops.FloorDiv(x[1], x[2])), x[0])), x[2]))
			for _, f := range []func(*tensor.Tensor, ...ops.Option) (*tensor.Tensor, error){ops.Asin, ops.Acos, ops.Tan, ops.Log1p, ops.Atan, ops.Expm1} {
				a = s.Track(f(a))
			}
			return tensors{s.Track(ops.Clip(a, nil, three))}
		}},
		{"bit operations, and integer powers and divisions by constants", 1, func(s *tensor.Scope, x tensors) tensors {
			a := s.Track(ops.Not(s.Track(ops.Cast(x[1], tensor.I32))))
			for i, f := range []func(a, b *tensor.Tensor, opts ...ops.Option) (*tensor.Tensor, error){
				ops.Or, ops.Pow, ops.ShiftLeft, ops.FloorDiv, ops.ShiftRight, ops.Xor, ops.Remainder, ops.And,
			} {
				a = s.Track(f(a, tensor.Scalar(int32(2+i))))
			}
			return tensors{a}
		}},
		{"not a read of a transposed result", 2, func(s *tensor.Scope, x tensors) tensors {
			a := s.Track(ops.Neg(x[0]))
			return tensors{s.Track(ops.Add(a, s.Track(a.Permute(1, 0))))}
		}},
		{"not a write under a broadcast read", 2, func(s *tensor.Scope, x tensors) tensors {
			s.Track(ops.Neg(s.Track(ops.Add(x[0], s.Track(x[1].Select(0, 0)))), ops.Into(x[1])))
			return nil
		}},
		{"not past a write to an input", 3, func(s *tensor.Scope, x tensors) tensors {
			a := s.Track(ops.Neg(x[0]))
			s.Track(ops.Transpose(x[1], ops.Into(x[0])))
			return tensors{s.Track(ops.Add(a, x[0]))}
		}},
		{"not an integer division by a variable", 3, func(s *tensor.Scope, x tensors) tensors {
			a := s.Track(ops.Cast(s.Track(ops.Add(x[0], three)), tensor.I32))
			return tensors{s.Track(ops.Neg(s.Track(ops.Div(a, a))))}
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			gputest.On(t, native, func(t *testing.T, d *device.Device) {
				x := check.Must(check.Iota[float32](6, 6).To(d))
				hasSteps(t, matchesEager(t, c.body, x, check.Must(ops.Mul(x, three)), check.Must(three.To(d))), c.steps)
			})
		})
	}
}

func TestALongChainIsCut(t *testing.T) {
	const links = 25_000
	p := matchesEager(t, func(s *tensor.Scope, x tensors) tensors {
		sum := s.Track(x[0].Select(0, 0))
		for i := range links {
			row := s.Track(x[0].Select(0, i))
			sum = s.Track(ops.Add(sum, s.Track(ops.Neg(row, ops.Into(row)))))
		}
		return tensors{sum}
	}, check.Iota[int32](links, 3))
	if steps := strings.Count(p.String(), "\n"); steps > links/20 {
		t.Errorf("%d ops take %d steps", 2*links, steps)
	}
}

func TestAChainKeepsFewTemporariesAlive(t *testing.T) {
	const terms, length = 64, 1 << 16
	p := matchesEager(t, func(s *tensor.Scope, x tensors) tensors {
		sum := x[0]
		for range terms {
			sum = s.Track(ops.Add(sum, s.Track(ops.Transpose(x[0]))))
		}
		return tensors{sum}
	}, check.Iota[float32](256, length/256))
	text := p.String()
	var bytes int
	check.Must(fmt.Sscan(text[strings.LastIndex(text, ",")+1:], &bytes))
	if bytes > 12*4*length {
		t.Errorf("the workspace holds %d of the terms", bytes/(4*length))
	}
}
