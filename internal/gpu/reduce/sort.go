package reduce

import (
	"fmt"
	"math/bits"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/loop"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/tensor"
)

const (
	digitCount   = 256
	shortSortRow = 16 // elements that are quicker to compare in pairs than by radix

	// The elements that a work-item holds.
	networkItems, tileItems = 32, 16
)

// A passSorter is a module of kernels/sort_pass.cl.
type passSorter struct {
	kernels               [3]*gpu.Kernel
	keyBytes              int
	cudaItems, otherItems int // for each work-item. Only CUDA is sure of 48 KiB of local memory
}

func declarePassSorter(keyBytes, cudaItems, otherItems int) passSorter {
	m := gpu.Declare(gpu.Module{Name: fmt.Sprint("sort_pass-", keyBytes), Files: sources, Source: "kernels/sort_pass.cl", Defines: []string{
		define("WIDTH", keyBytes), "FORMAT=INTEGER", fmt.Sprintf("ITEMS=(IS_CUDA ? %d : %d)", cudaItems, otherItems),
	}})
	return passSorter{[...]*gpu.Kernel{m.Kernel("count_digits"), m.Kernel("sum_counts"), m.Kernel("sort_pass")}, keyBytes, cudaItems, otherItems}
}

var (
	sortNetwork = gpu.Declare(gpu.Module{Name: "sort_network", Files: sources, Source: "kernels/sort_network.cl", GroupSize: warp}).Kernel("sort_network")
	sortTile    = gpu.Declare(gpu.Module{
		Name: "sort_tile", Files: sources, Source: "kernels/sort_tile.cl", GroupSize: 256, Defines: []string{define("ITEMS", tileItems)},
	}).Kernel("sort_tile")
	shortKeys, longKeys = declarePassSorter(4, 20, 12), declarePassSorter(8, 12, 8)

	searchModule            = gpu.Declare(gpu.Module{Name: "search", Files: sources, Source: "kernels/search.cl"})
	sortShort, searchSorted = searchModule.Kernel("sort_short"), searchModule.Kernel("search_sorted")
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
	order                                    order
	src, keys, srcPositions, values, indices int64
	rows                                     int64
	length                                   gpu.Divisor
	rowsPerGroup                             uint32
	tiles, chunks, chunk                     gpu.Divisor
	shift                                    uint32
}

// A sorting is a call of Sort on dense rows.
type sorting struct {
	Engine
	values, indices, src driver.Memory
	rows, length         int
	params               sortParams
}

// Sort sorts the lines along an axis, which is no longer than [gpu.IndexLimit]. It is a sorting network or a radix sort,
// so its time depends little on the values. Lines that are not dense rows are copied first.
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
	const fewestInNetwork = 6
	narrow := s.params.order.width < 8
	if (s.length < fewestInNetwork || !narrow && s.length <= shortSortRow) && s.rows*s.length <= gpu.IndexLimit() {
		f, err := s.Queue.Function(sortShort)
		if err != nil {
			return err
		}
		return gpu.Launch(s.Queue, f, numeric.CeilDiv(s.rows*s.length, f.GroupSize), &s.params, s.values, s.indices, s.src)
	}
	kernel, items, room := sortTile, tileItems, s.length
	if narrow && s.length <= warp*networkItems {
		s.params.shift = uint32(bits.Len(uint(max(s.length, networkItems) - 1)))
		kernel, items, room = sortNetwork, networkItems, 1<<s.params.shift
	}
	if room > kernel.Module.GroupSize*items {
		return s.inPasses()
	}
	f, err := s.Queue.Function(kernel)
	if err != nil {
		return err
	}
	perGroup := min(f.GroupSize*items/room, digitCount, s.rows)
	if perGroup == 0 { // the device's groups are small
		return s.inPasses()
	}
	s.params.rowsPerGroup = uint32(perGroup)
	return gpu.Launch(s.Queue, f, numeric.CeilDiv(s.rows, perGroup), &s.params, s.values, s.indices, s.src)
}

// A sortBuffer holds keys and their first positions between two passes.
type sortBuffer struct {
	keys, positions             driver.Memory
	keysOrigin, positionsOrigin int64
}

// inPasses sorts by one byte at a time, back and forth between scratch memory and the outputs.
func (s *sorting) inPasses() (err error) {
	p, width, count := &s.params, int(s.params.order.width), s.rows*s.length
	results := sortBuffer{s.values, s.indices, p.values, p.indices}
	sorter, buffers := &shortKeys, [2]sortBuffer{{s.indices, s.indices, 2*p.indices + int64(count), 2 * p.indices}}
	if width == 8 {
		sorter, buffers[0].keys, buffers[0].keysOrigin = &longKeys, s.values, p.values
	}
	var functions [len(sorter.kernels)]*gpu.Function
	for i, k := range sorter.kernels {
		if functions[i], err = s.Queue.Function(k); err != nil {
			return err
		}
	}
	counter, summer, placer := functions[0], functions[1], functions[2]
	items := sorter.otherItems
	if s.Queue.IsCUDA() {
		items = sorter.cudaItems
	}
	const countersResident = 10
	tiles := numeric.CeilDiv(s.length, placer.GroupSize*items)
	chunk := numeric.CeilDiv(tiles, max(s.Queue.GroupsToFill(counter, countersResident, 0)/s.rows, 1))
	chunks := numeric.CeilDiv(tiles, chunk)
	p.tiles, p.chunk, p.chunks = gpu.NewDivisor(tiles), gpu.NewDivisor(chunk), gpu.NewDivisor(chunks)

	var counts, starts driver.Memory
	sizes := [...]int{4 * s.rows * chunks * digitCount, 4 * s.rows * tiles * digitCount, sorter.keyBytes * count, 4 * count}
	for i, memory := range [...]*driver.Memory{&counts, &starts, &buffers[1].keys, &buffers[1].positions} {
		if *memory, err = s.Scratch.Alloc(sizes[i]); err != nil {
			return err
		}
	}
	for pass := 0; pass < width && err == nil; pass++ {
		from, to := buffers[(width-pass)%2], buffers[(width-1-pass)%2]
		counted, newKeys, elements := from.keys, driver.Memory(nil), driver.Memory(nil)
		if pass == 0 {
			counted, newKeys, from.positions = s.src, from.keys, nil
		}
		if pass == width-1 {
			to, elements = results, s.src
		}
		p.keys, p.srcPositions, p.values, p.indices, p.shift = from.keysOrigin, from.positionsOrigin, to.keysOrigin, to.positionsOrigin, uint32(8*pass)
		if err = gpu.Launch(s.Queue, counter, s.rows*chunks, p, counts, starts, newKeys, counted); err == nil && chunks > 1 {
			err = gpu.Launch(s.Queue, summer, s.rows*digitCount/max(summer.GroupSize/warp, 1), p, counts)
		}
		if err == nil {
			err = gpu.Launch(s.Queue, placer, s.rows*tiles, p, to.keys, to.positions, from.keys, from.positions, counts, starts, elements)
		}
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
