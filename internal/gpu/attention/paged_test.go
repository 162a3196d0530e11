package attention

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/internal/testkit/gputest"
	"github.com/tenon/tenon/tensor"
)

// A pagedProblem is a [problem] for each of some sequences, which give its queries and keys.
type pagedProblem struct {
	problem
	cache         tensor.DType
	sequences     []sequence
	before, after int // queries in no sequence
	slots, spare  int // spare is the entries of the table that no sequence uses
}

type sequence struct{ queries, keys int }

type tables struct{ pages, starts, lengths []int }

// indexArray stores values at every other place, in either dtype.
func indexArray(t testing.TB, d *gputest.Device, long bool, values []int, shape ...int) gpu.Operand {
	wide, narrow := make([]int64, 2*len(values)+1), make([]int32, 2*len(values)+1)
	for i, value := range values {
		wide[1+2*i], narrow[1+2*i] = int64(value), int32(value)
	}
	strides := []int{2 * shape[len(shape)-1], 2}[2-len(shape):]
	if long {
		return gpu.Operand{Region: driver.Region{Memory: gputest.Upload(t, d, wide), Offset: 1, Strides: strides}, Shape: shape, DType: tensor.I64}
	}
	return gpu.Operand{Region: driver.Region{Memory: gputest.Upload(t, d, narrow), Offset: 1, Strides: strides}, Shape: shape, DType: tensor.I32}
}

// prepare shuffles the pages, and puts nonsense in unused entries and NaN in unused slots. spoil may then change the tables.
func (p pagedProblem) prepare(t testing.TB, d *gputest.Device, spoil func(*tables)) (*trial, tables, *PagedCall) {
	r := rand.New(rand.NewPCG(uint64(p.slots), uint64(p.depth)))
	x, most, count := tables{starts: []int{p.before}}, 0, 1
	for b, s := range p.sequences {
		x.starts, x.lengths = append(x.starts, x.starts[b]+s.queries), append(x.lengths, s.keys)
		most, count = max(most, numeric.CeilDiv(s.keys, p.slots)+p.spare), count+numeric.CeilDiv(s.keys, p.slots)
	}
	free, keyIn := r.Perm(count), map[[2]int]int{}
	for _, s := range p.sequences {
		used := numeric.CeilDiv(s.keys, p.slots)
		for key := range s.keys {
			keyIn[[2]int{free[key/p.slots], key % p.slots}] = key
		}
		x.pages, free = slices.Concat(x.pages, free[:used], slices.Repeat([]int{pick(r, -1, count, math.MaxInt32)}, most-used)), free[used:]
	}
	value := func(given func([4]int) float64, head, row, column int) float64 {
		if given == nil {
			return r.NormFloat64()
		}
		return given([4]int{0, head, row, column})
	}
	cache := func(l layout, given func([4]int) float64, columns int) *array {
		return newArray(t, d, p.cache, l, []int{count, p.slots, p.keyHeads, columns}, func(i [4]int) float64 {
			if key, used := keyIn[[2]int(i[:])]; used {
				return value(given, i[2], key, i[3])
			}
			return math.NaN()
		})
	}
	queries, heads := x.starts[len(p.sequences)]+p.after, p.keyHeads*p.gqaRatio
	a := &trial{
		out: newArray(t, d, p.dtype, p.layouts[0], []int{1, queries, heads, p.width}, func([4]int) float64 { return 777 }),
		q:   newArray(t, d, p.dtype, p.layouts[1], []int{1, queries, heads, p.depth}, func(i [4]int) float64 { return value(p.q, i[2], i[1], i[3]) }),
		k:   cache(p.layouts[2], p.k, p.depth), v: cache(p.layouts[3], p.v, p.width),
	}
	if spoil != nil {
		spoil(&x)
	}
	long := r.IntN(2) == 0 || slices.ContainsFunc(slices.Concat(x.pages, x.starts, x.lengths), func(n int) bool { return n != int(int32(n)) })
	c := &PagedCall{
		Out: a.out.Operand, Q: a.q.Operand, K: a.k.Operand, V: a.v.Operand, Scale: p.scale, Causal: p.causal, Fault: gputest.Upload(t, d, []int32{0}),
		Pages:  indexArray(t, d, long, x.pages, len(p.sequences), most),
		Starts: indexArray(t, d, long, x.starts, len(x.starts)), Lengths: indexArray(t, d, long, x.lengths, len(x.lengths)),
	}
	for _, o := range []*gpu.Operand{&c.Out, &c.Q} {
		o.Shape, o.Strides = o.Shape[1:], o.Strides[1:]
	}
	return a, x, c
}

// A pagedPlanner chooses the kernel, as [Engine.planPaged] does.
type pagedPlanner func(Engine, *pagedParams) (plan, error)

