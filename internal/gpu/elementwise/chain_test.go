package elementwise

import (
	"bytes"
	"flag"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/internal/testkit/gputest"
	"github.com/tenon/tenon/tensor"
)

var everyChain = flag.Bool("every-chain", false, "on a CPU device too, chain every formula and try many views, which takes many builds")

func thorough(d *gputest.Device) bool {
	return *everyChain || d.DeviceInfo().Kind != driver.CPU && !testing.Short()
}

// A draft is a chain with the dtypes of its values, and no operands yet.
type draft struct {
	Chain
	dtypes []tensor.DType
	names  []string // of the steps
}

func newDraft(inputs ...tensor.DType) *draft { return &draft{dtypes: inputs} }

func (c *draft) add(name string, args ...int) int {
	dt := c.dtypes[args[len(args)-1]]
	result := dt
	if r := ops[name].routines[dt]; allFormulas[r.serials[r.number]].output.name == "bool" {
		result = tensor.Bool
	}
	return c.addStep(name, Step{ops[name], dt, args}, result)
}

func (c *draft) cast(value int, to tensor.DType) int {
	return c.addStep("Cast", Step{castTo[to], c.dtypes[value], []int{value}}, to)
}

func (c *draft) addStep(name string, s Step, result tensor.DType) int {
	c.Steps, c.dtypes, c.names = append(c.Steps, s), append(c.dtypes, result), append(c.names, fmt.Sprint(name, s.Args))
	return len(c.dtypes) - 1
}

func (c *draft) keep(values ...int) *draft {
	c.Outputs = append(c.Outputs, values...)
	return c
}

// operandDTypes returns those of the inputs and then of the outputs.
func (c *draft) operandDTypes() []tensor.DType {
	dtypes := slices.Clone(c.dtypes[:len(c.dtypes)-len(c.Steps)])
	for _, value := range c.Outputs {
		dtypes = append(dtypes, c.dtypes[value])
	}
	return dtypes
}

// over returns the chain on some views, with no memory.
func (c *draft) over(shape []int, arrays []array) *Chain {
	chain := c.Chain
	for k, dt := range c.operandDTypes() {
		a := arrays[k]
		o := ChainOperand{Operand: gpu.Operand{Region: driver.Region{Offset: a.offset, Strides: a.strides}, Shape: shape[:len(a.strides)], DType: dt}}
		if a.byValue {
			o.Value = make([]byte, dt.Size())
		}
		chain.Operands = append(chain.Operands, o)
	}
	return &chain
}

func (c *draft) overDense(shape ...int) *Chain {
	return c.over(shape, slices.Repeat([]array{dense(shape, 0)}, len(c.operandDTypes())))
}

// rowDrafts returns chains that between them have every formula for dt. Each op is there alone,
// and for floats also between a multiply and an add, with which a compiler might contract it.
func rowDrafts(dt tensor.DType) (drafts []*draft) {
	const a, b, c, condition = 0, 1, 2, 3
	current := func() *draft {
		if len(drafts) == 0 || len(drafts[len(drafts)-1].Outputs) >= 40 {
			drafts = append(drafts, newDraft(dt, dt, dt, tensor.Bool))
		}
		return drafts[len(drafts)-1]
	}
	for _, name := range slices.Sorted(maps.Keys(ops)) {
		if !ops[name].DTypes.Has(dt) {
			continue
		}
		d, args := current(), []int{a, b, c}[:ops[name].routines[dt].family.inputs]
		if name == "Where" {
			d.keep(d.add(name, condition, b, c))
		} else if value := d.add(name, args...); floats.Has(d.keep(value).dtypes[value]) {
			d.keep(d.add("Add", d.add(name, append([]int{d.add("Mul", a, c)}, args[1:]...)...), b))
		}
	}
	for to, op := range castTo {
		if op != nil && op.DTypes.Has(dt) {
			d := current()
			there := d.cast(a, tensor.DType(to))
			d.keep(there, d.cast(there, dt))
		}
	}
	return drafts
}

// mixedDraft has operands of four widths, in which every bit matters. The first output can take the first input's place.
func mixedDraft(widest tensor.DType) *draft {
	c := newDraft(tensor.U16, tensor.U8, widest, tensor.Bool)
	difference := c.add("Sub", 0, c.cast(1, tensor.U16))
	return c.keep(difference, c.add("Where", 3, c.add("Mul", c.cast(difference, widest), 2), 2), c.cast(difference, tensor.U8))
}

var edges = []float64{
	math.NaN(), math.Inf(1), 0, 5e-324, 0x1p-149, 0x1p-126, 0x1p-24, 1e-4, 0.5, 1, 1 + 0x1p-11 + 0x1p-40, 1 + 0x1p-8 + 0x1p-40, 2.5, 3, 13, 38,
	88.7, 104, 128, 257, 745, 2048, 4097, 32768, 65520, 16785408, 0x1p31, 0x1p63, math.MaxFloat32, math.MaxFloat64,
}

