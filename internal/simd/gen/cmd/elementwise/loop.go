package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tenon/tenon/internal/simd/gen/vec"
)

// signature is that of elementwise.Routine.
const signature = "(dst, x, y, z unsafe.Pointer, n int, stream bool)"

var pointerNames = []string{"dst", "x", "y", "z"}

// A loop is one op on one dtype.
type loop struct {
	rule
	name     string
	key      dtype   // its index in the op's table
	operands []dtype // the result first
}

// entry returns the loop's elementwise.Kernel.
func (l loop) entry() string {
	var sizes []string
	cost, bytes := max(l.cost, 1), 0
	for _, d := range l.operands {
		sizes, bytes = append(sizes, fmt.Sprint(d.size)), bytes+d.size
	}
	routines := l.name
	if l.converted {
		routines = fmt.Sprintf("*converted(%s, castToF32From%s, castTo%[2]sFromF32, %d)", l.name, l.key.name, len(l.operands)-1)
	}
	tiers := strings.TrimPrefix("&"+routines, "&*")
	switch {
	case l.vector == nil:
		tiers = fmt.Sprintf("&tiers{%sGeneric}", l.name)
	case l.swapped:
		tiers = fmt.Sprintf("swapped(%s)", l.name)
	case l.isTabulated():
		tiers = fmt.Sprintf("tabulated(%s)", routines)
	case l.finish != "":
		tiers = fmt.Sprintf("exceptLarge(%s, %s)", l.name, l.finish)
	}
	return fmt.Sprintf("{%s, [4]uint8{%s}, %d, %d, %t}", tiers, strings.Join(sizes, ", "), cost, cost*bytes, l.streams())
}

// isTabulated reports whether looking a result up beats computing it, which for bfloat16 includes rounding by hand.
func (l loop) isTabulated() bool {
	if len(l.operands) != 2 || !l.operands[0].in(halves) || !l.operands[1].in(halves) {
		return false
	}
	return l.cost >= 5 || l.cost == 4 && l.operands[0].stored == vec.BF16
}

// fallback returns the loop in Go.
func (l loop) fallback() string {
	var arrays, values []string
	for k, d := range l.operands {
		name := []string{"out", "as", "bs", "cs"}[k]
		arrays = append(arrays, fmt.Sprintf("%s := elements[%s](%s, n)", name, d.goType, pointerNames[k]))
		values = append(values, fmt.Sprintf(d.read, name+"[i]"))
	}
	inputs := len(l.operands) - 1
	parameters := append(slices.Clone(pointerNames[:inputs+1]), "_", "_")[:4]
	return fmt.Sprintf("\nfunc %sGeneric(%s unsafe.Pointer, n int, _ bool) {\n%s\nfor i := range out {\n%s := %s\nout[i] = %s\n}\n}\n",
		l.name, strings.Join(parameters, ", "), strings.Join(arrays, "\n"),
		"a, b, c"[:3*inputs-2], strings.Join(values[1:], ", "), fmt.Sprintf(l.operands[0].write, l.scalar))
}

// streams reports whether the loop is likely to wait for memory, and is common enough to have a second version, with streaming stores.
func (l loop) streams() bool {
	widest := slices.MaxFunc(l.operands, func(a, b dtype) int { return a.size - b.size })
	return l.vector != nil && l.cost <= 1 && 2*l.operands[0].size >= widest.size && l.operands[0].size > 1
}

// paired reports whether bfloat16s are computed two to a lane; see inPairs.
func (l loop) paired() bool { return l.ieee && l.operands[0] == bf16 }

// laneOf returns the type to which an input is converted.
func (l loop) laneOf(input int) vec.Type {
	t := l.operands[input].lane()
	if last := l.operands[len(l.operands)-1]; l.operands[input] == boolean { // as wide as what it selects
		t = last.lane().Uint()
	}
	if l.lane.Size() > t.Size() {
		return l.lane
	}
	return t
}

// lanes returns the number of elements in one vector's worth of work.
func (l loop) lanes(f *vec.Func) int {
	if l.paired() {
		return f.Lanes(vec.BF16)
	}
	return min(f.Lanes(vec.Widest(l.operands[0].stored, l.operands[1].stored)), f.Lanes(l.laneOf(1)))
}

// isLong reports whether the op is a long chain of float arithmetic, which keeps the CPU from reading far ahead.
func (l loop) isLong() bool { return l.cost >= 4 && l.operands[0].stored.Float() }

// unroll returns how many vectors the main loop takes.
func (l loop) unroll() int {
	switch {
	case l.serial:
		return 1
	case l.cost > 1 || !l.streams() || l.operands[0].in(halves) && l.operands[1].in(halves):
		return 2
	}
	return 4
}

// loadedAs returns the type in which an input is computed.
func (l loop) loadedAs(input int) vec.Type {
	if l.paired() {
		return vec.BF16
	}
	return l.laneOf(input)
}

// compute returns a vector of results, ready to store. load returns the vector of an input, of the type loadedAs.
func (l loop) compute(f *vec.Func, load func(input int) vec.Vec) vec.Vec {
	var inputs []vec.Vec
	for k := 1; k < len(l.operands); k++ {
		v := load(k)
		if l.operands[k] == boolean && l.operands[len(l.operands)-1] == boolean { // any byte but 0 is true
			v = atMostOne(f, v)
		}
		inputs = append(inputs, v)
	}
	if l.paired() {
		return inPairs(f, l.vector, inputs)
	}
	return f.Convert(l.operands[0].stored, l.vector(f, inputs))
}

