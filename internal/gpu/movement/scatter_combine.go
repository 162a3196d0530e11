package movement

import (
	"fmt"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/loop"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/tensor"
)

const (
	foldChunk = 32 // the sorted entries that a work-item takes
	foldPack  = 4  // the elements that it takes of each, where it sums long rows
	foldApart = 32 // and the distance between those

	// The entries of a table. Only CUDA is sure of room for the longer one, and only in 4 bytes.
	shortTable, longTable = 512, 1024
)

var (
	unsignedOfWidth = [...]tensor.DType{1: tensor.U8, 2: tensor.U16, 4: tensor.U32, 8: tensor.U64}
	combinedTypes   = tensor.FloatTypes | tensor.SetOf(tensor.U8, tensor.U16, tensor.U32, tensor.U64)
	packedTypes     = gpu.HalfTypes | tensor.SetOf(tensor.F32)

	scalarFolds = declareFolds("scatter_fold", 1, combinedTypes)
	packedFolds = declareFolds("scatter_fold-packed", foldPack, packedTypes, "ONLY_SUMS")

	histograms = gpu.DeclareSet(gpu.Module{
		Name: "scatter_histogram", Files: sources, Source: "kernels/scatter_histogram.cl", GroupSize: 128,
		Defines: []string{fmt.Sprintf("BINS=(IS_CUDA && WIDTH < 8 ? %d : %d)", longTable, shortTable)},
	}, "scatter_histogram", combinedTypes)
	histogramMerges = histograms.Sibling("merge_histogram")
)

// foldKernels are the entry points of kernels/scatter_fold.cl.
type foldKernels struct{ few, updates, partials *gpu.KernelSet }

func declareFolds(name string, pack int, types tensor.TypeSet, defines ...string) foldKernels {
	set := gpu.DeclareSet(gpu.Module{
		Name: name, Files: sources, Source: "kernels/scatter_fold.cl", GroupSize: 128,
		Defines: append(defines, gpu.Define("PACK", pack), gpu.Define("CHUNK", foldChunk), gpu.Define("APART", foldApart)),
	}, "scatter_fold", types)
	return foldKernels{few: set.Sibling("scatter_few"), updates: set, partials: set.Sibling("fold_partials")}
}

// chooseArithmetic reduces every way to combine to a sum or a maximum, of floats or unsigned integers.
func (t *scatter) chooseArithmetic(dt tensor.DType, combine loop.Combine) {
	if combine == loop.Assign {
		return
	}
	t.dtype = dt
	isInteger, sign := tensor.IntTypes.Has(dt), uint64(1)<<(8*dt.Size()-1)
	if isInteger {
		t.dtype = unsignedOfWidth[dt.Size()]
	}
	switch {
	case combine == loop.Add:
		t.params.adds = 1
		return
	case combine == loop.Min && isInteger:
		t.params.flip = sign | (sign - 1)
	case combine == loop.Min:
		t.params.flip = sign
	}
	if t.dtype != dt {
		t.params.flip ^= sign
	}
}

// partialSize is the size in bytes of an element of a partial result.
func (t *scatter) partialSize() int { return max(4, t.dtype.Size()) }

// fold combines a piece of the slice. After a sort, each level leaves two entries for every foldChunk to the next.
func (t *scatter) fold(m *move) error {
	kernels, pack, last := &scalarFolds, 1, m.Rank-1
	length := m.Shape[last]
	dense := m.Operands == indexOperand && m.inner(dstOperand) == m.width && m.inner(srcOperand) == m.width
	if dense && length > foldApart && t.params.adds == 1 && packedTypes.Has(t.dtype) {
		kernels, pack, m.Shape[last] = &packedFolds, foldPack, numeric.CeilDiv(length, foldPack*foldApart)*foldApart
	}
	p := t.describe(m)
	p.rowLength = uint32(length)
	if t.entries == nil {
		return t.launchRows(kernels.few[t.dtype], int(p.list.count), &p, t.dst, t.updates, t.indices, t.fault)
	}
	for level, values, entries := kernels.updates, t.updates, t.entries; ; level = kernels.partials {
		rows := numeric.CeilDiv(int(p.list.count), foldChunk)
		var partials, next driver.Memory
		var err error
		if rows > 1 {
			if partials, err = t.scratch.Alloc(2 * rows * m.Len() * pack * t.partialSize()); err != nil {
				return err
			}
			if next, err = t.scratch.Alloc(2 * rows * 8); err != nil {
				return err
			}
		}
		if err = t.launchRows(level[t.dtype], rows, &p, t.dst, values, entries, partials, next); err != nil || rows == 1 {
			return err
		}
		values, entries, p.list.count = partials, next, uint32(2*rows)
	}
}

// histogramWindows returns the number of tables that cover an axis.
func histogramWindows(q *gpu.Queue, dt tensor.DType, dim int) int {
	if q.IsCUDA() && dt.Size() < 8 {
		return numeric.CeilDiv(dim, longTable)
	}
	return numeric.CeilDiv(dim, shortTable)
}

// linesSuitHistograms is suitsHistogram for lines that have indices of their own.
func linesSuitHistograms(s *loop.Scatter) bool {
	const longestAxis, elementsPerUpdate = 4096, 16
	return s.Combine != loop.Assign && s.Dim <= longestAxis && s.Dim/elementsPerUpdate <= s.Count
}

// suitsHistogram reports whether tables beat a sort. They read the indices again for each column and each window of bins.
func (t *scatter) suitsHistogram(columns int) bool {
	const mostReads = 16
	dim := int(t.params.list.lookup.dim)
	return dim <= int(t.params.list.count) && histogramWindows(t.q, t.dtype, dim) <= mostReads/columns
}

func (t *scatter) histogram(m *move) error {
	const leastChunk, mostChunk, batch, groupsPerUnit = 2048, 1 << 15, 8, 6
	f, err := t.q.Function(histograms[t.dtype])
	if err != nil {
		return err
	}
	merge, err := t.q.Function(histogramMerges[t.dtype])
	if err != nil {
		return err
	}
	p := t.describe(m)
	count, dim, columns := int(p.list.count), int(p.list.lookup.dim), m.Len()
	windows := histogramWindows(t.q, t.dtype, dim)
	wanted := max(1, t.q.GroupsToFill(f, groupsPerUnit, 0)/(columns*windows))
	wanted = numeric.RoundUp(numeric.CeilDiv(count, mostChunk), wanted) // whole waves of groups
	chunk := max(numeric.RoundUp(numeric.CeilDiv(count, wanted), batch*f.GroupSize), leastChunk)
	chunks := numeric.CeilDiv(count, chunk)
	p.rows, p.chunk, p.columnGroups = uint32(chunks), uint32(chunk), gpu.NewDivisor(windows)
	var partials driver.Memory
	if chunks > 1 {
		if partials, err = t.scratch.Alloc(chunks * columns * dim * t.partialSize()); err != nil {
			return err
		}
	}
	if err := gpu.Launch(t.q, f, chunks*columns*windows, &p, t.dst, partials, t.updates, t.indices, t.fault); err != nil || chunks == 1 {
		return err
	}
	return gpu.Launch(t.q, merge, columns*dim, &p, t.dst, partials)
}
