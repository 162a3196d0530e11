package plan_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/internal/core/quant"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/internal/testkit/gputest"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

// randomWeight returns a matrix on the host whose rows have a length of about 1.
func randomWeight(dt tensor.DType, n, k int) *tensor.Tensor {
	if !tensor.BlockTypes.Has(dt) {
		return noise(device.Host(), dt, 1, []int{n, k})
	}
	format, random := quant.Of(dt), rand.NewChaCha8([32]byte{byte(n), byte(k)})
	data := make([]byte, format.Bytes(n*k))
	check.Must(random.Read(data))
	setScales := func(scale float64) {
		for block := range slices.Chunk(data, format.Size) {
			for _, at := range format.Scales {
				h := tensor.NewFloat16(scale)
				block[at], block[at+1] = byte(h), byte(h>>8)
			}
		}
	}
	setScales(1)
	row, squares := make([]float32, k), 0.0
	format.Dequantize(row, data)
	for _, w := range row {
		squares += float64(w * w)
	}
	setScales(1 / math.Sqrt(squares))
	return check.Must(tensor.FromBytes(dt, data, n, k))
}

// A decoderCase is a function of x and of constants, which get makes on the device that the function runs on.
type decoderCase struct {
	name  string
	body  func(s *tensor.Scope, x *tensor.Tensor, m *constants) tensors
	fused []string
}

type constants struct {
	s         *tensor.Scope
	on        *device.Device
	dt        tensor.DType
	precision string
}

func (m *constants) linear(x *tensor.Tensor, weight tensor.DType, n int, opts ...ops.Option) *tensor.Tensor {
	w := check.Must(randomWeight(weight, n, x.Dim(-1)).To(m.on))
	return m.s.Track(ops.Linear(x, w, noise(m.on, m.dt, n, []int{n}), append(opts, ops.Precision(m.precision))...))
}

func (m *constants) norm(x *tensor.Tensor) *tensor.Tensor {
	return m.s.Track(ops.RMSNorm(x, noise(m.on, m.dt, 2, []int{x.Dim(-1)}), 1e-5))
}

var decoderCases = []decoderCase{
	{"siblings", func(_ *tensor.Scope, x *tensor.Tensor, m *constants) tensors {
		x = m.norm(x)
		return tensors{m.linear(x, tensor.Q4_K, 300), m.linear(x, tensor.Q5_0, 17, ops.Activation("relu")), m.linear(x, tensor.Q6_K, 40)}
	}, []string{"RMSNorm, Linear, Linear, Linear"}},
	{"feed-forward", func(s *tensor.Scope, x *tensor.Tensor, m *constants) tensors {
		n := m.norm(x)
		hidden := s.Track(ops.Mul(m.linear(n, tensor.Q6_K, 96, ops.Activation("silu")), m.linear(n, tensor.Q6_K, 96)))
		return tensors{s.Track(ops.Add(x, m.linear(hidden, tensor.Q8_0, x.Dim(-1))))}
	}, []string{"RMSNorm, Linear, Linear, Mul", "Linear, Add"}},
	{"weights of the input's dtype", func(s *tensor.Scope, x *tensor.Tensor, m *constants) tensors {
		n := m.norm(x)
		return tensors{s.Track(ops.Mul(m.linear(n, m.dt, 50, ops.Activation("silu")), m.linear(n, m.dt, 50)))}
	}, []string{"RMSNorm, Linear, Linear, Mul"}},
	{"gate last", func(s *tensor.Scope, x *tensor.Tensor, m *constants) tensors {
		return tensors{s.Track(ops.Mul(m.linear(x, tensor.F8E4M3, 43), s.Track(ops.SiLU(m.linear(x, tensor.F8E4M3, 43)))))}
	}, []string{"Linear, Linear, SiLU, Mul"}},
	{"norm and gate are results", func(s *tensor.Scope, x *tensor.Tensor, m *constants) tensors {
		n := m.norm(x)
		gate := m.linear(n, tensor.Q4_0, 24)
		return tensors{n, gate, s.Track(ops.Mul(gate, m.linear(n, tensor.Q4_0, 24)))}
	}, []string{"Linear", "Linear, Mul"}},
	{"input changes between", func(s *tensor.Scope, x *tensor.Tensor, m *constants) tensors {
		y := s.Track(ops.Neg(x))
		n := m.norm(y)
		first := m.linear(y, tensor.Q5_K, 20)
		s.Track(ops.Abs(y, ops.Into(y)))
		return tensors{first, m.linear(y, tensor.Q5_K, 21), m.linear(n, tensor.Q5_K, 22)}
	}, []string{"Linear", "Linear", "Linear"}},
	{"squares overflow", func(s *tensor.Scope, x *tensor.Tensor, m *constants) tensors {
		huge := check.Must(ops.Cast(tensor.Scalar(map[bool]float64{false: 1e36, true: 1e3}[m.dt == tensor.F16]), m.dt))
		return tensors{m.linear(m.norm(s.Track(ops.Mul(x, huge))), tensor.Q8_0, 33)}
	}, []string{"RMSNorm, Linear"}},
}

