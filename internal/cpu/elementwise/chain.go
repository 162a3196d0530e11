package elementwise

import (
	"slices"
	"time"
	"unsafe"

	"github.com/tenon/tenon/internal/core/isa"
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

// A Chain computes several ops in one pass, for operands of a fixed layout. It takes a tile through all the ops
// before the next, so the values between them stay in L1. They come from the ops' own routines, so the bits are the same.
type Chain struct {
	// Data holds the address of each operand's element [0, …, 0]. The caller sets it before each Run.
	Data []unsafe.Pointer

	tier   isa.Tier
	inputs int
	tiling
	code      []instruction
	registers []register // the operands, and then the temporaries
	scratch   int        // the bytes in all the buffers
	work      time.Duration
	body      func(first, end int) // runTiles, made once
}

// A register is where one value of a tile lies: in an operand, or in a buffer.
type register struct {
	width  int
	buffer int // the offset of its buffer in the scratch memory

	// These are for an output. laterInputs are still to be read when it is written, so if it is one of them in this run,
	// it is delayed: it goes through its buffer.
	laterInputs []int
	delayed     bool
}

// An instruction calls a routine on registers, the destination first.
type instruction struct {
	routine simd.Routine
	at      [4]int
}

// NewChain plans a chain. The arrays are the inputs and then the outputs, which get the values that results names.
// The outputs have one shape. Each may be the very same view as an input, and must not otherwise overlap an operand.
func NewChain(tier isa.Tier, arrays []Array, nodes []Node, results []int) *Chain {
	c := &Chain{tier: tier, inputs: len(arrays) - len(results), Data: make([]unsafe.Pointer, len(arrays))}
	c.body = c.runTiles
	for _, a := range arrays {
		c.registers = append(c.registers, register{width: a.Width})
	}
	c.simplify(arrays, c.inputs)
	c.compile(nodes, results)
	c.chooseTiles(c.tileLength())
	for i := range c.registers {
		c.registers[i].buffer = c.scratch
		c.scratch += (c.length*c.registers[i].width + 2*simd.StreamAlignment - 1) &^ (simd.StreamAlignment - 1)
	}
	return c
}

// tileLength returns how many elements of every register fit in L1 together.
func (c *Chain) tileLength() int {
	const budget, shortest, longest = 24 << 10, 256, 2048
	bytes := 0
	for _, r := range c.registers {
		bytes += r.width
	}
	return min(max(budget/bytes/shortest*shortest, shortest), longest)
}

// compile gives each value a register. A result is computed in its output's, and temporaries are reused.
func (c *Chain) compile(nodes []Node, results []int) {
	home, lastUse := make([]int, c.inputs+len(nodes)), make([]int, c.inputs+len(nodes))
	for v := range c.inputs {
		home[v] = v
	}
	for i, node := range nodes {
		for _, v := range node.Args {
			lastUse[v] = i
		}
	}
	var free []int
	for i, node := range nodes {
		k := &node.Op[node.DType]
		in := instruction{routine: k.Routine(c.tier)}
		for j, v := range node.Args {
			if in.at[1+j] = home[v]; lastUse[v] == i && home[v] >= len(c.Data) && !slices.Contains(free, home[v]) {
				free = append(free, home[v])
			}
		}
		width := int(k.Widths[0])
		if output := slices.Index(results, c.inputs+i); output >= 0 {
			in.at[0] = c.inputs + output
		} else if at := slices.IndexFunc(free, func(r int) bool { return c.registers[r].width == width }); at >= 0 {
			in.at[0] = free[at]
			free = slices.Delete(free, at, at+1)
		} else {
			in.at[0], c.registers = len(c.registers), append(c.registers, register{width: width})
		}
		home[c.inputs+i] = in.at[0]
		c.emit(in, len(node.Args))
		c.work += estimate(k, c.len())
	}
	for output, v := range results {
		if r := c.inputs + output; home[v] != r {
			c.emit(instruction{routine: copier(c.registers[r].width), at: [4]int{r, home[v]}}, 1)
			c.work += estimate(&simd.Abs[tensor.U8], c.len()*c.registers[r].width)
		}
	}
}

// emit appends an instruction, and notes its inputs as read after the outputs that are already written.
func (c *Chain) emit(in instruction, args int) {
	for _, earlier := range c.code {
		if written := earlier.at[0]; written < len(c.Data) {
			r := &c.registers[written]
			for _, input := range in.at[1 : 1+args] {
				if input < c.inputs && c.strides[input] == c.strides[written] && !slices.Contains(r.laterInputs, input) {
					r.laterInputs = append(r.laterInputs, input)
				}
			}
		}
	}
	c.code = append(c.code, in)
}

func copier(width int) simd.Routine {
	return func(dst, x, _, _ unsafe.Pointer, n int, _ bool) {
		copy(unsafe.Slice((*byte)(dst), n*width), unsafe.Slice((*byte)(x), n*width))
	}
}
