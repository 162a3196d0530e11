package attention

import (
	"math"
	"sync"
	"time"
	"unsafe"

	"github.com/tenon/tenon/internal/core/parallel"
	cpumovement "github.com/tenon/tenon/internal/cpu/movement"
)

// Paged describes attention for several sequences whose keys lie in pages. Each sequence is a [Problem] of its own.
type Paged struct {
	// Problem has a Batch of 1 and the Queries of all sequences. In K and V, the first axis is the page and the third the slot.
	Problem
	Sequences, Slots       int
	Pages, Starts, Lengths Indices // all in range
}

// Indices is a matrix of int32 or int64, or a vector as its one row. Its strides are in elements.
type Indices struct {
	Data    unsafe.Pointer
	Strides [2]int
	Size    int
}

func (x *Indices) at(row, column int) int {
	element := unsafe.Add(x.Data, x.Size*(row*x.Strides[0]+column*x.Strides[1]))
	if x.Size == 4 {
		return int(*(*int32)(element))
	}
	return int(*(*int64)(element))
}

// A pageTable says where one sequence's keys are. With no slots, they are not in pages.
type pageTable struct {
	Indices
	sequence, slots int
}

type pagedJob struct {
	Paged
	runFunc func(first, end int) // runSequences, bound once so that a run allocates nothing
}

var pagedJobs sync.Pool

// Run computes p.Out, which is not empty. Rows in no sequence are zeros.
func (p *Paged) Run() {
	p.clearRows(0, p.Starts.at(0, 0))
	p.clearRows(p.Starts.at(0, p.Sequences), p.Queries)
	// A sequence with much work splits it among threads itself.
	var terms float64
	for b := range p.Sequences {
		terms += float64(p.Starts.at(0, b+1)-p.Starts.at(0, b)) * float64(p.Lengths.at(0, b)+16)
	}
	work := time.Duration(math.Min(terms*float64(p.Heads*(p.Depth+p.ValueDepth))/16, float64(time.Second)))
	if p.Sequences < 2*parallel.Threads() || p.Queries > 16*p.Sequences || !parallel.Repays(work) {
		p.runSequences(0, p.Sequences)
		return
	}
	j, ok := pagedJobs.Get().(*pagedJob)
	if !ok {
		j = new(pagedJob)
		j.runFunc = j.runSequences
	}
	j.Paged = *p
	parallel.For(p.Sequences, 1, j.runFunc)
	j.Paged = Paged{} // the pool must not keep the operands alive
	pagedJobs.Put(j)
}

func (p *Paged) runSequences(first, end int) {
	for b := first; b < end; b++ {
		one, start, size := p.Problem, p.Starts.at(0, b), p.DType.Size()
		if one.Queries, one.Keys = p.Starts.at(0, b+1)-start, p.Lengths.at(0, b); one.Queries == 0 {
			continue
		}
		one.Q.Data, one.Out.Data = p.Q.at(size, 0, 0, start, 0), p.Out.at(size, 0, 0, start, 0)
		one.pages = pageTable{p.Pages, b, p.Slots}
		one.Run()
	}
}

func (p *Paged) clearRows(first, end int) {
	if first < end {
		size := p.DType.Size()
		cpumovement.Copy(p.Tier, size, []int{p.Heads, end - first, p.ValueDepth}, p.Out.at(size, 0, 0, first, 0), p.Out.Strides[1:], unsafe.Pointer(&zero), repeating[:])
	}
}

// These are an element of any float dtype, and the strides that repeat it.
var (
	zero      uint64
	repeating [3]int
)

// fitPages shortens the blocks of narrow panels so that none straddles two pages, and each can be read in place.
func (p *plan) fitPages() {
	const leastBlock = 32
	if slots := p.pages.slots; slots > 0 && !p.wide {
		for block := p.block; block >= leastBlock; block -= leastBlock / 2 {
			if slots%block == 0 {
				p.block = block
				return
			}
		}
	}
}

// rowsAt returns the address of a key or a value, and how many of count from it on are evenly spaced.
func (p *plan) rowsAt(a *Array, r *region, first, count int) (unsafe.Pointer, int) {
	size, slots := p.CacheType.Size(), p.pages.slots
	if slots == 0 {
		return a.at(size, r.batch, r.keyHead, first, 0), count
	}
	return a.at(size, p.pages.at(p.pages.sequence, first/slots), r.keyHead, first%slots, 0), min(count, slots-first%slots)
}
