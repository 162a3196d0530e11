package vec

import (
	"fmt"
	"hash/crc32"
)

// LoadUpTo reads a whole vector if n is at least lanes, and otherwise the first n elements.
// With [Func.StoreAndReturn] it lets one copy of some code serve whole vectors and the partial one.
func (f *Func) LoadUpTo(t Type, a Addr, n Int, lanes int) Vec {
	d := f.newVec(t, lanes)
	f.IfElse(n.AtLeast(Imm(lanes)), func() { f.machine.load(d, a) }, func() { f.machine.loadFirst(d, a, f.First(n, lanes)) })
	return d
}

// StoreAndReturn writes a partial vector and ends the routine. Without masks that takes many instructions, so the
// routines of a file whose registers agree jump to one copy of them. A call, as loads would need, costs too much.
func (f *Func) StoreAndReturn(a Addr, s Span, v Vec) {
	if f.tier == AVX512 {
		f.Store(a, s, v)
		f.Return()
		return
	}
	labels := f.labels
	f.labels = 0 // so that equal code has equal labels
	var start int
	f.emit(step{write: func() { start = f.machine.written() }})
	f.Store(a, s, v)
	f.Return()
	f.emit(step{write: func() { f.machine.shareFrom(start) }})
	f.labels = labels
}

// tailName goes by the code, so that a change to one routine leaves the others' text alone.
func tailName(code []byte) string { return fmt.Sprintf("tail%08x<>", crc32.ChecksumIEEE(code)) }