// testValues returns the elements of input k. Inputs 0 and 1 start with every pair of edges.
// Random bits and small random numbers follow in turns.
func testValues(dt tensor.DType, count, k int) []byte {
	data, random, n := randomBytes(count*dt.Size(), k), rand.New(rand.NewPCG(1, uint64(k))), 2*len(edges)
	for i := range count {
		x, element := 3*random.NormFloat64(), data[i*dt.Size():][:dt.Size()]
		if edge := (i/n*k + i) % n; i < n*n && count > n*n {
			x = edges[edge/2] * float64(1-edge%2*2)
		} else if i%2 == 0 {
			continue
		}
		switch dt {
		case tensor.F64:
			put(element, x)
		case tensor.F32:
			put(element, float32(x))
		case tensor.F16:
			put(element, numeric.F16From32(float32(x)))
		case tensor.BF16:
			put(element, numeric.BF16From32(float32(x)))
		default:
			put(element, int64(x))
		}
	}
	return data
}

// isNaN lets NaNs differ in their sign and payload, which no platform defines.
func isNaN(element []byte, dt tensor.DType) bool {
	var bits uint64
	for i, b := range element {
		bits |= uint64(b) << (8 * i)
	}
	infinity := map[tensor.DType]uint64{tensor.F16: 0x7c00, tensor.BF16: 0x7f80, tensor.F32: 0x7f800000, tensor.F64: 0x7ff << 52}
	return floats.Has(dt) && bits&^(1<<(8*len(element)-1)) > infinity[dt]
}

// verify compares all the memory of the outputs with what a map for each step gives. An input that
// isOutput is the first output. Unless it is nil, prepared is what to run, in place of a chain for these arrays.
func (c *draft) verify(t *testing.T, d *gputest.Device, shape []int, arrays []array, prepared *PreparedChain) {
	t.Helper()
	dtypes := c.operandDTypes()
	inputs := len(dtypes) - len(c.Outputs)
	arrays, data, memory := slices.Clone(arrays), make([][]byte, len(dtypes)), make([]driver.Memory, len(dtypes))
	for k, dt := range slices.Backward(dtypes) {
		if arrays[k].isOutput {
			arrays[k], data[k], memory[k] = arrays[inputs], data[inputs], memory[inputs]
		} else {
			data[k] = testValues(dt, arrays[k].size(shape), k)
			memory[k] = gputest.Upload(t, d, data[k])
		}
	}
	chain, whole := c.over(shape, arrays), dense(shape, 0)
	var values []gpu.Operand
	for k := range chain.Operands {
		chain.Operands[k].Memory = memory[k]
		if copy(chain.Operands[k].Value, data[k]); k < inputs {
			values = append(values, chain.Operands[k].Operand)
		}
	}
	for i, s := range c.Steps {
		result := gputest.Upload(t, d, make([]byte, whole.size(shape)*c.dtypes[inputs+i].Size()))
		values = append(values, gpu.Operand{Region: driver.Region{Memory: result, Strides: whole.strides}, Shape: shape})
		var m Map
		m.Output(values[inputs+i])
		for _, value := range s.Args {
			m.Input(values[value])
		}
		check.OK(t, m.Run(d.Queue, s.Op, s.DType, d.Arena(t)))
	}

	if prepared == nil {
		prepared = check.Must(chain.Prepare(d.Queue))
	}
	prepared.Operands = chain.Operands
	check.OK(t, prepared.Run(d.Queue, d.Arena(t)))
	if l := prepared.launches[0]; 8*l.pointers+len(l.params) > ChainArgumentBytes(l.pointers, 4*(len(dtypes)-l.pointers), len(shape)) {
		t.Errorf("a launch of shape %v has more arguments than were allowed for", shape)
	}
	for i, value := range c.Outputs {
		k, width := inputs+i, c.dtypes[value].Size()
		want, eager := data[k], gputest.Download[byte](t, d, values[value].Memory, whole.size(shape)*width)
		for position := range len(eager) / width {
			copy(arrays[k].at(want, width, shape, position), eager[position*width:])
		}
		got := gputest.Download[byte](t, d, memory[k], len(want))
		for at := 0; at < len(want); at += width {
			if g, w := got[at:][:width], want[at:][:width]; !bytes.Equal(g, w) && (!isNaN(g, dtypes[k]) || !isNaN(w, dtypes[k])) {
				t.Errorf("%s, of shape %v over %+v: element %d has the bytes %x, want %x", c.describe(value), shape, arrays[:inputs+1], at/width, g, w)
				break
			}
		}
	}
}

