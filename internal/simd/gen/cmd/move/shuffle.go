package main

// The limits of a move.Table.
const (
	maxWindows = 7
	maxVector  = 64
)

// A shuffler holds the registers of a loop over the steps of a shuffle.
type shuffler struct {
	*emitter
	table, dst, src, left, dstStep, srcStep gpr
}

func (s shuffler) tableField(name string) address {
	return address{base: s.table, field: "Table_" + name}
}

func (s shuffler) indices(window int) address { return s.tableField("Index").plus(window * maxVector) }

// emitShuffle has a loop for each number of windows and kind of store, with the table in registers.
func emitShuffle(e *emitter) {
	load := func(name string) gpr { return e.newGPR(field(name)) }
	s := shuffler{e, load("Table"), load("Dst"), load("Src"), load("Count"), load("DstStep"), load("SrcStep")}
	narrow := func() { s.variants(s.laneSteps) }
	if e.vector < maxVector {
		narrow()
		return
	}
	e.compute(s.left, "=", s.tableField("Vector"))
	e.choose(s.left, []arm{{"==", maxVector, func() { s.variants(s.permuteSteps) }}}, narrow)
}

func (s shuffler) variants(steps func(windows int, streaming bool)) {
	byWindows := func(streaming bool) {
		var arms []arm
		for windows := 1; windows <= maxWindows; windows++ {
			arms = append(arms, arm{"==", windows, func() {
				s.compute(s.left, "=", field("Count"))
				steps(windows, streaming)
			}})
		}
		s.compute(s.left, "=", s.tableField("Windows"))
		s.choose(s.left, arms, nil)
	}
	s.compute(s.left, "=", field("Streaming"))
	s.choose(s.left, []arm{{"==", 0, func() { byWindows(false) }}}, func() { byWindows(true) })
}

// offsets loads where each window lies, and how far ahead to prefetch. The first window is at src itself.
// After it the table is out of reach.
func (s shuffler) offsets(windows int) (offsets []gpr, ahead gpr) {
	const word = 8
	offsets = make([]gpr, windows)
	for w := 1; w < windows; w++ {
		offsets[w] = s.newGPR(s.tableField("Offset").plus(w * word))
	}
	s.compute(s.table, "=", field("Ahead"))
	return offsets, s.table
}

// prefetchWindows fetches the windows of a later step.
func (s shuffler) prefetchWindows(offsets []gpr, ahead gpr) {
	s.compute(s.src, "+=", ahead)
	for _, offset := range offsets {
		s.prefetch(at(s.src).by(offset))
	}
	s.compute(s.src, "-=", ahead)
}

// laneSteps makes 16 bytes a step, with two steps to a register where it has two lanes.
func (s shuffler) laneSteps(windows int, streaming bool) {
	indices := make([]vreg, windows)
	for w := range indices {
		indices[w] = s.newVector()
		s.broadcast(laneSize, indices[w], s.indices(w))
	}
	offsets, ahead := s.offsets(windows)
	put := s.storeLane
	if streaming {
		put = s.streamLane
	}
	steps := func(lanes int) {
		size := lanes * laneSize
		parts := make([]vreg, windows)
		for w := range parts {
			parts[w] = s.newVector()
		}
		for lane := range lanes {
			for w, part := range parts {
				s.loadLane(lane, part, at(s.src).by(offsets[w]))
			}
			s.compute(s.src, "+=", s.srcStep)
		}
		for w, part := range parts {
			s.lookUp(size, part, indices[w])
			if w > 0 {
				s.or(size, parts[0], part)
			}
		}
		for lane := range lanes {
			put(lane, at(s.dst), parts[0])
			s.compute(s.dst, "+=", s.dstStep)
		}
	}
	const unroll = 2
	s.when(s.left, ">=", unroll, func() {
		s.doWhile(s.left, ">=", unroll, func() {
			s.prefetchWindows(offsets, ahead)
			lanes := min(unroll, s.vector/laneSize)
			for range unroll / lanes {
				s.scope(func() { steps(lanes) })
			}
			s.compute(s.left, "-=", unroll)
		})
	})
	s.when(s.left, "!=", 0, func() { steps(1) })
}

// permuteSteps makes up to 64 bytes a step with AVX-512 VBMI, and stores only those that the table names.
func (s shuffler) permuteSteps(windows int, streaming bool) {
	x := s.machine.(*x86)
	indices := make([]vreg, windows)
	for w := range indices {
		indices[w] = s.newVector()
		s.load(maxVector, indices[w], s.indices(w))
	}
	x.setPermuteMasks(indices)
	offsets, ahead := s.offsets(windows)
	result := s.newVector()
	s.doWhile(s.left, "!=", 0, func() {
		s.prefetchWindows(offsets, ahead)
		for w, index := range indices {
			x.permute(w, result, index, at(s.src).by(offsets[w]))
		}
		if streaming {
			s.stream(maxVector, at(s.dst), result)
		} else {
			x.storePermuted(at(s.dst), result)
		}
		s.compute(s.src, "+=", s.srcStep)
		s.compute(s.dst, "+=", s.dstStep)
		s.compute(s.left, "-=", 1)
	})
}
