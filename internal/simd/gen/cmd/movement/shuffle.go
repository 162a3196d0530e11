package main

// The limits of a movement.Table.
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
	byWindows := func(steps func(windows int, kind storeKind), kind storeKind) func() {
		return func() {
			var cases []switchCase
			for windows := 1; windows <= maxWindows; windows++ {
				cases = append(cases, switchCase{"==", windows, func() {
					s.compute(s.left, "=", field("Count"))
					steps(windows, kind)
				}})
			}
			s.compute(s.left, "=", s.tableField("Windows"))
			s.choose(s.left, cases, nil)
		}
	}
	e.compute(s.left, "=", field("Streaming"))
	if e.vector == maxVector {
		e.choose(s.left, []switchCase{{"!=", 0, byWindows(s.permuteSteps, streamed)}}, byWindows(s.permuteSteps, spaced))
		return
	}
	e.choose(s.left, []switchCase{{"!=", 0, byWindows(s.laneSteps, streamed)}}, func() {
		e.choose(s.dstStep, []switchCase{{"==", laneSize, byWindows(s.laneSteps, packed)}}, byWindows(s.laneSteps, spaced))
	})
}

// A storeKind is how the results of steps reach memory.
type storeKind int

const (
	spaced   storeKind = iota // each on its own
	packed                    // end to end, so that several make one store
	streamed                  // packed, and past the caches
)

// offsets loads where each window lies, and the address to prefetch. The first window is at src itself.
// It overwrites the register that points to the table.
func (s shuffler) offsets(windows int) (offsets []gpr, later gpr) {
	const word = 8
	offsets = make([]gpr, windows)
	for w := 1; w < windows; w++ {
		offsets[w] = s.newGPR(s.tableField("Offset").plus(w * word))
	}
	s.compute(s.table, "=", field("Ahead"))
	s.compute(s.table, "+=", s.src)
	return offsets, s.table
}

// prefetchStep fetches a later step's windows, and its destination on the guess that dst goes on as it is.
func (s shuffler) prefetchStep(kind storeKind, offsets []gpr, later gpr) {
	if kind != streamed {
		s.prefetch(at(s.dst).plus(32 * lineSize))
	}
	for _, offset := range offsets {
		s.prefetch(at(later).by(offset))
	}
}

// laneSteps makes 16 bytes a step, with two steps to a register where it has two lanes.
func (s shuffler) laneSteps(windows int, kind storeKind) {
	indices := make([]vreg, windows)
	for w := range indices {
		indices[w] = s.newVector()
		s.broadcast(laneSize, indices[w], s.indices(w))
	}
	offsets, later := s.offsets(windows)
	// Steps come in groups that cover about a cache line or two of a dense source. A group loads before
	// it stores, as Intel's cores stall a load behind an earlier store to the same place in another page.
	group := max(2, lineSize/laneSize/windows)
	groupStep := s.newGPR(s.srcStep)
	s.compute(groupStep, "*=", group)
	for _, steps := range []int{group, 1} {
		s.eachGroup(s.left, steps, func() {
			if steps > 1 {
				s.prefetchStep(kind, offsets, later)
				s.compute(later, "+=", groupStep)
			}
			lanes := min(steps, s.vector/laneSize)
			results := make([]vreg, steps/lanes)
			for i := range results {
				results[i] = s.gather(lanes, offsets, indices)
			}
			for i, v := range results {
				s.storeSteps(kind, i*lanes, lanes, v)
			}
			if kind != spaced {
				s.compute(s.dst, "+=", steps*laneSize)
			}
		})
	}
}

// gather returns a register with the result of one step in each of its first lanes.
func (s shuffler) gather(lanes int, offsets []gpr, indices []vreg) vreg {
	parts := make([]vreg, len(offsets))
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
		s.lookUp(lanes*laneSize, part, indices[w])
		if w > 0 {
			s.or(lanes*laneSize, parts[0], part)
			s.release(part)
		}
	}
	return parts[0]
}

// storeSteps stores lanes results, which come after done others of their group.
func (s shuffler) storeSteps(kind storeKind, done, lanes int, v vreg) {
	switch kind {
	case streamed:
		s.stream(lanes*laneSize, at(s.dst).plus(done*laneSize), v)
	case packed:
		s.store(lanes*laneSize, at(s.dst).plus(done*laneSize), v)
	case spaced:
		for lane := range lanes {
			s.storeLane(lane, at(s.dst), v)
			s.compute(s.dst, "+=", s.dstStep)
		}
	}
}

// permuteSteps makes up to 64 bytes a step with AVX-512 VBMI, and stores only those that the table names.
func (s shuffler) permuteSteps(windows int, kind storeKind) {
	x := s.machine.(*x86)
	indices := make([]vreg, windows)
	for w := range indices {
		indices[w] = s.newVector()
		s.load(maxVector, indices[w], s.indices(w))
	}
	x.setPermuteMasks(indices)
	offsets, later := s.offsets(windows)
	for _, steps := range []int{max(2, 4/windows), 1} {
		s.eachGroup(s.left, steps, func() {
			results := make([]vreg, steps)
			for i := range results {
				results[i] = s.newVector()
				s.prefetchStep(kind, offsets, later)
				for w, index := range indices {
					x.permute(w, results[i], index, at(s.src).by(offsets[w]))
				}
				s.compute(later, "+=", s.srcStep)
				s.compute(s.src, "+=", s.srcStep)
			}
			for _, v := range results {
				if kind == streamed {
					s.stream(maxVector, at(s.dst), v)
				} else {
					x.storePermuted(at(s.dst), v)
				}
				s.compute(s.dst, "+=", s.dstStep)
			}
		})
	}
}
