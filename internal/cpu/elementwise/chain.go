package elementwise

import (
	"time"
	"unsafe"

	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/core/numeric"
	simd "github.com/tenon/tenon/internal/simd/elementwise"
	"github.com/tenon/tenon/tensor"
)

// An Array is the layout of an operand.
type Array struct {
	Width          int
	Shape, Strides []int
}

// A Node is one op of a chain. Its arguments are values: first the inputs, and then the result of each node.
type Node struct {
	Op    *simd.Op
	DType tensor.DType
	Args  []int
}

// A Chain computes several ops in one pass, for operands of a fixed layout. It takes a tile through all the ops before
// the next, so the values between them stay in L1. Runs of float arithmetic go through an interpreter, and any other op
// through its own routine, so the bits are those of the separate ops.
type Chain struct {
	// Data holds the address of each operand's element [0, …, 0]. The caller sets it before each Run.
	Data []unsafe.Pointer

	tier   isa.Tier
	inputs int
	tiling
	registers []register // the operands, and then the temporaries
	stages    []stage
	hazards   []hazard
	scratch   int // the bytes in all the buffers
	work      time.Duration
	streams   bool // it may write past the cache

	// steps has, for each operand, the bytes from one row of a tile to the next if it goes by rows. Otherwise they are from
	// one tile to the next along the split axis, and it is nil if a buffer changes between those.
	steps      []int
	anyDelayed bool // in this run

	body func(first, end int) // runTiles, made once

	// table is Data and then the temporaries. Only a small chain whose operands need no buffers has one, which spares it all set-up.
	table []unsafe.Pointer
}

// A register is where one value of a tile lies: in an operand, or in a buffer.
type register struct {
	width  int
	buffer int // the offset of its buffer in the scratch memory

	inPlace   bool // an operand that is used where it lies: its tiles are dense, or only their first element is read
	reread    bool // an output that later operations read
	delayed   bool // an output that in this run goes through its buffer, because of a hazard
	streaming bool // an output that in this run is written past the cache
}

// A hazard is an input that is still to be read when an output is written. A run may give the two the same memory.
type hazard struct{ input, output int }

// NewChain plans a chain. The arrays are the inputs and then the outputs, which get the values that results names.
// The outputs have one shape. Each may be the very same view as an input, and must not otherwise overlap an operand.
func NewChain(tier isa.Tier, arrays []Array, nodes []Node, results []int) *Chain {
	c := &Chain{tier: tier, inputs: len(arrays) - len(results), Data: make([]unsafe.Pointer, len(arrays))}
	c.body = c.runTiles
	widest := 0
	for _, a := range arrays {
		c.registers, widest = append(c.registers, register{width: a.Width}), max(widest, a.Width)
	}
	c.simplify(arrays, c.inputs)
	ops := c.allocate(nodes, results)
	read, written := c.bytesIn(0, c.inputs), c.bytesIn(c.inputs, len(arrays))
	c.streams = streams(tier, written, read)
	c.chooseTiles(c.tileLength(nodes), widest)
	for k := range arrays {
		c.registers[k].inPlace = c.isDense(k)
	}
	c.findHazards(ops)
	c.compile(ops)
	if read+written >= level2 {
		c.prefetchInputs()
	}
	for k, r := range c.registers {
		if c.registers[k].buffer = c.scratch; k >= c.inputs || !r.inPlace {
			c.scratch += bufferSize(c.length * r.width)
		}
	}
	c.makeSteps()
	c.makeTable()
	return c
}

// bytesIn returns the size of a range of operands, leaving out those that are broadcast.
func (c *Chain) bytesIn(first, end int) (bytes int) {
	for k := first; k < end; k++ {
		if !c.isBroadcast(k) {
			bytes += c.len() * c.registers[k].width
		}
	}
	return bytes
}

// bufferSize adds a cache line, so that buffers start in different cache sets.
func bufferSize(bytes int) int {
	return numeric.RoundUp(bytes, simd.StreamAlignment) + simd.StreamAlignment
}

func alignedStart(memory []byte) unsafe.Pointer {
	start := unsafe.Pointer(unsafe.SliceData(memory))
	return unsafe.Add(start, -uintptr(start)%simd.StreamAlignment)
}

// level1 and level2 are the bytes that a chain counts on in each cache.
const level1, level2 = 24 << 10, 1 << 20

// tileLength returns how many elements of every register fit in L1 together.
func (c *Chain) tileLength(nodes []Node) int {
	const shortest, longest = 256, 2048
	bytes := 0
	for k, r := range c.registers {
		if k >= c.inputs || c.strides[k] != (axes{}) {
			bytes += r.width
		}
	}
	length := min(level1/bytes/shortest*shortest, longest)
	for _, node := range nodes {
		if k := &node.Op[node.DType]; k.Widths[0] == 2 && k.Cost >= 4 { // it may have a table of its results
			return max(length, simd.TabulateFrom)
		}
	}
	return max(length, shortest)
}

func (c *Chain) makeSteps() {
	for k, r := range c.registers[:len(c.Data)] {
		step := c.strides[k][c.split] * r.width
		switch {
		case c.byRows:
		case r.inPlace || step == 0:
			step *= c.tile[c.split]
		default:
			c.steps = nil
			return
		}
		c.steps = append(c.steps, step)
	}
}

func (c *Chain) makeTable() {
	operands := len(c.Data)
	for k := range operands {
		if c.tiles > 1 || c.byRows || !c.registers[k].inPlace || c.offsets[k] != 0 {
			return
		}
	}
	c.table = make([]unsafe.Pointer, len(c.registers))
	c.Data = c.table[:operands]
	if temporaries := c.registers[operands:]; len(temporaries) > 0 {
		start := alignedStart(make([]byte, c.scratch-temporaries[0].buffer+simd.StreamAlignment))
		for i, r := range temporaries {
			c.table[operands+i] = unsafe.Add(start, r.buffer-temporaries[0].buffer)
		}
	}
}