func (c *draft) verifyDense(t *testing.T, d *gputest.Device, shape ...int) {
	t.Helper()
	c.verify(t, d, shape, slices.Repeat([]array{dense(shape, 0)}, len(c.operandDTypes())), nil)
}

func (c *draft) describe(value int) string {
	inputs := len(c.dtypes) - len(c.Steps)
	if value < inputs {
		return fmt.Sprint(c.dtypes[value], "#", value)
	}
	var args []string
	for _, arg := range c.Steps[value-inputs].Args {
		args = append(args, c.describe(arg))
	}
	return fmt.Sprintf("%v %s(%s)", c.dtypes[value], c.names[value-inputs], strings.Join(args, ", "))
}

// withBodies gives even small chains a body, of the greatest depth, for the rest of a test.
func withBodies(t testing.TB) {
	usual := tuning
	t.Cleanup(func() { tuning = usual })
	tuning.bodyWaves, tuning.waves = 0, 0
}

func TestChainsGiveTheBitsOfMaps(t *testing.T) {
	withBodies(t)
	gputest.Each(t, func(t *testing.T, d *gputest.Device) {
		sample := newDraft(tensor.F32, tensor.F32, tensor.F32)
		difference := sample.add("Sub", sample.add("Mul", 0, 1), 2)
		count := 1<<18 + 3 // on a CPU, enough for an optimised build of the chain, but not of the maps
		if testing.Short() {
			count = 4099
		}
		sample.keep(difference, sample.add("Add", sample.add("GELU", difference), 1)).verifyDense(t, d, count)
		if !thorough(d) {
			return
		}
		for _, dt := range tensor.AllTypes.List() {
			for _, c := range rowDrafts(dt) {
				needsFP64 := slices.ContainsFunc(c.Steps, func(s Step) bool { return s.Op.FP64DTypes.Has(s.DType) })
				if !needsFP64 || slices.Contains(d.DeviceInfo().Features, "fp64") {
					c.verifyDense(t, d, 20011)
				}
			}
		}
	})
}

// randomArrays returns views for the operands of a mixedDraft. Most outputs are dense, or no pack would be long.
func randomArrays(random *rand.Rand) (shape []int, arrays []array) {
	for len(shape) == 0 {
		shape = randomShape(random)
	}
	shape[len(shape)-1] *= []int{1, 3, 16}[random.IntN(3)]
	for k := range 7 {
		own, usual := randomView(random, shape, k < 4), dense(shape, 0)
		choices := []array{own, usual, usual, usual, usual, usual}
		if k < 4 {
			choices = []array{own, own, own, usual, value}
		}
		if k == 0 {
			choices = append(choices, inPlace, inPlace)
		}
		arrays = append(arrays, choices[random.IntN(len(choices))])
	}
	return shape, arrays
}

func TestChainViews(t *testing.T) {
	gputest.Each(t, func(t *testing.T, d *gputest.Device) {
		withBodies(t)
		c, shape := mixedDraft(tensor.U32), []int{75, 136}
		whole, row, column := dense(shape, 0), strided(shape, 0, 0, 1), strided(shape, 0, 1, 0)
		arrays := []array{inPlace, row, column, value, whole, whole, strided(shape, 4, 140, 1)}
		c.verify(t, d, shape, arrays, nil)
		if testing.Short() {
			return
		}

		// The operands of a prepared chain move to where its vectors are not aligned.
		arrays[0] = whole
		prepared := check.Must(c.over(shape, arrays).Prepare(d.Queue))
		arrays[0], arrays[1] = dense(shape, 1), strided(shape, 3, 0, 1)
		c.verify(t, d, shape, arrays, prepared)

		if thorough(d) {
			random := rand.New(rand.NewPCG(3, 4))
			for i := range 24 {
				shape, arrays := randomArrays(random)
				tuning.largeMap = i % 3 << 20
				mixedDraft([]tensor.DType{tensor.U8, tensor.U16, tensor.U32, tensor.U64}[i%4]).verify(t, d, shape, arrays, nil)
			}
		}

		// As if 32 bits were too few, with no body, and with the transposed input staged.
		tuning.bodyWaves, tuning.largeMap = 1<<10, 0
		defer gpu.LowerIndexLimit(1000)()
		c.verify(t, d, shape, []array{strided(shape, 0, 1, 75), row, column, whole, strided(shape, 1, -136, 1), whole, whole}, nil)
	})
}

func TestChainsShareKernels(t *testing.T) {
	gputest.Each(t, func(t *testing.T, d *gputest.Device) {
		c := newDraft(tensor.U8, tensor.U8)
		c.keep(c.add("Sub", 0, 1))
		function := func(shape ...int) *gpu.Function {
			return check.Must(c.overDense(shape...).Prepare(d.Queue)).launches[0].function
		}
		if first := function(2); function(3, 5) != first || function(1000) != first {
			t.Error("the size of a dense chain changes its kernel")
		}
	})
}