// A pagedRunner is like [Engine.AttendPaged].
type pagedRunner func(Engine, *PagedCall) error

func (choose pagedPlanner) run(e Engine, c *PagedCall) error {
	params := newPagedParams(c)
	plan, err := choose(e, &params)
	if err != nil {
		return err
	}
	return e.runPaged(c, &params, &plan)
}

// verify runs p, and compares each sequence with the definition of attention.
func (p pagedProblem) verify(t testing.TB, d *gputest.Device, run pagedRunner) {
	t.Helper()
	a, x, c := p.prepare(t, d, nil)
	fill(t, d, p, a.out, func() error { return run(engineOn(t, d), c) })
	if gputest.Download[int32](t, d, c.Fault, 1)[0] != 0 {
		t.Fatalf("%+v: good data was reported as bad", p)
	}
	start := 0
	for n, s := range slices.Concat([]sequence{{p.before, 0}}, p.sequences, []sequence{{p.after, 0}}) {
		rows := func(from *array) *array {
			return hostArray(from.DType, dense, []int{1, from.Shape[2], s.queries, from.Shape[3]}, func(i [4]int) float64 { return from.at(0, start+i[2], i[1], i[3]) })
		}
		keys := func(from *array) *array {
			return hostArray(from.DType, dense, []int{1, p.keyHeads, s.keys, from.Shape[3]}, func(i [4]int) float64 {
				return from.at(x.pages[(n-1)*c.Pages.Shape[1]+i[2]/p.slots], i[2]%p.slots, i[1], i[3])
			})
		}
		one := trial{p.problem, rows(a.out), rows(a.q), keys(a.k), keys(a.v), nil}
		one.batch, one.queries, one.keys = 1, s.queries, s.keys
		one.compare(t)
		start += s.queries
	}
}

// A pagedVariant is one kernel with a pair of dtypes, and the most that it is tried on.
type pagedVariant struct {
	name          string
	dtype, cache  tensor.DType
	queries, head int
	inChunks      bool // it takes no other views
	run           pagedRunner
}

func pagedVariants(e Engine) []pagedVariant {
	tiled := pagedPlanner(func(e Engine, c *pagedParams) (plan, error) { return e.planPagedTiled(c, &pagedTiled, tensor.F32) }).run
	stream := pagedPlanner(Engine.planPagedStream).run
	all := []pagedVariant{
		{"stream", tensor.F32, tensor.F16, 3, 130, false, stream},
		{"tiled", tensor.F32, tensor.BF16, 70, 130, false, tiled},
		{"tiled", tensor.F16, tensor.F32, 70, 130, false, tiled},
	}
	if e.specialises() {
		all = append(all,
			pagedVariant{"stream", tensor.F16, tensor.BF16, 3, 130, false, stream},
			pagedVariant{"stream", tensor.BF16, tensor.F32, 3, 130, false, stream})
	}
	if slices.Contains(e.Queue.DeviceInfo().Features, "fp64") && !testing.Short() {
		all = append(all, pagedVariant{"deep", tensor.F64, tensor.F16, 70, 40, false, Engine.AttendPaged})
	}
	if !e.TensorCores {
		return all
	}
	for _, dt := range gpu.HalfTypes.List() {
		add := func(name string, queries, head int, choose pagedPlanner) {
			all = append(all, pagedVariant{fmt.Sprint(name, "-", head), dt, dt, queries, head, true, choose.run})
		}
		for _, m := range pagedMMAs {
			add("mma", 70, m.head, func(e Engine, c *pagedParams) (plan, error) { return e.planPagedMMA(c, &m) })
		}
		for _, h := range hoppers {
			if e.Hopper {
				all = append(all, pagedVariant{h.name(), dt, dt, 140, h.head, true, h.runPaged})
			}
		}
		for _, s := range decoders {
			add("decode", 3, s.head, func(e Engine, c *pagedParams) (plan, error) {
				e.Hopper = false
				return e.planDecoder(c, &s)
			})
			if e.Hopper {
				add("clustered", 3, s.head, func(e Engine, c *pagedParams) (plan, error) { return e.planDecoder(c, &s) })
			}
		}
	}
	return all
}

func eachPagedKernel(t *testing.T, test func(t *testing.T, d *gputest.Device, v pagedVariant)) {
	gputest.Each(t, func(t *testing.T, d *gputest.Device) {
		for _, v := range pagedVariants(engineOn(t, d)) {
			t.Run(fmt.Sprint(v.name, "-", v.dtype, "-", v.cache), func(t *testing.T) { test(t, d, v) })
		}
	})
}

