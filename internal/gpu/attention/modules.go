package attention

import (
	"cmp"
	"embed"
	"fmt"
	"slices"
	"strings"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/tensor"
)

//go:embed kernels
var sources embed.FS

const groupSize = 128

// declare is [gpu.DeclareSet] for a source in the folder kernels.
func declare(m gpu.Module, entry string, types tensor.TypeSet) *gpu.KernelSet {
	m.Name, m.Files, m.Source, m.GroupSize = "attention_"+m.Name, sources, "kernels/"+m.Source, cmp.Or(m.GroupSize, groupSize)
	if !slices.Contains(m.Defines, paged) {
		m.Defines = append(m.Defines, "PAGED=0")
	}
	return gpu.DeclareSet(m, entry, types)
}

// declareHalves declares a CUDA module for bfloat16. It derives the one for float16 from that one's PTX, which halves
// what is embedded.
func declareHalves(m gpu.Module) *gpu.KernelSet {
	m.Defines = append(m.Defines, "EITHER_HALF")
	set := declare(m, "attend", tensor.SetOf(tensor.BF16))
	embedded := set[tensor.BF16].Module
	derived := &gpu.Module{
		Name: strings.ReplaceAll(embedded.Name, "bf16", "f16"), GroupSize: embedded.GroupSize,
		Assemble: func(_ *driver.Info, read func(string) (string, error)) (string, error) {
			ptx, err := read(embedded.Name)
			return strings.ReplaceAll(ptx, ".bf16", ".f16"), err
		},
	}
	set[tensor.F16] = derived.Kernel("attend")
	return set
}

var merges = declare(gpu.Module{Name: "merge", Source: "merge.cl"}, "merge", tensor.FloatTypes)

// A stream is the variant of kernels/stream.cl for a number of rows.
type stream struct {
	rows    int
	kernels *gpu.KernelSet
}

var streams = [...]stream{declareStream(1), declareStream(4)}

func declareStream(rows int) stream {
	return stream{rows, declare(gpu.Module{
		Name: fmt.Sprint("stream-", rows), Source: "stream.cl", Heavy: true, Defines: []string{gpu.Define("ROWS", rows)},
	}, "attend", tensor.FloatTypes)}
}

// A tiled is the variant of kernels/tiled.cl in which a work-item has a given number of the output's columns.
type tiled struct {
	columnsEach int
	kernels     *gpu.KernelSet
}

const tiledSubgroup, tiledRowsEach = 8, 4

// generalTiled serves every float dtype. tileds has float32 variants of several widths, and deepTiled is for scores that are
// long sums.
var (
	generalTiled = declareTiled("tiled", 8, tensor.FloatTypes, "DEEP=0")
	tileds       = [...]tiled{singleTiled(4), generalTiled, singleTiled(12), singleTiled(16)}
	deepTiled    = declareTiled("deep", 4, tensor.FloatTypes, "DEEP=1")
)

func singleTiled(columnsEach int) tiled {
	return declareTiled("tiled", columnsEach, tensor.SetOf(tensor.F32), "DEEP=0")
}

func declareTiled(name string, columnsEach int, types tensor.TypeSet, defines ...string) tiled {
	return tiled{columnsEach, declare(gpu.Module{
		Name: fmt.Sprint(name, "-", columnsEach), Source: "tiled.cl", Heavy: true, Defines: append(defines, gpu.Define("COLUMNS_EACH", columnsEach)),
	}, "attend", types)}
}

// An mma is kernels/mma.cl in one shape.
type mma struct {
	head, rowTiles, keys int
	resident             int // the groups that should share a multiprocessor
	minKeys              int // with fewer, a ragged last block of keys wastes too much
	kernels              *gpu.KernelSet
}

// mmas are in order of preference.
var mmas = declareMMAs("", []mma{
	{head: 32, rowTiles: 2, keys: 32, resident: 4},
	{head: 32, rowTiles: 1, keys: 32, resident: 6},
	{head: 64, rowTiles: 2, keys: 64, resident: 3, minKeys: 512},
	{head: 64, rowTiles: 2, keys: 32, resident: 3},
	{head: 64, rowTiles: 1, keys: 64, resident: 3},
	{head: 96, rowTiles: 1, keys: 64, resident: 3},
	{head: 128, rowTiles: 2, keys: 32, resident: 2},
	{head: 128, rowTiles: 1, keys: 64, resident: 2},
	{head: 256, rowTiles: 1, keys: 32, resident: 2},
})

func declareMMAs(prefix string, shapes []mma, defines ...string) []mma {
	for i, m := range shapes {
		shapes[i].kernels = declareHalves(gpu.Module{
			Name: prefix + m.name(), Source: "mma.cl", Capability: 80,
			Defines: append([]string{
				gpu.Define("HEAD", m.head), gpu.Define("ROW_TILES", m.rowTiles), gpu.Define("KEYS", m.keys), gpu.Define("RESIDENT", m.resident),
			}, defines...),
		})
	}
	return shapes
}

func (m *mma) name() string { return fmt.Sprintf("mma-%d-%dx%d", m.head, m.rows(), m.keys) }

func (m *mma) rows() int { return groupSize / 32 * 16 * m.rowTiles }

