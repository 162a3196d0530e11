package movement

import (
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/loop"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/tensor"
)

const (
	foldChunk     = 32  // the sorted entries that a work-item takes
	foldPack      = 4   // the elements that it takes of each, where rows are aligned
	histogramBins = 512 // in a table
)

var (
	unsignedOfWidth = [...]tensor.DType{1: tensor.U8, 2: tensor.U16, 4: tensor.U32, 8: tensor.U64}
	combinedTypes   = tensor.FloatTypes | tensor.SetOf(tensor.U8, tensor.U16, tensor.U32, tensor.U64)
	packedTypes     = gpu.HalfTypes | tensor.SetOf(tensor.F32)

	scalarFolds = declareFolds("scatter_fold", 1, combinedTypes)
	packedFolds = declareFolds("scatter_fold-packed", foldPack, packedTypes)

	histograms = gpu.DeclareSet(gpu.Module{
		Name: "scatter_histogram", Files: sources, Source: "kernels/scatter_histogram.cl", GroupSize: 128,
		Defines: []string{gpu.Define("BINS", histogramBins)},
	}, "scatter_histogram", combinedTypes)
	histogramMerges = histograms.Sibling("merge_histogram")
)

// foldKernels are the entry points of kernels/scatter_fold.cl.
type foldKernels struct{ few, updates, partials *gpu.KernelSet }

func declareFolds(name string, pack int, types tensor.TypeSet) foldKernels {
	set := gpu.DeclareSet(gpu.Module{
		Name: name, Files: sources, Source: "kernels/scatter_fold.cl", GroupSize: 128,
		Defines: []string{gpu.Define("PACK", pack), gpu.Define("CHUNK", foldChunk)},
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
	aligned := (m.rowBytes()|m.rowAlignment(dstOperand, last)|m.rowAlignment(srcOperand, last))%(foldPack*m.width) == 0
	if aligned && m.Operands == indexOperand && packedTypes.Has(t.dtype) && m.inner(dstOperand) == m.width && m.inner(srcOperand) == m.width {
		kernels, pack = &packedFolds, foldPack
		m.Shape[last] /= pack
		m.Strides[dstOperand][last], m.Strides[srcOperand][last] = pack*m.width, pack*m.width
	}
	p := t.describe(m)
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

// suitsHistogram reports whether tables beat a sort. They read the indices again for each column and each window of bins.
func (t *scatter) suitsHistogram(columns int) bool {
	const mostReads = 16
	dim := int(t.params.list.lookup.dim)
	return dim <= int(t.params.list.count) && numeric.CeilDiv(dim, histogramBins) <= mostReads/columns
}

func (t *scatter) histogram(m *move) error {
	const leastChunk, mostChunk, batch, groupsPerUnit = 2048, 1 << 15, 8, 10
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
	windows := numeric.CeilDiv(dim, histogramBins)
	wanted := max(1, t.q.GroupsToFill(f, groupsPerUnit, 0)/(columns*windows))
	chunk := min(max(numeric.RoundUp(numeric.CeilDiv(count, wanted), batch*f.GroupSize), leastChunk), mostChunk)
	chunks := numeric.CeilDiv(count, chunk)
	p.rows, p.chunk, p.columnGroups = uint32(chunks), uint32(chunk), gpu.NewDivisor(windows)
	partials, err := t.scratch.Alloc(chunks * columns * dim * t.partialSize())
	if err != nil {
		return err
	}
	if err := gpu.Launch(t.q, f, chunks*columns*windows, &p, partials, t.updates, t.indices, t.fault); err != nil {
		return err
	}
	return gpu.Launch(t.q, merge, columns*dim, &p, t.dst, partials)
}
