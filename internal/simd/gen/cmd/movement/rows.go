package main

// lookahead is movement.Lookahead.
const lookahead = 8

// A rowWalk holds the registers of a loop over a Block's rows.
type rowWalk struct {
	*emitter
	dst, src, run, left, dstStep, srcStep, ahead gpr
	index                                        gpr // the next entry of Block.Index; 0 if the rows are evenly spaced
}

// walkRows emits body twice: for evenly spaced source rows, and for indexed ones.
func walkRows(e *emitter, body func(w rowWalk)) {
	w := newRowWalk(e)
	index := e.newGPR(field("Index"))
	e.choose(index, []switchCase{{"==", 0, func() { body(w) }}}, func() {
		w.index = index
		body(w)
	})
}

func newRowWalk(e *emitter) rowWalk {
	load := func(name string) gpr { return e.newGPR(field(name)) }
	return rowWalk{
		emitter: e, dst: load("Dst"), src: load("Src"), run: load("Run"), left: load("Count"),
		dstStep: load("DstStep"), srcStep: load("SrcStep"), ahead: load("Ahead"),
	}
}

// eachRow emits a loop that runs body with dst and src at each row. If prefetching, it also updates ahead.
func (w rowWalk) eachRow(prefetching bool, body func()) {
	w.doWhile(w.left, "!=", 0, func() {
		w.oneRow(prefetching, body)
		w.compute(w.left, "-=", 1)
	})
}

func (w rowWalk) oneRow(prefetching bool, body func()) {
	if w.index != 0 {
		w.seekIndexed(prefetching)
	}
	body()
	w.compute(w.dst, "+=", w.dstStep)
	if w.index == 0 {
		w.compute(w.src, "+=", w.srcStep)
	}
}

func (w rowWalk) seekIndexed(prefetching bool) {
	const word = 8
	w.compute(w.src, "=", at(w.index))
	if prefetching {
		w.compute(w.ahead, "=", at(w.index).plus(lookahead*word))
		w.compute(w.ahead, "-=", w.src)
	}
	w.compute(w.src, "+=", field("Src"))
	w.compute(w.index, "+=", word)
}

// emitRows has a loop for each class of row length, so that a short row takes one or two moves.
func emitRows(e *emitter) {
	walkRows(e, func(w rowWalk) {
		dstAhead := w.newGPR(field("DstAhead"))
		var classes []switchCase
		for size := 1; size <= lineSize; size *= 2 {
			classes = append(classes, switchCase{"<", 2 * size, func() { w.shortRows(size, dstAhead) }})
		}
		w.choose(w.run, classes, func() { w.longRows(dstAhead) })
	})
}

// shortRows copies rows of at least size bytes, and less than twice that.
func (w rowWalk) shortRows(size int, dstAhead gpr) {
	prefetch := func(offset int) {
		w.prefetch(at(w.src).by(w.ahead).plus(offset))
		w.prefetch(at(w.dst).by(dstAhead).plus(offset))
	}
	loop := func(longest int, move func()) {
		if size < laneSize && w.index == 0 {
			w.tinyRows(func() { prefetch(0) }, move)
			return
		}
		w.eachRow(true, func() {
			for offset := 0; offset < longest; offset += lineSize {
				prefetch(offset)
			}
			move()
		})
	}
	exact := func() { loop(size, func() { w.copy(size, at(w.dst), at(w.src)) }) }
	if size == 1 {
		exact()
		return
	}
	w.choose(w.run, []switchCase{{"==", size, exact}}, func() {
		loop(2*size, func() { w.copyEnds(size, w.dst, w.src, w.run) })
	})
}

// tinyRows takes several rows in each iteration, with one prefetch for them all.
func (w rowWalk) tinyRows(prefetch, move func()) {
	const group = 4
	w.eachGroup(w.left, group, func() {
		prefetch()
		for range group {
			w.oneRow(false, move)
		}
	})
	w.eachGroup(w.left, 1, func() { w.oneRow(false, move) })
}

// longRows copies the ends of each row unaligned, and what lies between a cache line of dst at a time.
func (w rowWalk) longRows(dstAhead gpr) {
	w.eachRow(true, func() {
		w.prefetch(at(w.src).by(w.ahead))
		w.prefetch(at(w.dst).by(dstAhead))
		w.copy(lineSize, at(w.dst), at(w.src))
		to, from, last := w.innerLines()
		w.doWhile(to, "<", last, func() {
			w.prefetch(at(from).by(w.ahead).plus(lineSize - 1))
			w.prefetch(at(to).by(dstAhead))
			w.copy(lineSize, at(to), at(from))
			w.compute(to, "+=", lineSize)
			w.compute(from, "+=", lineSize)
		})
		w.copy(lineSize, at(last), at(w.src).by(w.run).plus(-lineSize))
	})
}

// innerLines returns the first line boundary after dst, the matching source, and the row's last 64 bytes.
func (w rowWalk) innerLines() (to, from, last gpr) {
	to = w.newGPR(w.dst)
	w.compute(to, "+=", lineSize)
	w.compute(to, "&=", -lineSize)
	from = w.newGPR(to)
	w.compute(from, "-=", w.dst)
	w.compute(from, "+=", w.src)
	last = w.newGPR(w.dst)
	w.compute(last, "+=", w.run)
	w.compute(last, "-=", lineSize)
	return to, from, last
}

// emitSplat stores a register of copies of each row's element, with the last store overlapping.
func emitSplat(e *emitter) {
	w := newRowWalk(e)
	var widths []switchCase
	for width := 1; width <= laneSize; width *= 2 {
		widths = append(widths, switchCase{"==", width, func() { w.splatRows(width) }})
	}
	w.choose(w.newGPR(field("Width")), widths, nil)
}

func (w rowWalk) splatRows(width int) {
	v := w.newVector()
	put := func(size int, to address) {
		for offset := 0; offset < size; offset += w.vector {
			w.store(min(size, w.vector), to.plus(offset), v)
		}
	}
	rows := func(size int, middle func()) {
		w.eachRow(false, func() {
			w.broadcast(width, v, at(w.src))
			put(size, at(w.dst))
			middle()
			put(size, at(w.dst).by(w.run).plus(-size))
		})
	}
	var classes []switchCase
	for size := laneSize; size <= lineSize; size *= 2 {
		classes = append(classes, switchCase{"<=", 2 * size, func() { rows(size, func() {}) }})
	}
	w.choose(w.run, classes, func() {
		rows(lineSize, func() {
			to, phase, last := w.innerLines()
			// Stay in step with the elements when dst is not a multiple of their width.
			w.compute(phase, "=", w.dst)
			w.compute(phase, "&=", width-1)
			w.compute(to, "+=", phase)
			w.doWhile(to, "<", last, func() {
				w.prefetch(at(to).by(w.ahead))
				put(lineSize, at(to))
				w.compute(to, "+=", lineSize)
			})
		})
	})
}

func emitPrefetch(e *emitter) {
	src, left := e.newGPR(field("Src")), e.newGPR(field("Run"))
	e.doWhile(left, ">", 0, func() {
		e.prefetch(at(src))
		e.compute(src, "+=", lineSize)
		e.compute(left, "-=", lineSize)
	})
}