// inPairs computes the even and the odd bfloat16s where they lie, in the two halves of 32-bit lanes,
// which needs no shuffle. The NaNs of an IEEE operation have nothing in their low half, so rounding cannot harm them.
func inPairs(f *vec.Func, compute vectorFunc, inputs []vec.Vec) vec.Vec {
	upper := f.Bits(vec.U32, 0xffff0000)
	rounded := func(widen func(pairs vec.Vec) vec.Vec) vec.Vec {
		var wide []vec.Vec
		for _, v := range inputs {
			wide = append(wide, widen(v.As(vec.U32)).As(vec.F32))
		}
		bits := compute(f, wide).As(vec.U32)
		return f.Add(f.Add(bits, f.Bits(vec.U32, 0x7fff)), f.And(f.Shr(bits, 16), f.Const(vec.U32, 1)))
	}
	even := rounded(func(pairs vec.Vec) vec.Vec { return f.Shl(pairs, 16) })
	odd := rounded(func(pairs vec.Vec) vec.Vec { return f.And(pairs, upper) })
	return f.Or(f.Shr(even, 16), f.And(odd, upper)).As(vec.BF16)
}

// prefetchDistance is how many bytes ahead a loop asks for its operands.
const prefetchDistance = 1024

// prefetchRemainder asks for the lines of dst that follow the last whole chunk. They take ordinary stores,
// and a miss there would delay the streaming stores of the next call.
func (l loop) prefetchRemainder(f *vec.Func, dst, n vec.Int, chunk int) {
	size := vec.Imm(l.operands[0].stored.Size())
	whole := f.AndInt(n, vec.Imm(-chunk))
	f.If(whole.Less(n), func() {
		f.Prefetch(dst.At(0).Plus(f.MulInt(whole, size)))
		f.Prefetch(dst.At(-1).Plus(f.MulInt(n, size)))
	})
}

// withShortcut emits steps for the loop's shortcut, if it has one, and for the loop itself.
func (l loop) withShortcut(f *vec.Func, loader func(i int) func(input int) vec.Vec, steps func(loop)) {
	if l.shortcut == nil {
		steps(l)
		return
	}
	var inputs []vec.Vec
	for i := range l.unroll() {
		inputs = append(inputs, loader(i)(1))
	}
	unusual, short := l.shortcut.unusual(f, inputs), l
	short.vector = l.shortcut.vector
	f.IfElse(unusual.Any(), func() { steps(l) }, func() { steps(short) })
}

// emit is the loop in assembly.
func (l loop) emit(f *vec.Func) {
	n, lanes, unroll := f.Arg("n"), l.lanes(f), l.unroll()
	if l.operands[0].in(complexes) {
		f.Advance(n, n) // to count parts
	}
	var pointers []vec.Int
	for k := range l.operands {
		pointers = append(pointers, f.Arg(pointerNames[k]))
	}
	at := func(k, i int) vec.Addr { return pointers[k].At(i * lanes * l.operands[k].stored.Size()) }
	loader := func(i int) func(int) vec.Vec {
		return func(k int) vec.Vec { return f.LoadAs(l.loadedAs(k), l.operands[k].stored, at(k, i), vec.Whole(lanes)) }
	}
	advance := func(vectors int) {
		for k, d := range l.operands {
			f.Advance(vec.Imm(vectors*lanes*d.stored.Size()), pointers[k])
		}
	}
	prefetch := func(first int) {
		for k := first; k < len(pointers); k++ {
			for line := 0; line < unroll*lanes*l.operands[k].stored.Size(); line += 64 {
				f.Prefetch(pointers[k].At(prefetchDistance + line))
			}
		}
	}
	if l.streams() && f.Tier() != vec.NEON {
		f.If(f.Arg("stream").HasBit(0), func() {
			l.prefetchRemainder(f, pointers[0], n, unroll*lanes)
			f.Chunks(n, unroll*lanes, func() {
				prefetch(1)
				for i := range unroll {
					f.Stream(at(0, i), l.compute(f, loader(i)))
				}
				advance(unroll)
			})
		})
	}
	if unroll > 1 {
		f.Chunks(n, unroll*lanes, func() {
			if l.isLong() && f.Tier() != vec.NEON {
				prefetch(0)
			}
			steps := func(l loop) {
				together := min(l.cost+1, unroll) // a cheap op has no long chains to overlap
				for first := 0; first < unroll; first += together {
					f.Interleave(together, func(i int) { f.Store(at(0, first+i), vec.Whole(lanes), l.compute(f, loader(first+i))) })
				}
			}
			l.withShortcut(f, loader, steps)
			advance(unroll)
		})
	}
	l.emitTail(f, n, func(k int) vec.Addr { return at(k, 0) }, func() { advance(1) })
}

// emitTail computes the last n elements one vector at a time.
func (l loop) emitTail(f *vec.Func, n vec.Int, at func(operand int) vec.Addr, advance func()) {
	lanes := l.lanes(f)
	if l.cost < 4 { // the branches below would slow a cheap op, whose code is short anyway
		f.Sweep(n, lanes, 1, func(_ int, s vec.Span) {
			result := l.compute(f, func(k int) vec.Vec { return f.LoadAs(l.loadedAs(k), l.operands[k].stored, at(k), s) })
			if s.Partial() {
				f.StoreAndReturn(at(0), s, result)
			} else {
				f.Store(at(0), s, result)
			}
		}, func(int) { advance() })
		return
	}
	f.While(n.Greater(vec.Imm(0)), func() {
		result := l.compute(f, func(k int) vec.Vec {
			return f.Convert(l.loadedAs(k), f.LoadUpTo(l.operands[k].stored, at(k), n, lanes))
		})
		f.If(n.Less(vec.Imm(lanes)), func() { f.StoreAndReturn(at(0), f.First(n, lanes), result) })
		f.Store(at(0), vec.Whole(lanes), result)
		advance()
		f.Advance(vec.Imm(-lanes), n)
	})
}
