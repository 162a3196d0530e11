package attention

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/testkit/gputest"
	"github.com/tenon/tenon/tensor"
)

var rounds = flag.Int("rounds", 16, "the number of random problems for each kernel")

// A variant is one kernel, with the most that it is tried on.
type variant struct {
	name          string
	kernels       *gpu.KernelSet
	queries, head int
	plan          planner
}

func variants(e Engine) (all []variant) {
	for _, s := range streams {
		if !e.specialises() && s.rows == 1 {
			continue
		}
		all = append(all, variant{fmt.Sprint("stream-", s.rows), s.kernels, 5, 130, func(e Engine, c *Call) (plan, error) { return e.planStream(c, &s) }})
	}
	for _, s := range tileds {
		if !e.specialises() && s.columnsEach != generalTiled.columnsEach {
			continue
		}
		all = append(all, variant{fmt.Sprint("tiled-", s.columnsEach), s.kernels, 140, 130, func(e Engine, c *Call) (plan, error) { return e.planTiled(c, &s) }})
	}
	for _, s := range mmas {
		if e.TensorCores && s.sharedBytes() <= e.Queue.DeviceInfo().SharedMemory {
			all = append(all, variant{s.name(), s.kernels, 270, s.head, func(e Engine, c *Call) (plan, error) { return e.planMMA(c, &s) }})
		}
	}
	return all
}

