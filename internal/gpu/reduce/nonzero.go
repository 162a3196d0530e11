package reduce

import (
	"github.com/tenon/tenon/internal/core/loop"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/gpu/elementwise"
	"github.com/tenon/tenon/tensor"
)

var (
	nonZeroModule           = declare(gpu.Module{Name: "nonzero", Source: "nonzero.cl"}, tensor.SetOf(tensor.Bool))
	countChunks, listPlaces = nonZeroModule.kernels("count_chunks"), nonZeroModule.kernels("list_places")
)

// nonZeroParams mirrors NonZeroParams in kernels/nonzero.cl.
type nonZeroParams struct {
	src, dst, length, chunk, room int64
	dims                          [loop.MaxRank]int64
	rank, _                       uint32
}

// NonZero fills the rows of dst, which is dense, with the indices of the elements of src that are not zero.
func (e Engine) NonZero(dst, src gpu.Operand) error {
	bools, err := e.alignedBools(src)
	if err != nil {
		return err
	}
	counter, err := e.function(countChunks, tensor.Bool)
	if err != nil {
		return err
	}
	lister, err := e.function(listPlaces, tensor.Bool)
	if err != nil {
		return err
	}
	const resident = 8
	chunk := numeric.RoundUp(numeric.CeilDiv(src.Len(), e.Queue.GroupsToFill(lister, resident, 0)), lister.GroupSize*gpu.VectorBytes)
	p := nonZeroParams{
		src: int64(bools.Offset), dst: int64(dst.Offset), length: int64(src.Len()), chunk: int64(chunk), room: int64(dst.Shape[0]), rank: uint32(len(src.Shape)),
	}
	for axis, dim := range src.Shape {
		p.dims[len(src.Shape)-1-axis] = int64(dim)
	}
	chunks := numeric.CeilDiv(src.Len(), chunk)
	counts, err := e.Scratch.Alloc(8 * chunks)
	if err == nil && chunks > 1 {
		err = gpu.Launch(e.Queue, counter, chunks-1, &p, counts, bools.Memory)
	}
	if err != nil {
		return err
	}
	return gpu.Launch(e.Queue, lister, chunks, &p, dst.Memory, counts, bools.Memory)
}

// alignedBools returns which elements of src are not zero, as a dense array that starts at a whole vector.
func (e Engine) alignedBools(src gpu.Operand) (gpu.Operand, error) {
	last := len(src.Shape) - 1
	if src.DType == tensor.Bool && areDenseRows(&src, last) && src.Misalignment() == 0 {
		return src, nil
	}
	bools, err := e.temporary(gpu.Operand{Shape: src.Shape, DType: tensor.Bool}, last)
	if err != nil {
		return bools, err
	}
	var cast elementwise.Map
	cast.Output(bools)
	cast.Input(src)
	return bools, cast.Run(e.Queue, elementwise.Find("Cast", tensor.Bool), src.DType, e.Scratch)
}