func float64s(x *tensor.Tensor) []float64 {
	return check.Must(tensor.Values[float64](check.Must(ops.Cast(check.Must(x.To(device.Host())), tensor.F64))))
}

func fusedLists(description string) (lists []string) {
	for line := range strings.Lines(description) {
		if _, list, ok := strings.Cut(line, "fused from "); ok && !strings.Contains(line, "= Elementwise(") {
			lists = append(lists, strings.TrimSpace(list))
		}
	}
	return lists
}

func TestLinearsOfFewRowsAreFused(t *testing.T) {
	gputest.On(t, gpus, func(t *testing.T, d *device.Device) {
		for _, v := range []struct {
			dt         tensor.DType
			precision  string
			rows, size int
			tolerance  float64
		}{{tensor.F32, "exact", 2, 768, 5e-6}, {tensor.F16, "exact", 1, 2560, 4e-3}, {tensor.BF16, "int8", 1, 2304, 3e-2}} {
			for _, c := range decoderCases {
				t.Run(fmt.Sprint(c.name, "/", v.dt), func(t *testing.T) {
					body := func(s *tensor.Scope, a tensors) tensors {
						return c.body(s, a[0], &constants{s, a[0].Device(), v.dt, v.precision})
					}
					x := noise(d, v.dt, 0, []int{v.rows, v.size})
					p, want := newPlan(t, body, x), check.Must(scoped(body)(tensors{check.Must(x.To(device.Host()))}))
					tuned := v.rows == 1 && d.Info().Platform == "cuda" && slices.Contains(d.Info().Features, "sm_80") // elsewhere, one dtype has a kernel that is as good
					if (tuned || c.name != "weights of the input's dtype") && !slices.Equal(fusedLists(p.String()), c.fused) {
						t.Errorf("want %q fused in\n%v", c.fused, p)
					}
					for layout, x := range (tensors{x, relaid(x, false), relaid(x, true)}) {
						for i, got := range check.Must(p.Run(tensors{x})) {
							wanted := float64s(want[i])
							largest := max(slices.Max(wanted), -slices.Min(wanted))
							for j, value := range float64s(got) {
								if !(math.Abs(value-wanted[j]) <= v.tolerance*largest) {
									t.Fatalf("layout %d: element %d of result %d is %v, want %v from\n%v", layout, j, i, value, wanted[j], p)
								}
							}
						}
					}
				})
			}
		}
	})
}

// cacheUpdate takes q, k, v, two caches, positions and slots. It also returns the turned k, if that is wanted.
func cacheUpdate(frequencies *tensor.Tensor, wantsK bool, opts ...ops.Option) func(*tensor.Scope, tensors) tensors {
	return func(s *tensor.Scope, a tensors) tensors {
		q, k := s.Track(ops.RoPE(a[0], a[5], frequencies, opts...)), s.Track(ops.RoPE(a[1], a[5], frequencies, opts...))
		s.Track(ops.Scatter(a[3], a[6], k, 0, ops.Into(a[3])))
		s.Track(ops.Scatter(a[4], a[6], a[2], 0, ops.Into(a[4])))
		if wantsK {
			return tensors{q, k}
		}
		return tensors{q}
	}
}

