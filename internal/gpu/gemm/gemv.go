package gemm

import (
	"slices"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/gpu/quant"
	"github.com/tenon/tenon/tensor"
)

// MaxLayers is the most layers in a [Gemv].
const MaxLayers = 3

// A Layer is Out = Activation(X·Weightsᵀ + Bias), for N rows of weights. Bias is one row, and has no memory if it is omitted.
type Layer struct {
	N                  int
	Weights, Out, Bias quant.Rows
	Activation         gpu.Activation
}

// A Gemv is several layers on the same few rows, in one launch. Each row reads all the weights.
// All but the weights have X's dtype.
type Gemv struct {
	M, K int
	X    quant.Rows

	// If Scale has memory, X stands for its RMSNorm.
	Scale   quant.Rows
	Epsilon float64

	Layers [MaxLayers]Layer
	Count  int

	// These are as in a [Product], for the first layer.
	Combine    numeric.Combine
	Other      driver.Memory
	OtherShift int

	Gated    bool // the first of two layers is multiplied by the second, which has no Out and no activation
	Int8     bool // X may be quantized
	Constant bool // no kernel of the graph that this is in writes the weights
}

// maxGemvDepth limits K. A longer sum would need more accumulators.
const maxGemvDepth = 1 << 20

// These mirror kernels/gemv.h.
const (
	gemvTileRows = 16
	runLength    = 16
)

// A gemvVariant is a build of kernels/gemv.cl.
type gemvVariant struct {
	exact, quantized *gpu.Kernel
	groupSize        int
	resident         int // the groups that a compute unit should hold
	maxTiles         int // of a group, whose sums stay in shared memory
	sharedBytes      int // 0 if the launch says
}

var (
	// asyncGemv needs CUDA's capability 8.0.
	asyncGemv = declareGemv("-async", gemvVariant{groupSize: 256, resident: 2, maxTiles: 64}, 80, "ASYNC=1", "RESIDENT=2", "IS_BF16=0")

	// portableGemv fits the 32 KiB of local memory that every OpenCL device has. Its copies wait, so other groups must fill the time.
	portableGemv = declareGemv("", gemvVariant{groupSize: 64, resident: 6, maxTiles: 16, sharedBytes: 30 << 10}, 0, "ASYNC=0", "RESIDENT=2")
)

func declareGemv(suffix string, v gemvVariant, capability int, defines ...string) *gemvVariant {
	declare := func(name string, quantized bool) *gpu.Kernel {
		own := append([]string{gpu.DefineFlag("QUANTIZED", quantized), gpu.Define("SHARED_BYTES", v.sharedBytes)}, defines...)
		return gpu.Declare(gpu.Module{
			Name: name + suffix, Files: sources, Source: "kernels/gemv.cl", Defines: gpu.FormatDefines(own...),
			GroupSize: v.groupSize, Capability: capability, Heavy: true,
		}).Kernel("gemv")
	}
	v.exact, v.quantized = declare("gemm-gemv-exact", false), declare("gemm-gemv-int8", true)
	return &v
}

// quantizes reports whether X is rounded to 8 bits, which pays only against blocks.
func (g *Gemv) quantizes() bool {
	for i := range g.Count {
		if !tensor.BlockTypes.Has(g.Layers[i].Weights.DType) {
			return false
		}
	}
	return g.Int8
}

// inVectors reports whether rows of floats or float8s are dense and start at multiples of [gpu.VectorBytes].
func inVectors(r *quant.Rows) bool {
	size := r.DType.Size()
	return r.Step == 1 && r.Line*size%gpu.VectorBytes == 0 && gpu.Misalignment(r.Memory, r.Origin*size) == 0
}

// canStage reports whether weights can be copied in vectors. Blocks are copied from the multiple of 16 bytes before them.
func canStage(w *quant.Rows) bool {
	if tensor.BlockTypes.Has(w.DType) {
		return gpu.Misalignment(w.Memory, 0) == 0
	}
	return w.DType != tensor.F64 && inVectors(w)
}

// stagedPitch returns the room for so many bytes of a row at any misalignment.
// An odd number of vectors puts eight rows on different banks.
func stagedPitch(bytes int) int {
	return ((numeric.CeilDiv(bytes, gpu.VectorBytes) + 1) | 1) * gpu.VectorBytes
}

// readable reports whether the kernel can read g's operands.
func (g *Gemv) readable() bool {
	if g.K == 0 || g.K%runLength != 0 || g.K > maxGemvDepth || g.X.DType == tensor.F64 || !inVectors(&g.X) || g.Scale.DType != 0 && !inVectors(&g.Scale) {
		return false
	}
	for i := range g.Count {
		if l := &g.Layers[i]; l.N > gpu.IndexLimit()/g.M || !canStage(&l.Weights) {
			return false
		}
	}
	gate, up := &g.Layers[0].Weights, &g.Layers[1].Weights
	return !g.Gated || gate.DType == up.DType && gate.Line == up.Line
}

// Suits reports whether [Gemv.Run] is the quickest way to compute g on a device, if the memory that g does not name yet is aligned.
func (g *Gemv) Suits(q *gpu.Queue) bool {
	for i := range g.Count {
		if g.M > gemvRows(q, g.X.DType, g.Layers[i].Weights.DType, g.Int8) {
			return false
		}
		if p := g.Product(i); slices.Contains(q.DeviceInfo().Features, gpu.HopperFeature) && p.DecodesInWgmma(q.DeviceInfo()) == nil {
			return false
		}
	}
	var p gemvParams
	_, ok := p.plan(g, q)
	return ok
}

// Run queues g, unless the kernel cannot take it.
func (g *Gemv) Run(q *gpu.Queue) (done bool, err error) {
	var p gemvParams
	grid, ok := p.plan(g, q)
	if !ok {
		return false, nil
	}
	f, err := q.Function(grid.kernel)
	if err != nil || f.GroupSize != grid.kernel.Module.GroupSize {
		return false, err
	}
	l := &g.Layers
	return true, gpu.LaunchShared(q, f, grid.groups, grid.shared, &p,
		l[0].Out.Memory, l[1].Out.Memory, l[2].Out.Memory, l[0].Weights.Memory, l[1].Weights.Memory, l[2].Weights.Memory,
		l[0].Bias.Memory, l[1].Bias.Memory, l[2].Bias.Memory, g.X.Memory, g.Scale.Memory, g.Other)
}
