package main

// emitStream writes whole cache lines with non-temporal stores, and never mixes the two kinds of
// store in one line. Where a row ends inside a line and the next row continues it, the line is
// put together on the stack.
func emitStream(e *emitter) {
	walkRows(e, func(w rowWalk) {
		to, from, n := w.newGPR(nil), w.newGPR(nil), w.newGPR(nil)
		advance := func(bytes value) {
			w.compute(to, "+=", bytes)
			w.compute(from, "+=", bytes)
		}
		// ifJoined chooses by whether this row touches its neighbour. It has none when left is edge.
		ifJoined := func(edge value, joined, alone func()) {
			w.choose(w.left, []switchCase{{"!=", edge, func() {
				w.choose(w.run, []switchCase{{"==", w.dstStep, joined}}, alone)
			}}}, alone)
		}
		partial := func() { copyPartialLine(e, to, from, n) }

		w.eachRow(true, func() {
			w.compute(to, "=", w.dst)
			w.compute(from, "=", w.src)
			w.prefetch(at(from).by(w.ahead))

			w.compute(n, "=", 0)
			w.compute(n, "-=", to)
			w.compute(n, "&=", lineSize-1)
			w.when(n, "!=", 0, func() {
				ifJoined(field("Count"), func() {
					w.copy(lineSize, stack.plus(lineSize), at(from))
					w.transfer(lineSize, at(to).by(n).plus(-lineSize), stack.by(n), w.stream)
				}, func() {
					w.prefetch(at(to).by(w.dstStep))
					partial()
				})
				advance(n)
			})

			w.compute(n, "=", w.dst)
			w.compute(n, "+=", w.run)
			w.compute(n, "&=", -lineSize)
			w.doWhile(to, "!=", n, func() {
				w.prefetch(at(from).by(w.ahead).plus(lineSize - 1))
				w.transfer(lineSize, at(to), at(from), w.stream)
				advance(lineSize)
			})

			w.compute(n, "=", w.dst)
			w.compute(n, "+=", w.run)
			w.compute(n, "-=", to)
			w.when(n, "!=", 0, func() {
				w.prefetch(at(from).by(w.ahead).plus(lineSize - 1))
				ifJoined(1, func() {
					w.copy(lineSize, stack, at(from).by(n).plus(-lineSize))
				}, func() {
					w.prefetch(at(to).by(w.dstStep))
					partial()
				})
			})
		})
	})
}

// copyPartialLine copies exactly n bytes, from 1 to 63.
func copyPartialLine(e *emitter, to, from, n gpr) {
	var classes []switchCase
	for size := lineSize / 2; size > 1; size /= 2 {
		classes = append(classes, switchCase{">=", size, func() { e.copyEnds(size, to, from, n) }})
	}
	e.choose(n, classes, func() { e.copy(1, at(to), at(from)) })
}
