// Package random has the GPU kernels of Uniform, Normal and Categorical. Their operands are dense, and the key is on the device too.
package random

import (
	"embed"
	"math/bits"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/tensor"
)

//go:embed kernels
var sources embed.FS

const vectorsPerItem = 8 // a power of two

var (
	uniforms = declareFill("uniform", false)
	normals  = declareFill("normal", true)

	draws  = gpu.DeclareSet(gpu.Module{Name: "categorical", Files: sources, Source: "kernels/categorical.cl"}, "draw", tensor.FloatTypes)
	merges = func() (set gpu.KernelSet) {
		for _, dt := range tensor.FloatTypes.List() {
			set[dt] = draws[dt].Module.Kernel("merge")
		}
		return set
	}()
)

func declareFill(name string, normal bool) *gpu.KernelSet {
	defines := []string{gpu.Define("VECTORS", vectorsPerItem), gpu.DefineFlag("NORMAL", normal)}
	return gpu.DeclareSet(gpu.Module{Name: name, Files: sources, Source: "kernels/fill.cl", Defines: defines}, "fill", tensor.FloatTypes)
}

// Uniform fills dst with values in [0, 1).
func Uniform(q *gpu.Queue, dst, key gpu.Operand) error { return fill(q, uniforms, dst, key) }

// Normal fills dst with standard normal values.
func Normal(q *gpu.Queue, dst, key gpu.Operand) error { return fill(q, normals, dst, key) }

func fill(q *gpu.Queue, kernels *gpu.KernelSet, dst, key gpu.Operand) error {
	f, err := q.Function(kernels[dst.DType])
	if err != nil {
		return err
	}
	p := struct{ dst, key, length int64 }{int64(dst.Offset), int64(key.Offset), int64(dst.Len())}
	perGroup := f.GroupSize * vectorsPerItem * gpu.VectorBytes / dst.DType.Size()
	return gpu.Launch(q, f, numeric.CeilDiv(dst.Len(), perGroup), &p, dst.Memory, key.Memory)
}

type categoricalParams struct {
	dst, logits, key            int64
	rows, length, segmentBlocks int64
	segments, laneBits          uint32
}

// Categorical draws an index for each row of logits. A bad row raises fault, unless that is nil.
func Categorical(q *gpu.Queue, dst, logits, key gpu.Operand, scratch gpu.Arena, fault driver.Memory) error {
	const candidateBytes = 24
	f, err := q.Function(draws[logits.DType])
	if err != nil {
		return err
	}
	rows, length := dst.Len(), logits.Len()/dst.Len()
	blocks := (length + 6) / 4 // a row may start anywhere in a block
	// A row gets its part of the work-items that fill the device, and at least one for every 8 blocks up to a whole group.
	items := min(max(q.ItemsToFill()/rows, min(blocks/8, f.GroupSize), 1), blocks)
	laneBits := bits.Len(uint(min(items, f.GroupSize) - 1))
	segmentBlocks := blocks
	if blocks > 2*f.GroupSize { // or a second launch would cost more than it saves
		segmentBlocks = numeric.CeilDiv(blocks, numeric.CeilDiv(items, f.GroupSize))
	}
	segments := numeric.CeilDiv(blocks, segmentBlocks)
	p := categoricalParams{
		int64(dst.Offset), int64(logits.Offset), int64(key.Offset),
		int64(rows), int64(length), int64(segmentBlocks), uint32(segments), uint32(laneBits),
	}
	if segments == 1 {
		return gpu.Launch(q, f, numeric.CeilDiv(rows, f.GroupSize>>laneBits), &p, dst.Memory, nil, logits.Memory, key.Memory, fault)
	}
	merge, err := q.Function(merges[logits.DType])
	if err != nil {
		return err
	}
	candidates, err := scratch.Alloc(rows * segments * candidateBytes)
	if err != nil {
		return err
	}
	if err := gpu.Launch(q, f, rows*segments, &p, dst.Memory, candidates, logits.Memory, key.Memory, fault); err != nil {
		return err
	}
	return gpu.Launch(q, merge, rows, &p, dst.Memory, candidates, fault)
}
