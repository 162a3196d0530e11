package attention

import (
	"embed"
	"fmt"

	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/tensor"
)

//go:embed kernels
var sources embed.FS

const groupSize = 128

// declare is [gpu.DeclareSet] for a source in the folder kernels.
func declare(m gpu.Module, entry string, types tensor.TypeSet) *gpu.KernelSet {
	m.Name, m.Files, m.Source, m.GroupSize = "attention_"+m.Name, sources, "kernels/"+m.Source, groupSize
	return gpu.DeclareSet(m, entry, types)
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

func declareTiled(name string, columnsEach int, types tensor.TypeSet, deep string) tiled {
	return tiled{columnsEach, declare(gpu.Module{
		Name: fmt.Sprint(name, "-", columnsEach), Source: "tiled.cl", Heavy: true, Defines: []string{gpu.Define("COLUMNS_EACH", columnsEach), deep},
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
var mmas = declareMMAs([]mma{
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

func declareMMAs(shapes []mma) []mma {
	for i, m := range shapes {
		shapes[i].kernels = declare(gpu.Module{
			Name: m.name(), Source: "mma.cl", Capability: 80,
			Defines: []string{gpu.Define("HEAD", m.head), gpu.Define("ROW_TILES", m.rowTiles), gpu.Define("KEYS", m.keys), gpu.Define("RESIDENT", m.resident)},
		}, "attend", gpu.HalfTypes)
	}
	return shapes
}

func (m *mma) name() string { return fmt.Sprintf("mma-%d-%dx%d", m.head, m.rows(), m.keys) }

func (m *mma) rows() int { return groupSize / 32 * 16 * m.rowTiles }

// sharedBytes is the size of the tiles in kernels/mma_tiles.h.
func (m *mma) sharedBytes() int { return (m.rows() + 4*m.keys) * (2*m.head + gpu.VectorBytes) }
