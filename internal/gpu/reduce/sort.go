package reduce

import (
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/loop"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/tensor"
)

const (
	digitCount   = 256
	shortSortRow = 16 // elements that are quicker to compare in pairs
	passResident = 4  // the groups of sort_pass that share a compute unit
)

// A tileSorter is a module of kernels/sort_tile.cl.
type tileSorter struct {
	kernel *gpu.Kernel
	items  int // for each work-item
}

func declareTileSorter(name string, groupSize, items int) tileSorter {
	m := gpu.Declare(gpu.Module{Name: name, Files: sources, Source: "kernels/sort_tile.cl", GroupSize: groupSize, Defines: []string{define("ITEMS", items)}})
	return tileSorter{m.Kernel("sort_tile"), items}
}

// passItems returns the elements of a width that a work-item of sort_pass holds.
func passItems(width int) int {
	if width == 4 {
		return 12
	}
	return 8
}

var (
	smallTiles, largeTiles = declareTileSorter("sort_tile-small", 128, 8), declareTileSorter("sort_tile-large", 256, 16)

	passModules = declareEach(tensor.IntTypes, func(el *element) (gpu.Module, *element) {
		return gpu.Module{Name: "sort_pass", Source: "sort_pass.cl", Defines: []string{define("ITEMS", passItems(el.width)), define("RESIDENT", passResident)}}, el
	})
	passKernels = [...]*kernels{passModules.kernels("count_digits"), passModules.kernels("sum_counts"), passModules.kernels("sort_pass")}

	searchModule            = gpu.Declare(gpu.Module{Name: "search", Files: sources, Source: "kernels/search.cl"})
	sortShort, searchSorted = searchModule.Kernel("sort_short"), searchModule.Kernel("search_sorted")

	unsignedOfWidth = [...]tensor.DType{1: tensor.U8, 2: tensor.U16, 4: tensor.U32, 8: tensor.U64}
)

// order mirrors Order in kernels/order.h.
type order struct {
	sign, infinity, flip uint64
	width, _             uint32
}

func orderOf(dt tensor.DType) order {
	return order{sign: signBit(dt), infinity: elementOf(dt).infinity, width: uint32(dt.Size())}
}

// sortParams mirrors SortParams in kernels/sort.h.
type sortParams struct {
	order                              order
	src, srcPositions, values, indices int64
	rows                               int64
	length                             gpu.Divisor
	rowsPerGroup                       uint32
	chunks                             gpu.Divisor
	chunk, shift, last                 uint32
}

// A sorting is a call of Sort on dense rows.
type sorting struct {
	Engine
	values, indices, src driver.Memory
	rows, length         int
	params               sortParams
}

// Sort sorts the lines along an axis, which is no longer than [gpu.IndexLimit]. It is a radix sort, so its time does not
// depend on the values. Lines that are not dense rows are copied first.
func (e Engine) Sort(values, indices, src gpu.Operand, axis int, descending bool) (err error) {
	given := [...]gpu.Operand{values, indices, src}
	rows := given
	for k := range rows {
		if !areDenseRows(&rows[k], axis) {
			if rows[k], err = e.temporary(rows[k], axis); err != nil {
				return err
			}
		}
	}
	if rows[2].Memory != src.Memory {
		if err := e.copy(rows[2], src); err != nil {
			return err
		}
	}
	s := sorting{Engine: e, values: rows[0].Memory, indices: rows[1].Memory, src: rows[2].Memory, rows: src.Len() / src.Shape[axis], length: src.Shape[axis]}
	s.params = sortParams{
		order: orderOf(src.DType), values: int64(rows[0].Offset), indices: int64(rows[1].Offset), src: int64(rows[2].Offset),
		rows: int64(s.rows), length: gpu.NewDivisor(s.length),
	}
	if descending {
		s.params.order.flip = elementOf(src.DType).allBits()
	}
	err = s.run()
	for k := 0; k < 2 && err == nil; k++ {
		if !areDenseRows(&given[k], axis) {
			err = e.copy(given[k], rows[k])
		}
	}
	return err
}

// areDenseRows reports whether a is laid out as by [Engine.temporary].
func areDenseRows(a *gpu.Operand, axis int) bool {
	var n loop.Nest
	n.Reset(a.Shape)
	n.Add(a.Shape, a.Strides, 0)
	for ; axis < n.Rank-1; axis++ {
		n.Swap(axis, axis+1)
	}
	n.Merge()
	return n.Rank == 1 && n.Strides[0][0] == 1
}

