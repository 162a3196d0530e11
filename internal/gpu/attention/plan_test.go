package attention

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/gpu/ptx"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/tensor"
)

// A model stands for an NVIDIA GPU. It runs nothing, but lists the launches and holds them to the hardware's rules.
type model struct {
	t        *testing.T
	info     driver.Info
	launches []string
	scratch  int
}

type modelFunction struct {
	module  string
	cluster int
}

type modelMemory struct{}

func (modelMemory) Free() error { return nil }

func (f modelFunction) Function(string) (driver.Function, error) { return f, nil }
func (f modelFunction) MaxGroupSize() int                        { return 1024 }

func (f modelFunction) InClusters(size, _, _ int) (driver.Function, int, error) {
	return modelFunction{f.module, size}, 128 / size, nil
}

func (m *model) Load(src driver.Source) (driver.Program, error) {
	if strings.HasSuffix(src.Name, "-f16") && strings.Contains(src.PTX, "bf16") {
		m.t.Errorf("%s still names bfloat16", src.Name)
	}
	return modelFunction{module: strings.TrimPrefix(src.Name, "attention_")}, nil
}

func (m *model) Alloc(size int) (driver.Memory, error) {
	m.scratch += size
	return modelMemory{}, nil
}

func (m *model) MapTensor(t gpu.Tiling) (gpu.TensorMap, error) {
	for axis := range t.Rank {
		if t.Shape[axis] < 1 || t.Box[axis] < 1 || t.Box[axis] > 256 || !gpu.MappableStride(t.Strides[axis]*t.Width) || t.Offset%gpu.VectorBytes != 0 {
			m.t.Errorf("the copy engine cannot take %+v", t)
		}
	}
	return gpu.TensorMap{}, nil
}

func (m *model) Launch(fn driver.Function, grid driver.Grid, _ []driver.Arg) error {
	f := fn.(modelFunction)
	if grid.SharedMemory > m.info.SharedMemory || grid.Groups[0]%max(f.cluster, 1) != 0 {
		m.t.Errorf("%+v cannot run on %v", f, grid)
	}
	if f.cluster > 1 {
		f.module += fmt.Sprint(" by ", f.cluster)
	}
	m.launches = append(m.launches, f.module)
	return nil
}

func modelOperand(dt tensor.DType, shape ...int) gpu.Operand {
	strides := make([]int, len(shape))
	for axis := range shape {
		strides[axis] = numeric.Product(shape[axis+1:])
	}
	return gpu.Operand{Region: driver.Region{Memory: modelMemory{}, Strides: strides}, Shape: shape, DType: dt}
}