func (v pagedVariant) randomProblem(r *rand.Rand) pagedProblem {
	p := pagedProblem{
		problem: randomProblem(r, v.dtype, v.queries, v.head), cache: v.cache,
		before: pick(r, 0, 0, 2), after: pick(r, 1, 1, v.queries), slots: pick(r, 1, 7, 16, 16, 64, 200, 256), spare: pick(r, 0, 1, 40),
	}
	p.maskKind, p.gqaRatio = maskNone, pick(r, 1, 3, 4, 9)
	if v.inChunks {
		p.depth, p.width = max(p.depth&^7, 8), max(p.width&^7, 8)
		for i := range p.layouts {
			p.layouts[i] %= unaligned
		}
	}
	for range pick(r, 0, 1, 1, 1, 2, 5) {
		p.sequences = append(p.sequences, sequence{pick(r, 0, 1, 1, 1+r.IntN(v.queries), v.queries), pick(r, 0, 128, 1+r.IntN(40), 1+r.IntN(700), 1+r.IntN(700))})
	}
	return p
}

func TestRandomPagedProblems(t *testing.T) {
	eachPagedKernel(t, func(t *testing.T, d *gputest.Device, v pagedVariant) {
		r := rand.New(rand.NewPCG(uint64(v.dtype), uint64(v.head)))
		for range *rounds {
			v.randomProblem(r).verify(t, d, v.run)
		}
	})
}

func TestPagedEdges(t *testing.T) {
	eachPagedKernel(t, func(t *testing.T, d *gputest.Device, v pagedVariant) {
		for name, change := range edges {
			for _, spare := range []int{0, 100} {
				p := pagedProblem{
					problem: problem{dtype: v.dtype, keyHeads: 2, gqaRatio: 1, queries: 5, keys: 300, depth: 32, width: 32, scale: 0.25},
					cache:   v.cache, slots: 16, spare: spare,
				}
				change(&p.problem)
				p.sequences, p.width = []sequence{{p.queries, p.keys}}, p.width&^7
				if p.maskKind == maskNone && (p.depth > 0 || !v.inChunks) && (p.v == nil || v.dtype == v.cache) {
					t.Run(name, func(t *testing.T) { p.verify(t, d, v.run) })
				}
			}
		}
	})
}

func TestBadTablesAreReported(t *testing.T) {
	spoilers := map[string]func(x *tables, bad int){
		"a start":                    func(x *tables, bad int) { x.starts[1] = bad },
		"the last start":             func(x *tables, bad int) { x.starts[3] = bad },
		"starts that fall":           func(x *tables, _ int) { slices.Reverse(x.starts) },
		"a length":                   func(x *tables, bad int) { x.lengths[0] = bad },
		"a page":                     func(x *tables, bad int) { x.pages[1] = bad },
		"a page that no query reads": func(x *tables, bad int) { x.pages[len(x.pages)-1] = bad },
	}
	eachPagedKernel(t, func(t *testing.T, d *gputest.Device, v pagedVariant) {
		p := pagedProblem{
			problem: problem{dtype: v.dtype, keyHeads: 1, gqaRatio: 2, depth: 8, width: 8, scale: 1, causal: true},
			cache:   v.cache, sequences: []sequence{{3, 290}, {1, 5}, {0, 300}}, slots: 16,
		}
		for name, spoil := range spoilers {
			for _, bad := range []int{-1, 305, math.MaxInt32, math.MinInt, math.MaxInt/2 + 2} {
				a, _, c := p.prepare(t, d, func(x *tables) { spoil(x, bad) })
				check.OK(t, v.run(engineOn(t, d), c))
				gputest.Download[byte](t, d, c.Out.Memory, len(a.out.data))
				if gputest.Download[int32](t, d, c.Fault, 1)[0] == 0 {
					t.Errorf("%s, as %d: not reported", name, bad)
				}
			}
		}
	})
}

func TestPlannedPagedProblems(t *testing.T) {
	defer gpu.LowerPartialLimit(8000)()
	gputest.Each(t, func(t *testing.T, d *gputest.Device) {
		dt, cache, head := tensor.F32, tensor.F16, 8
		if engineOn(t, d).TensorCores {
			dt, head = cache, 64
		}
		for _, p := range []pagedProblem{
			{sequences: []sequence{{1, 9001}}, slots: 16},
			{sequences: []sequence{{1, 10}}, slots: 256, spare: 4000},
			{sequences: []sequence{{1, 70_000}, {0, 5}, {9, 70_001}}, slots: 100},
			{sequences: slices.Repeat([]sequence{{1, 600}, {1, 3}, {1, 150}}, 20), slots: 32},
			{sequences: []sequence{{1, 900}, {300, 300}, {1, 1}, {130, 1100}, {1, 40}}, slots: 16, spare: 5000, after: 100},
		} {
			p.problem, p.cache = problem{dtype: dt, keyHeads: 1, gqaRatio: 4, depth: head, width: head, scale: 0.2, causal: true}, cache
			p.verify(t, d, Engine.AttendPaged)
		}
	})
}
