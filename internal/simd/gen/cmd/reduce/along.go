package main

import "github.com/tenon/tenon/internal/simd/gen/vec"

// groupVectors is how many vectors are joined as a tree before they reach an accumulator. reduce.MaxLength relies on it.
const groupVectors = 4

// along emits a pass over lines whose elements are adjacent. The lanes of a vector belong to one line.
func (e *emitter) along() {
	src, dst := e.field(srcData), e.field(dstData)
	e.line = e.IntVar(vec.Imm(0))
	lines := e.field(lineCount)
	if e.batched && e.lane.Size() >= 4 {
		e.batches(src, lines)
	}
	e.Chunks(lines, 1, func() {
		e.alongLine(e.newCursor(src, dst))
		e.Advance(e.field(srcLine), src)
		if e.writes() {
			e.Advance(e.field(dstLine), dst)
		}
		e.Advance(vec.Imm(1), e.line)
	})
}

func (e *emitter) alongLine(c *cursor) {
	lanes, left := e.Lanes(e.lane), e.field(lineLength)
	line := e.prepared(func(p vec.Int) vec.Vec { return e.Broadcast(e.lane, p.At(0)) })
	if e.numbered {
		e.Set(c.position, e.Add(c.position, e.Iota(e.lane.Int())))
	}
	loop := func(vectors int, totals values) {
		e.Chunks(left, vectors*lanes, func() {
			e.prefetch(c, vectors)
			e.group(c, vectors, vec.Whole(lanes), line, totals)
			if e.Advance(vec.Imm(vectors*lanes*e.src.Size()), c.x); e.writes() {
				e.Advance(vec.Imm(vectors*lanes*e.dst.Size()), c.y)
			}
			e.passPositions(c, vectors*lanes)
		})
	}
	totals := e.newTotals()
	if !e.lane.Float() && e.src.Size() < e.lane.Size() {
		e.sumPacked(c, left, totals[0])
	}
	loop(groupVectors, totals)
	e.If(left.Greater(vec.Imm(0)), func() {
		rest := e.newTotals()
		loop(1, rest)
		e.If(left.Greater(vec.Imm(0)), func() { e.group(c, 1, e.First(left, lanes), line, rest) })
		e.accumulate(totals, rest)
	})
	if e.scans {
		totals = twoSum(e, line[0], line[1])
	} else if e.monoid != nil {
		totals = e.monoid.joinLanes(e, totals)
	}
	for i, total := range totals {
		e.Store(e.ofLine(firstTotal.nth(i)).At(0), vec.Whole(1), total)
	}
}

// sumPacked emits a loop that adds narrow integers to 64-bit lanes. It loads whole vectors and adds neighbouring lanes,
// which takes far fewer instructions than widening each element. Signed ones are biased to be unsigned.
func (e *emitter) sumPacked(c *cursor, left vec.Int, total vec.Vec) {
	const vectors = 8
	wider := map[vec.Type]vec.Type{vec.U8: vec.U16, vec.U16: vec.U32, vec.U32: vec.U64}
	addPairs := func(v vec.Vec) vec.Vec {
		bits, t := 8*v.Type().Size(), wider[v.Type()]
		return e.Add(e.And(v.As(t), e.Bits(t, 1<<bits-1)), e.Shr(v.As(t), bits))
	}
	t, bias := e.src.Uint(), lowestBits(e.src)
	e.Chunks(left, vectors*e.Lanes(t), func() {
		var sums vec.Vec
		for i := range vectors {
			if i*e.Bytes()%vec.CacheLine == 0 {
				e.Prefetch(c.x.At(i * e.Bytes()).Plus(c.ahead))
			}
			v := e.Load(t, c.x.At(i*e.Bytes()), vec.Whole(e.Lanes(t)))
			if bias != 0 {
				v = e.Xor(v, e.Bits(t, bias))
			}
			if v = addPairs(v); i > 0 {
				v = e.Add(sums, v)
			}
			sums = v
		}
		for sums.Type() != vec.U64 {
			sums = addPairs(sums)
		}
		e.Set(total, e.Add(total, e.Sub(sums.As(e.lane), e.Bits(e.lane, bias*uint64(vectors*8/t.Size())))))
		e.Advance(vec.Imm(vectors*e.Bytes()), c.x)
	})
}

// group emits the work on some vectors from c, and adds them to the totals as one term.
func (e *emitter) group(c *cursor, vectors int, s vec.Span, line, totals values) {
	if e.scans {
		e.scanGroup(c, vectors, s, line[0], line[1])
		return
	}
	e.paired = e.canPair(vectors)
	defer func() { e.paired = false }()
	visit := func(i int) values {
		el := element{line: line, position: c.position}
		el.weights = each(e.weights, func(w int) vec.Vec { return e.load(c.weights[w], i, s) })
		if e.numbered && i > 0 {
			el.position = e.Add(c.position, e.Const(e.lane.Int(), float64(i*e.Lanes(e.lane))))
		}
		return e.visit(c, i, s, el)
	}
	if e.monoid == nil {
		each(vectors, visit)
		return
	}
	terms := e.tree(0, vectors, e.eagerly(vectors, visit))
	terms = each(len(terms), func(i int) vec.Vec { return e.Pad(terms[i], s, e.monoid.identity(e)[i]) })
	e.accumulate(totals, terms)
}

// eagerly returns a function that gives the terms of visit. For a long pass it emits all the vectors first, interleaved.
func (e *emitter) eagerly(vectors int, visit func(i int) values) func(i int) values {
	if !e.isLong() || vectors == 1 {
		return visit
	}
	terms := make([]values, vectors)
	e.Interleave(vectors, func(i int) { terms[i] = visit(i) })
	return func(i int) values { return terms[i] }
}

func (e *emitter) tree(first, end int, terms func(i int) values) values {
	if end-first == 1 {
		return terms(first)
	}
	middle := (first + end) / 2
	return e.monoid.join(e, e.tree(first, middle, terms), e.tree(middle, end, terms))
}

// scanGroup writes running sums for some vectors. total has the same value in every lane.
// At every level, the sums of a part go on from exactly the last sum before it. So they never move against a term's sign.
func (e *emitter) scanGroup(c *cursor, vectors int, s vec.Span, base, total vec.Vec) {
	var within vec.Vec
	for i := range vectors {
		sums, all := e.scanLanes(e.load(c.x, i, s))
		if i > 0 {
			sums, all = e.Add(sums, within), e.Add(all, within)
		}
		within = all
		e.store(c, i, s, e.Add(e.Add(sums, total), base))
	}
	e.Set(total, e.Add(total, within))
}

// scanLanes returns the running sums of x's lanes, and their total in every lane.
func (e *emitter) scanLanes(x vec.Vec) (sums, total vec.Vec) {
	sums, total = x, x
	for group := 1; group < e.Lanes(e.lane); group *= 2 {
		neighbour := e.Swap(total, group)
		sums, total = e.Add(sums, e.And(neighbour, e.inSecondGroup(group))), e.Add(total, neighbour)
	}
	return sums, total
}

// inSecondGroup returns the constant whose bits are set in the second of each two groups of lanes.
func (e *emitter) inSecondGroup(group int) vec.Vec {
	return e.Table(e.lane, func(lane int) uint64 { return -uint64(lane / group % 2) })
}