func TestRoPEsAndCacheUpdatesAreOneStep(t *testing.T) {
	gputest.On(t, gpus, func(t *testing.T, d *device.Device) {
		var width int // of the values, which decides whether all is in whole vectors
		arguments := func(slots *tensor.Tensor, gaps bool) (args tensors) {
			for i, shape := range [][]int{{4, 13, 96}, {4, 3, 96}, {4, 3, width}, {9, 3, 96}, {9, 3, width}} {
				if args = append(args, noise(d, tensor.F16, i, shape)); gaps {
					args[i] = relaid(args[i], true)
				}
			}
			return append(args, vector[int64](d, 0, 1, 4097, 1<<33), slots)
		}
		for i, slots := range (tensors{vector[int32](d, 8, 2, -1, 0), tensor.Vector([]int64{3, 3, 3, 5}), vector[int32](d, 1, 2, 3, 4), vector[int32](d, 5, 6, 5, 7), vector[int64](d, 0, 1, 2, 0)}) {
			width = []int{24, 24, 10, 10, 10}[i]
			body := cacheUpdate(noise(d, tensor.F32, 0, []int{48 - []int{0, 8, 16, 11, 27}[i]}), i == 2, [][]ops.Option{nil, {ops.Interleaved()}}[i%2]...)
			p, eager := newPlan(t, body, arguments(slots, false)...), arguments(slots, false)
			if whole := slices.Equal(fusedLists(p.String()), []string{"RoPE, RoPE, Scatter, Scatter"}); whole != (i != 2) {
				t.Errorf("case %d has the steps\n%v", i, p)
			}
			want := append(check.Must(scoped(body)(eager)), eager...)
			for _, gaps := range []bool{false, true} {
				args := arguments(slots, gaps)
				for j, got := range append(check.Must(p.Run(args)), args...) {
					if !slices.Equal(float64s(got), float64s(want[j])) {
						t.Errorf("case %d, gaps %v: tensor %d differs from the eager one", i, gaps, j)
					}
				}
			}
			bad := arguments(check.Must(check.Must(ops.Cast(tensor.Vector([]int32{1, -10, 9, 2}), slots.DType())).To(slots.Device())), false)
			_, wanted := scoped(body)(bad)
			if _, err := p.Run(bad); err == nil || !strings.HasSuffix(wanted.Error(), ": "+err.Error()) {
				t.Errorf("case %d: a bad slot gives %v, want %v", i, err, wanted)
			}
		}
	})
}

func TestCacheUpdatesOfManyTokens(t *testing.T) {
	const tokens, rows = 150, 140
	gputest.On(t, gpus, func(t *testing.T, d *device.Device) {
		arguments := func() (args tensors) {
			for i, shape := range [][]int{{tokens, 27, 96}, {tokens, 3, 96}, {tokens, 3, 32}, {rows, 3, 96}, {rows, 3, 32}} {
				args = append(args, noise(d, tensor.F16, 2+i, shape))
			}
			places := make([]int32, tokens)
			for i := range places {
				places[i] = int32(i*3%rows - 5) // some count from the end, and the first are replaced by the last
			}
			return append(args, vector(d, places...), vector(d, places...))
		}
		for i, pairs := range []int{48, 48, 24, 40} {
			body := cacheUpdate(noise(d, tensor.F32, 0, []int{pairs}), false, [][]ops.Option{nil, {ops.Interleaved()}}[i%2]...)
			args, eager := arguments(), arguments()
			want := append(check.Must(scoped(body)(eager)), eager...)
			for j, got := range append(check.Must(newPlan(t, body, args...).Run(args)), args...) {
				if !slices.Equal(float64s(got), float64s(want[j])) {
					t.Errorf("case %d: tensor %d differs from the eager one", i, j)
				}
			}
		}
	})
}