// sharedBytes is the size of the tiles in kernels/mma_tiles.h.
func (m *mma) sharedBytes() int { return (m.rows() + 4*m.keys) * (2*m.head + gpu.VectorBytes) }

// The macros of the modules for pages. With anyFloat, a module takes operands of any float dtype that fits its sums.
const paged, anyFloat = "PAGED=1", "ANY_FLOAT"

var wideTypes = tensor.SetOf(tensor.F32, tensor.F64)

// These are by the dtype of the sums, except pagedStream, which is by that of the cache.
var (
	pagedMerges = declare(gpu.Module{Name: "paged_merge", Source: "merge.cl", Defines: []string{paged, anyFloat}}, "merge", wideTypes)

	pagedStream = stream{4, declare(gpu.Module{
		Name: "paged_stream", Source: "stream.cl", Heavy: true, Defines: []string{paged, anyFloat, "ROWS=4"},
	}, "attend", tensor.SetOf(tensor.F16, tensor.BF16, tensor.F32))}

	pagedTiled = declareTiled("paged_tiled", 8, tensor.SetOf(tensor.F32), "DEEP=0", paged, anyFloat)
	pagedDeep  = declareTiled("paged_deep", 4, tensor.SetOf(tensor.F64), "DEEP=1", paged, anyFloat)
)

var pagedMMAs = declareMMAs("paged_", []mma{
	{head: 64, rowTiles: 1, keys: 64, resident: 3},
	{head: 128, rowTiles: 1, keys: 64, resident: 2},
	{head: 256, rowTiles: 1, keys: 32, resident: 2},
}, paged)

// A decoder is kernels/decode.cu for a size of head.
type decoder struct {
	head, resident     int
	kernels, clustered *gpu.KernelSet
}

// decoderKeys are those of a warp's turn.
const decoderRows, decoderWarps, decoderKeys = 8, 8, 16

var decoders = [...]decoder{declareDecoder(64, 2), declareDecoder(128, 1), declareDecoder(256, 1)}

func declareDecoder(head, resident int) decoder {
	build := func(name string, capability int) *gpu.KernelSet {
		return declareHalves(gpu.Module{
			Name: fmt.Sprint(name, "-", head), Source: "decode.cu", Capability: capability, GroupSize: 32 * decoderWarps,
			Defines: []string{
				paged, gpu.Define("HEAD", head), gpu.Define("KEYS", decoderKeys), gpu.Define("RESIDENT", resident),
				gpu.DefineFlag("CLUSTERED", capability == gpu.Hopper),
			},
		})
	}
	return decoder{head, resident, build("decode", 80), build("decode_clustered", gpu.Hopper)}
}

// sharedBytes is the size of each warp's and each split's part of some rows.
func (d *decoder) sharedBytes(rows int, inCluster bool) int {
	if inCluster {
		rows *= 2
	}
	return rows * (8*(d.head+4) + 4) * 4
}

// A hopper is kernels/hopper.cu in one shape.
type hopper struct {
	head, consumers, keys, stages, queryStages int
	masks                                      bool    // only some shapes have the registers for one
	stepTime                                   float64 // in microseconds, on an H200
	kernels                                    *gpu.KernelSet
}

// Three consumers keep the tensor cores busiest. Two suit fewer rows, and 208 keys take a whole image of 14×14 patches in one step.
var hoppers = declareHoppers([]hopper{
	{head: 64, consumers: 3, keys: 128, stages: 4, queryStages: 2, stepTime: 1.36},
	{head: 64, consumers: 2, keys: 128, stages: 4, queryStages: 2, stepTime: 1.06, masks: true},
	{head: 64, consumers: 2, keys: 208, stages: 3, queryStages: 2, stepTime: 1.75},
	{head: 128, consumers: 3, keys: 80, stages: 4, queryStages: 1, stepTime: 1.38},
	{head: 128, consumers: 2, keys: 128, stages: 3, queryStages: 1, stepTime: 1.62, masks: true},
	{head: 256, consumers: 2, keys: 80, stages: 2, queryStages: 1, stepTime: 1.75, masks: true},
})

func declareHoppers(shapes []hopper) []hopper {
	for i, h := range shapes {
		shapes[i].kernels = declareHalves(gpu.Module{
			Name: h.name(), Source: "hopper.cu", Capability: gpu.Hopper, GroupSize: 128 * (1 + h.consumers),
			Defines: []string{
				paged, gpu.Define("HEAD", h.head), gpu.Define("CONSUMERS", h.consumers), gpu.Define("KEYS", h.keys),
				gpu.Define("STAGES", h.stages), gpu.Define("QUERY_STAGES", h.queryStages), gpu.DefineFlag("MASKS", h.masks),
			},
		})
	}
	return shapes
}

func (h *hopper) name() string { return fmt.Sprintf("hopper-%d-%dx%d", h.head, h.rows(), h.keys) }

func (h *hopper) rows() int { return 64 * h.consumers }

// sharedBytes is enough for the struct Shared of kernels/hopper_tiles.h, with room to align it.
func (h *hopper) sharedBytes() int { return (h.queryStages*h.rows()+2*h.stages*h.keys)*h.head*2 + 2048 }