func eachKernel(t *testing.T, test func(t *testing.T, d *gputest.Device, v variant, dt tensor.DType)) {
	gputest.Each(t, func(t *testing.T, d *gputest.Device) {
		for _, v := range variants(engineOn(t, d)) {
			for _, dt := range tensor.FloatTypes.List() {
				lacking := dt == tensor.F64 && !slices.Contains(d.DeviceInfo().Features, "fp64")
				if v.kernels[dt] != nil && !lacking && (dt == tensor.F32 || !testing.Short()) {
					t.Run(v.name+"-"+dt.String(), func(t *testing.T) { test(t, d, v, dt) })
				}
			}
		}
	})
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func randomProblem(r *rand.Rand, dt tensor.DType, queries, head int) problem {
	size := func() int { return pick(r, head, head, max(head&^7, 1), max(head&^7-8, 1), 1+r.IntN(head)) }
	p := problem{
		dtype: dt, batch: pick(r, 1, 2), keyHeads: pick(r, 1, 2), gqaRatio: pick(r, 1, 1, 3),
		queries: 1 + r.IntN(queries), keys: pick(r, 1+r.IntN(70), 64, 128, 129+r.IntN(200), 129+r.IntN(200)), depth: size(), width: size(),
		causal: r.IntN(2) == 0, maskKind: pick(r, maskNone, maskNone, maskBool, maskAdded), splits: pick(r, 1, 1, 2, 5),
	}
	p.scale = pick(r, 1.0, 1, 1, 2, -1, 0) / math.Sqrt(float64(p.depth))
	for axis, dim := range [...]int{p.batch, p.keyHeads * p.gqaRatio, p.queries, p.keys} {
		p.maskShape[axis] = pick(r, 1, dim, dim)
	}
	for i := range p.layouts {
		p.layouts[i] = pick(r, dense, permuted, layout(r.IntN(int(layouts))))
	}
	return p
}

func TestRandomProblems(t *testing.T) {
	eachKernel(t, func(t *testing.T, d *gputest.Device, v variant, dt tensor.DType) {
		r := rand.New(rand.NewPCG(uint64(dt), uint64(v.head)))
		for range *rounds {
			randomProblem(r, dt, v.queries, v.head).verify(t, d, v.plan)
		}
	})
}

var lowest = map[tensor.DType]float64{tensor.F16: -65504, tensor.BF16: -0x1.fep127, tensor.F32: -math.MaxFloat32, tensor.F64: -math.MaxFloat64}

// only returns an operand that is x at one key, and 1 at the others.
func only(key int, x float64) func([4]int) float64 {
	return func(index [4]int) float64 {
		if index[2] == key {
			return x
		}
		return 1
	}
}

// randomBut returns an operand that is x at one key, and irregular at the others.
func randomBut(key int, x float64) func([4]int) float64 {
	return func(index [4]int) float64 {
		if index[2] == key {
			return x
		}
		return math.Sin(float64(7*index[1] + 3*index[2] + index[3]))
	}
}

var edges = map[string]func(p *problem){
	"no keys":                func(p *problem) { p.keys, p.maskKind, p.maskShape[3] = 0, maskBool, 0 },
	"no depth":               func(p *problem) { p.depth = 0 },
	"more queries than keys": func(p *problem) { p.queries, p.keys, p.causal = 150, 9, true },
	"a NaN key":              func(p *problem) { p.k, p.causal = only(p.keys-2, math.NaN()), true },
	"an infinite key":        func(p *problem) { p.q, p.k = only(0, -1), only(70, math.Inf(1)) },
	"a hidden NaN key": func(p *problem) {
		p.k, p.maskKind, p.mask = only(3, math.NaN()), maskBool, func(index [4]int) float64 { return float64(1 - index[3]%2) }
	},
	"a NaN key and value under -Inf": func(p *problem) {
		p.k, p.v, p.maskKind = only(131, math.NaN()), randomBut(131, math.NaN()), maskAdded
		p.mask = func(index [4]int) float64 { return []float64{0.5, math.Inf(-1)}[index[3]%2] }
	},
	"a NaN value that some queries see": func(p *problem) {
		p.queries, p.gqaRatio, p.width, p.v, p.causal = 21, 2, 27, randomBut(p.keys-2, math.NaN()), true
	},
	"a NaN query with no key": func(p *problem) {
		p.q, p.maskKind, p.mask = only(2, math.NaN()), maskAdded, func([4]int) float64 { return math.Inf(-1) }
	},
	"huge scores": func(p *problem) { p.q, p.k, p.scale = only(0, 4096), only(100, 8192), 1000.1 },
	"rising scores": func(p *problem) {
		p.q, p.k, p.scale = only(0, -1), func(index [4]int) float64 { return float64(index[2]) }, 1.0/256
	},
	"the largest values": func(p *problem) {
		p.v = func(index [4]int) float64 {
			return lowest[p.dtype] * []float64{0.99, -0.5 - 0.4*math.Sin(float64(index[2])), 0, 0x1p-10}[index[3]%4]
		}
	},
	"the lowest finite mask": func(p *problem) {
		p.scale, p.maskKind, p.mask = 0, maskAdded, func([4]int) float64 { return lowest[p.dtype] }
	},
}

func TestEdges(t *testing.T) {
	eachKernel(t, func(t *testing.T, d *gputest.Device, v variant, dt tensor.DType) {
		for name, change := range edges {
			t.Run(name, func(t *testing.T) {
				for _, splits := range []int{1, 3} {
					p := problem{
						dtype: dt, batch: 1, keyHeads: 2, gqaRatio: 1, queries: 5, keys: 200, depth: 32, width: 32,
						scale: 0.25, maskShape: [4]int{1, 1, 1, 200}, splits: splits,
					}
					change(&p)
					p.verify(t, d, v.plan)
				}
			})
		}
	})
}

func TestPlannedProblems(t *testing.T) {
	gputest.Each(t, func(t *testing.T, d *gputest.Device) {
		types := []tensor.DType{tensor.F32, tensor.BF16}
		if testing.Short() || d.DeviceInfo().Kind == driver.CPU {
			types = types[:1]
		}
		for _, dt := range types {
			for _, p := range []problem{
				{batch: 1, keyHeads: 1, gqaRatio: 1, queries: 1, keys: 9001, depth: 64, width: 64},
				{batch: 1, keyHeads: 2, gqaRatio: 4, queries: 3, keys: 2100, depth: 128, width: 128, causal: true},
				{batch: 1, keyHeads: 1, gqaRatio: 2, queries: 1, keys: 70, depth: 1100, width: 300},
				{batch: 1, keyHeads: 2, gqaRatio: 1, queries: 1030, keys: 1100, depth: 80, width: 80, causal: true},
				{batch: 23, keyHeads: 12, gqaRatio: 1, queries: 100, keys: 100, depth: 24, width: 24, causal: true},
			} {
				p.dtype, p.scale = dt, 1/math.Sqrt(float64(p.depth))
				p.verify(t, d, Engine.plan)
			}
		}
	})
}

func TestLongCachesGoInPieces(t *testing.T) {
	defer gpu.LowerPartialLimit(8000)()
	gputest.Each(t, func(t *testing.T, d *gputest.Device) {
		problems := []problem{
			{dtype: tensor.F32, batch: 2, keyHeads: 2, gqaRatio: 2, queries: 3, keys: 2500, depth: 8, width: 200, causal: true},
			{dtype: tensor.F32, batch: 1, keyHeads: 2, gqaRatio: 2, queries: 37, keys: 16400, depth: 4, width: 2, causal: true},
		}
		if engineOn(t, d).TensorCores {
			problems = append(problems, problem{dtype: tensor.BF16, batch: 1, keyHeads: 1, gqaRatio: 2, queries: 37, keys: 65600, depth: 8, width: 8, causal: true})
		}
		for _, p := range problems {
			p.scale, p.maskKind, p.maskShape = 0.25, maskBool, [4]int{p.batch, p.keyHeads * p.gqaRatio, p.queries, 1}
			p.verify(t, d, Engine.plan)
		}
	})
}

func TestSmallGroups(t *testing.T) {
	gputest.Each(t, func(t *testing.T, d *gputest.Device) {
		for _, size := range []int{1, 16} {
			small, r := d.WithGroupSize(t, size), rand.New(rand.NewPCG(1, uint64(size)))
			for range *rounds {
				randomProblem(r, tensor.F32, pick(r, 1, 40), pick(r, 4, 30)).verify(t, small, Engine.plan)
			}
		}
	})
}
