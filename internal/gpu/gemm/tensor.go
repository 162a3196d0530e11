package gemm

import (
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
)

const (
	halfBytes = 2

	tensorDepth  = 64 // steps of k in a stage
	tensorStages = 3
)

// A tensorTile is a variant of kernels/tensor.cu. Four warps each take a quarter of its square.
type tensorTile struct {
	side    int
	kernels [2][2]*gpu.KernelSet // by whether the vectors of A and of B run across their lines
}

// Tiles of 128×256 were no faster on an H100, and need more shared memory than most GPUs have.
var (
	smallTensorTile = declareTensorTile("small", 64, "RESIDENT=4", "SPLITS_K=1")
	largeTensorTile = declareTensorTile("large", 128, "RESIDENT=2", "SPLITS_K=0")
)

func declareTensorTile(name string, side int, defines ...string) *tensorTile {
	t := &tensorTile{side: side}
	defines = append(defines, gpu.Define("TILE", side), gpu.Define("DEPTH", tensorDepth), gpu.Define("STAGES", tensorStages))
	for layout, denseAxes := range []string{"-kk", "-kn", "-mk", "-mn"} {
		t.kernels[layout/2][layout%2] = gpu.DeclareSet(gpu.Module{
			Name: "gemm-tensor-" + name + denseAxes, Files: sources, Source: "kernels/tensor.cu",
			Defines:   append([]string{gpu.Define("A_ACROSS", layout/2), gpu.Define("B_ACROSS", layout%2)}, defines...),
			GroupSize: 128, Capability: 80,
		}, "tensor", gpu.HalfTypes)
	}
	return t
}

// sharedBytes is enough for the stages that k fills. One of them also holds the tile's results.
func (t *tensorTile) sharedBytes(k int) int {
	return min(tensorStages, numeric.CeilDiv(k, tensorDepth)) * 2 * t.side * tensorDepth * halfBytes
}

// tensor multiplies aligned factors.
func (e Engine) tensor(p *Product) error {
	if e.Hopper {
		return e.chooseAndMultiply(p)
	}
	t, splits, longest := smallTensorTile, 1, gpu.TileAccumLength(halfBytes)
	if p.K <= longest && e.prefersLargeTiles(p) && largeTensorTile.sharedBytes(p.K) <= e.Queue.DeviceInfo().SharedMemory {
		t = largeTensorTile
	}
	f, err := e.Queue.Function(t.kernels[numeric.OneIf(p.Across(A))][numeric.OneIf(p.Across(B))][p.DType])
	if err != nil {
		return err
	}
	if t == smallTensorTile {
		resident := 2
		if min(p.M, p.N) <= t.side {
			resident = 4 // memory is the limit, and wants more copies in flight
		}
		splits = splitsToFill(p.blocks(t.side, t.side), e.Queue.GroupsToFill(f, resident, t.sharedBytes(p.K)), p.K, 512)
	}
	return e.launch(p, plan{
		function: f, height: t.side, width: t.side, laneBits: log2(f.GroupSize), splits: splits, longest: longest, shared: t.sharedBytes(p.K),
	})
}
