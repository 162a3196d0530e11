package reduce

import (
	"unsafe"

	simd "github.com/tenon/tenon/internal/simd/reduce"
	"github.com/tenon/tenon/tensor"
)

// CumSum gives the running sums along one axis, in the dtype that Sum gives.
var CumSum = Op{panel: (*worker).scan, ordered: true, serial: true, maps: true, widens: true, short: 8, cost: 3}

// scan starts each tile from the last sum of the one before, so that sums never move against the sign of a term.
// That sum's rounding error is carried along too, which keeps a long line as accurate as a pairwise sum.
func (w *worker) scan() {
	if w.scalar {
		scalarScans[w.stored](w)
		return
	}
	carry := w.push()
	clear(w.words(carry, 0))
	clear(w.words(carry, 1))
	w.tile.Given[0], w.tile.Given[1] = carry.at(0), carry.at(1)
	w.sweepLeaves(&sweep{visit: rewrite, pass: &simd.Scan}, 0, w.leaves, carry)
}

// scansAsScalars reports whether a plain loop beats vectors. It does on short lines, whose sums overlap
// with their neighbours', and on integers that vectors would first have to widen in a buffer.
func (p *plan) scansAsScalars() bool {
	const shortLine = 16
	if !p.op.serial || scalarScans[p.stored] == nil || p.stored == p.output && p.length > shortLine {
		return false
	}
	return p.reduced.distance(p.reduced.Rank-1) <= p.kept.distance(p.kept.Rank-1) || p.kept.last()*p.size < narrowestRow
}

var scalarScans = [...]func(*worker){
	tensor.I8: scanScalars[int8, int64], tensor.I16: scanScalars[int16, int64], tensor.I32: scanScalars[int32, int64], tensor.I64: scanScalars[int64, int64],
	tensor.U8: scanScalars[uint8, int64], tensor.U16: scanScalars[uint16, int64], tensor.U32: scanScalars[uint32, int64], tensor.U64: scanScalars[int64, int64],
	tensor.F32: scanScalars[float32, float32], tensor.F64: scanScalars[float64, float64],
}

type scanned interface {
	int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | float32 | float64
}

// scanScalars takes a panel of whole lines, which are evenly spaced.
func scanScalars[T, Sum scanned](w *worker) {
	x := rowOf[T](w.data[source], w.panel.offsets[source]+w.reduced.Offsets[source], w.kept.step(source))
	y := rowOf[Sum](w.data[result], w.panel.offsets[result]+w.reduced.Offsets[result], w.kept.step(result))
	xStep, yStep, length := w.reduced.step(source), w.reduced.step(result), w.length
	switch dense := xStep == 1 && yStep == 1; {
	case dense && length <= 4:
		scanTiny(y, x, w.panel.count, length)
		return
	case dense:
		scanDense(y, x, w.panel.count, length)
		return
	}
	for line := range w.panel.count {
		from, to, total := rowOf[T](unsafe.Pointer(x.at(line)), 0, xStep), rowOf[Sum](unsafe.Pointer(y.at(line)), 0, yStep), Sum(0)
		for i := range length {
			total += Sum(*from.at(i))
			*to.at(i) = total
		}
	}
}

func scanDense[T, Sum scanned](y stridedRow[Sum], x stridedRow[T], lines, length int) {
	for line := range lines {
		from, to := rowOf[T](unsafe.Pointer(x.at(line)), 0, 1), rowOf[Sum](unsafe.Pointer(y.at(line)), 0, 1)
		total, i := Sum(0), 0
		for ; i+4 <= length; i += 4 {
			terms, sums := (*[4]T)(unsafe.Pointer(from.at(i))), (*[4]Sum)(unsafe.Pointer(to.at(i)))
			a := total + Sum(terms[0])
			b := a + Sum(terms[1])
			c := b + Sum(terms[2])
			total = c + Sum(terms[3])
			sums[0], sums[1], sums[2], sums[3] = a, b, c, total
		}
		for ; i < length; i++ {
			total += Sum(*from.at(i))
			*to.at(i) = total
		}
	}
}

// scanTiny is scanDense with no loop along a line, of up to 4 elements.
func scanTiny[T, Sum scanned](y stridedRow[Sum], x stridedRow[T], lines, length int) {
	for line := range lines {
		from, to := rowOf[T](unsafe.Pointer(x.at(line)), 0, 1), rowOf[Sum](unsafe.Pointer(y.at(line)), 0, 1)
		total := Sum(*from.at(0))
		if *to.at(0) = total; length > 1 {
			total += Sum(*from.at(1))
			*to.at(1) = total
		}
		if length > 2 {
			total += Sum(*from.at(2))
			*to.at(2) = total
		}
		if length > 3 {
			*to.at(3) = total + Sum(*from.at(3))
		}
	}
}
