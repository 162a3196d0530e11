package elementwise

import (
	"slices"
	"unsafe"

	simd "github.com/tenon/tenon/internal/simd/elementwise"
	"github.com/tenon/tenon/tensor"
)

// An operation is a node, or a copy to an output, on registers.
type operation struct {
	routine simd.Routine
	result  int
	args    []int
	uses    int // by later operations

	interpreter simd.Interpreter // nil if none computes it
	opcode      simd.Opcode
	dtype       tensor.DType
}

// A stage is one call for each tile: of a routine on registers, the result first, or of an interpreter.
type stage struct {
	routine simd.Routine
	at      [4]int

	interpreter simd.Interpreter
	code        []simd.Instruction
}

// allocate gives each value a register. A result is computed in its output's, and temporaries are reused.
func (c *Chain) allocate(nodes []Node, results []int) (ops []operation) {
	home, uses := make([]int, c.inputs+len(nodes)), make([]int, c.inputs+len(nodes))
	for v := range c.inputs {
		home[v] = v
	}
	for _, node := range nodes {
		for _, v := range node.Args {
			uses[v]++
		}
	}
	var free []int
	for i, node := range nodes {
		k, value := &node.Op[node.DType], c.inputs+i
		op := operation{routine: k.Routine(c.tier), uses: uses[value], dtype: node.DType}
		if code, ok := simd.OpcodeOf(node.Op); ok {
			op.interpreter, op.opcode = simd.InterpreterFor(c.tier, node.DType), code
		}
		for _, v := range node.Args {
			op.args = append(op.args, home[v])
			if uses[v]--; uses[v] == 0 && home[v] >= len(c.Data) {
				free = append(free, home[v])
			}
		}
		width := int(k.Widths[0])
		if output := slices.Index(results, value); output >= 0 {
			op.result = c.inputs + output
		} else if at := slices.IndexFunc(free, func(r int) bool { return c.registers[r].width == width }); at >= 0 {
			op.result = free[at]
			free = slices.Delete(free, at, at+1)
		} else {
			op.result, c.registers = len(c.registers), append(c.registers, register{width: width})
		}
		c.registers[op.result].reread = op.uses > 0
		home[value], ops = op.result, append(ops, op)
		c.work += estimate(k, c.len())
	}
	for output, v := range results {
		if r := c.inputs + output; home[v] != r {
			ops = append(ops, operation{routine: copier(c.registers[r].width), result: r, args: []int{home[v]}})
			c.registers[home[v]].reread = true
			c.work += estimate(&simd.Abs[tensor.U8], c.len()*c.registers[r].width) // a copy too
		}
	}
	return ops
}

func copier(width int) simd.Routine {
	return func(dst, x, _, _ unsafe.Pointer, n int, _ bool) {
		copy(unsafe.Slice((*byte)(dst), n*width), unsafe.Slice((*byte)(x), n*width))
	}
}

func (c *Chain) isOutput(r int) bool { return c.inputs <= r && r < len(c.Data) }

// findHazards goes backwards. An input in a buffer has none, since it is read at the start of a tile.
func (c *Chain) findHazards(ops []operation) {
	var readLater []int
	for _, op := range slices.Backward(ops) {
		for _, input := range readLater {
			if c.isOutput(op.result) && c.strides[input] == c.strides[op.result] {
				c.hazards = append(c.hazards, hazard{input, op.result})
			}
		}
		for _, r := range op.args {
			if r < c.inputs && c.registers[r].inPlace && !slices.Contains(readLater, r) {
				readLater = append(readLater, r)
			}
		}
	}
}

// compile makes one stage of each run of operations that an interpreter computes.
func (c *Chain) compile(ops []operation) {
	for k := range c.inputs { // an interpreter takes a scalar as it is, but a routine needs a buffer full of it
		needsAll := func(op operation) bool { return op.interpreter == nil && slices.Contains(op.args, k) }
		if c.isUniform(k) && !slices.ContainsFunc(ops, needsAll) {
			c.registers[k].inPlace = true
		}
	}
	for len(ops) > 0 {
		n, first := 1, ops[0]
		if first.interpreter == nil {
			s := stage{routine: first.routine, at: [4]int{first.result}}
			copy(s.at[1:], first.args)
			c.stages = append(c.stages, s)
		} else {
			for n < len(ops) && ops[n].interpreter != nil && ops[n].dtype == first.dtype {
				n++
			}
			c.stages = append(c.stages, stage{interpreter: first.interpreter, code: c.assemble(ops[:n])})
		}
		ops = ops[n:]
	}
}

// prefetchInputs has each dense input fetched by the interpreter that reads it first, whose branches keep the CPU from
// running far enough ahead. Divisions and roots do that if they can, since they leave the load ports idle for long.
func (c *Chain) prefetchInputs() {
	seen := make([]bool, c.inputs)
	for _, s := range c.stages {
		var slow, fast []*simd.Instruction
		var streams []int64
		for i := range s.code {
			in := &s.code[i]
			if in.Code&simd.OpSqrt != 0 || in.Code&simd.OpDiv == simd.OpDiv {
				slow = append(slow, in)
			} else {
				fast = append(fast, in)
			}
			for _, field := range []int64{in.First, in.Second} {
				if k := int(field / pointerSize); k < c.inputs && !seen[k] && c.registers[k].inPlace && !c.isBroadcast(k) {
					seen[k], streams = true, append(streams, field)
				}
			}
		}
		for i, in := range append(slow, fast...)[:min(len(streams), len(s.code))] {
			in.Code, in.Ahead = in.Code|simd.Prefetch, streams[i]
		}
	}
}

const pointerSize = int64(unsafe.Sizeof(unsafe.Pointer(nil)))

// assemble keeps a result in the accumulator, and does not store it, if only the next operation uses it.
func (c *Chain) assemble(ops []operation) []simd.Instruction {
	code := make([]simd.Instruction, len(ops))
	isScalar := func(r int) bool { return r < c.inputs && c.isUniform(r) }
	for i, op := range ops {
		first, second := op.args[0], op.args[len(op.args)-1]
		in := simd.Instruction{Code: op.opcode | simd.Store, Result: int64(op.result) * pointerSize}
		held := i > 0 && slices.Contains(op.args, ops[i-1].result)
		if held && first != ops[i-1].result || !held && isScalar(first) && !isScalar(second) {
			first, second, in.Code = second, first, in.Code|simd.Reversed
		}
		switch {
		case held && ops[i-1].uses == 1 && !c.isOutput(first):
			code[i-1].Code &^= simd.Store
		case !held && isScalar(first):
			in.Code |= simd.Load | simd.ScalarFirst
		case !held:
			in.Code |= simd.Load
		}
		if isScalar(second) {
			in.Code |= simd.ScalarSecond
		}
		in.First, in.Second = int64(first)*pointerSize, int64(second)*pointerSize
		code[i] = in
	}
	return code
}