func (s *sorting) run() error {
	if s.length <= shortSortRow && s.rows*s.length <= gpu.IndexLimit() {
		f, err := s.Queue.Function(sortShort)
		if err != nil {
			return err
		}
		return gpu.Launch(s.Queue, f, numeric.CeilDiv(s.rows*s.length, f.GroupSize), &s.params, s.values, s.indices, s.src)
	}
	for _, sorter := range [...]tileSorter{smallTiles, largeTiles} {
		// A tile that holds several rows takes one more pass, and one that holds a single row may be half empty.
		most := sorter.kernel.Module.GroupSize * sorter.items
		if s.length > most || sorter == smallTiles && 4*(most%s.length) > most && s.rows > s.Queue.ComputeUnits() {
			continue
		}
		f, err := s.Queue.Function(sorter.kernel)
		if err != nil {
			return err
		}
		if perGroup := min(f.GroupSize*sorter.items/s.length, digitCount, s.rows); perGroup > 0 {
			s.params.rowsPerGroup = uint32(perGroup)
			return gpu.Launch(s.Queue, f, numeric.CeilDiv(s.rows, perGroup), &s.params, s.values, s.indices, s.src)
		}
	}
	return s.inPasses()
}

// A sortBuffer holds elements and their first positions between two passes.
type sortBuffer struct {
	elements, positions     driver.Memory
	origin, positionsOrigin int64
}

// inPasses sorts by one byte at a time, back and forth between scratch memory and the outputs.
func (s *sorting) inPasses() (err error) {
	p, width := &s.params, int(s.params.order.width)
	var functions [len(passKernels)]*gpu.Function
	for i, k := range passKernels {
		if functions[i], err = s.function(k, unsignedOfWidth[width]); err != nil {
			return err
		}
	}
	counter, summer, placer := functions[0], functions[1], functions[2]
	const waves = 2
	wanted := max(waves*s.Queue.GroupsToFill(placer, passResident, 0)/s.rows, 1)
	chunk := numeric.RoundUp(numeric.CeilDiv(s.length, wanted), placer.GroupSize*passItems(width))
	chunks := numeric.CeilDiv(s.length, chunk)
	p.chunk, p.chunks = uint32(chunk), gpu.NewDivisor(chunks)

	counts, err := s.Scratch.Alloc(4 * s.rows * chunks * digitCount)
	if err != nil {
		return err
	}
	from, buffers := sortBuffer{elements: s.src, origin: p.src}, [2]sortBuffer{{s.values, s.indices, p.values, 2 * p.indices}}
	if width > 1 {
		if buffers[1].elements, err = s.Scratch.Alloc(width * s.rows * s.length); err != nil {
			return err
		}
		if buffers[1].positions, err = s.Scratch.Alloc(4 * s.rows * s.length); err != nil {
			return err
		}
	}
	for pass := 0; pass < width && err == nil; pass++ {
		to := buffers[(width-1-pass)%2]
		p.src, p.srcPositions, p.values, p.indices, p.shift = from.origin, from.positionsOrigin, to.origin, to.positionsOrigin, uint32(8*pass)
		if pass == width-1 {
			p.last = 1
		}
		if err = gpu.Launch(s.Queue, counter, s.rows*chunks, p, counts, from.elements); err == nil && chunks > 1 {
			err = gpu.Launch(s.Queue, summer, s.rows*digitCount/max(summer.GroupSize/warp, 1), p, counts)
		}
		if err == nil {
			err = gpu.Launch(s.Queue, placer, s.rows*chunks, p, to.elements, to.positions, from.elements, from.positions, counts)
		}
		from = to
	}
	return err
}

// searchParams mirrors SearchParams in kernels/search.cl.
type searchParams struct {
	order                          order
	places, sorted, values, length int64
	count, rightmost               uint32
}

// SearchSorted stores in places where each of values belongs in sorted, which may be empty. All three are dense.
func (e Engine) SearchSorted(places, sorted, values gpu.Operand, rightmost bool) error {
	f, err := e.Queue.Function(searchSorted)
	p := searchParams{order: orderOf(values.DType), sorted: int64(sorted.Offset), length: int64(sorted.Len())}
	if rightmost {
		p.rightmost = 1
	}
	for done, count := 0, values.Len(); done < count && err == nil; done += int(p.count) {
		p.places, p.values, p.count = int64(places.Offset+done), int64(values.Offset+done), uint32(min(count-done, gpu.IndexLimit()))
		err = gpu.Launch(e.Queue, f, numeric.CeilDiv(int(p.count), f.GroupSize), &p, places.Memory, sorted.Memory, values.Memory)
	}
	return err
}