func TestChoiceOfKernels(t *testing.T) {
	type run = func(Engine) error
	dense := func(batch, keyHeads, queries, keys, head int, changes ...func(*Call)) run {
		q, k := modelOperand(tensor.F16, batch, 32, queries, head), modelOperand(tensor.F16, batch, keyHeads, keys, head)
		c := &Call{Out: q, Q: q, K: k, V: k, Scale: 0.1, Causal: true}
		for _, change := range changes {
			change(c)
		}
		return func(e Engine) error { return e.Attend(c) }
	}
	pages := func(dt tensor.DType, sequences, keyHeads, queries, slots, capacity int) run {
		q, k := modelOperand(dt, queries, 32, 128), modelOperand(tensor.BF16, 5000, slots, keyHeads, 128)
		return func(e Engine) error {
			return e.AttendPaged(&PagedCall{
				Out: q, Q: q, K: k, V: k, Scale: 0.1, Causal: true, Pages: modelOperand(tensor.I32, sequences, capacity/slots),
				Starts: modelOperand(tensor.I32, sequences+1), Lengths: modelOperand(tensor.I32, sequences),
			})
		}
	}
	masked := func(c *Call) { c.Mask = modelOperand(tensor.Bool, c.keys()) }
	for name, c := range map[string]struct {
		run            run
		hopper, ampere string // the starts of the modules' names
	}{
		"a prompt":                   {dense(1, 8, 4000, 4000, 128), "hopper-128-192x", "mma-128"},
		"a short prompt":             {dense(1, 8, 500, 500, 128), "hopper-128-128x", "mma-128"},
		"images":                     {dense(20, 32, 197, 197, 64, func(c *Call) { c.Causal = false }), "hopper-64-128x208", "mma-64"},
		"short sentences":            {dense(50, 32, 40, 40, 64), "mma-64", "mma-64"},
		"one sentence":               {dense(1, 32, 100, 100, 64), "mma-64", "mma-64"},
		"a mask not in pairs":        {dense(1, 32, 3999, 3999, 64, masked), "mma-64", "mma-64"},
		"a masked prompt":            {dense(1, 32, 4000, 4000, 64, masked), "hopper-64-128x", "mma-64"},
		"an odd head":                {dense(1, 1, 4000, 4000, 200), "hopper-256", "mma-256"},
		"a head not in chunks":       {dense(1, 8, 4000, 4000, 100), "mma-128", "mma-128"},
		"a negative scale":           {dense(1, 8, 4000, 4000, 64, func(c *Call) { c.Scale = -1 }), "mma-64", "mma-64"},
		"reversed keys":              {dense(1, 8, 4000, 4000, 64, func(c *Call) { c.K.Strides[rowAxis] *= -1 }), "mma-64", "mma-64"},
		"few queries, many keys":     {dense(1, 8, 9, 9000, 64), "mma-64,merge", "mma-64,merge"},
		"a token":                    {dense(1, 8, 1, 8192, 128), "decode_clustered-128", "mma-128,merge"},
		"a token in pages":           {pages(tensor.BF16, 1, 8, 1, 16, 8192), "decode_clustered-128", "decode-128,paged_merge"},
		"many tokens in pages":       {pages(tensor.BF16, 64, 8, 64, 16, 8192), "decode_clustered-128", "decode-128"},
		"one key head, a vast table": {pages(tensor.BF16, 1, 1, 1, 16, 1<<20), "decode-128,paged_merge", "decode-128,paged_merge"},
		"a float32 token":            {pages(tensor.F32, 1, 8, 1, 16, 8192), "paged_stream,paged_merge", "paged_stream,paged_merge"},
		"prompts in pages":           {pages(tensor.BF16, 3, 8, 2000, 16, 8192), "hopper-128", "paged_mma-128"},
		"prompts in odd pages":       {pages(tensor.BF16, 3, 8, 2000, 20, 8000), "paged_mma-128", "paged_mma-128"},
		"prompts in a vast table":    {pages(tensor.BF16, 3, 8, 2000, 16, 1<<17), "hopper-128", "paged_mma-128,paged_merge"},
	} {
		for hopper, want := range map[bool]string{true: c.hopper, false: c.ampere} {
			m := &model{t: t, info: driver.Info{Kind: driver.GPU, ComputeUnits: 132, UnitItems: 2048, SharedMemory: 163 << 10, UnitSharedMemory: 164 << 10}}
			if hopper {
				m.info.SharedMemory, m.info.UnitSharedMemory = 227<<10, 228<<10
			}
			q := gpu.NewLibrary(m, m.info, ptx.Text).NewQueue(m)
			check.OK(t, c.run(Engine{Queue: q, Scratch: gpu.Arena{Source: m}, TensorCores: true, Hopper: hopper}))
			if !slices.EqualFunc(m.launches, strings.Split(want, ","), strings.HasPrefix) {
				t.Errorf("%s, with Hopper %v: launched %q, want %q", name, hopper, m.launches, want)
			}
			if m.scratch > 4*gpu.PartialLimit() {
				t.Errorf("%s, with Hopper %v: took %d bytes of scratch memory", name, hopper, m.scratch)
			}
		}
	}
}

func TestTilesCoverEveryRow(t *testing.T) {
	for i := range hoppers {
		for _, ratio := range []int{1, 3, 4, 7, 71, 256} {
			for _, queries := range []int{1, 19, 197, 4096} {
				q, k := modelOperand(tensor.F16, 5, 2*ratio, queries, 64), modelOperand(tensor.F16, 5, 2, 300, 64)
				h := denseOnHopper(&Call{Out: q, Q: q, K: k, V: k, Causal: true})
				check.Equal(t, "whether the shape takes the call", h.fit(&hoppers[i], 132), true)
				pack, each := h.pack.Value(), h.tileQueries.Value()
				covered := ratio%pack == 0 && int(h.units)*pack == 10*ratio && h.blocks.Value()*each >= queries
				if !covered || pack*each > hoppers[i].rows() || h.band < 1 || h.band > h.units || h.groups > int(h.tiles) {
					t.Errorf("%s, for %d queries of %d heads: %+v", hoppers[i].name(), queries, ratio, h.schedule)
				}
			}
		}
	}
}
