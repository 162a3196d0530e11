package main

// A tile is what one pass through the registers transposes: rows source rows of size bytes.
// Each 16-byte lane of it is a square of its own.
type tile struct {
	*emitter
	width, rows, size int
	dstStep, srcStep  gpr
	ahead             gpr
	to                gpr   // the destination row of the next column
	laneSteps         []gpr // from to, to the same column of each lane
}

const halfLane = laneSize / 2

// emitTranspose takes the widest tile that fits in the block.
func emitTranspose(e *emitter) {
	x := e.newGPR(field("Width"))
	var widths []switchCase
	for width := 1; width <= 8; width *= 2 {
		widths = append(widths, switchCase{"==", width, func() { transposeWidth(e, width, x) }})
	}
	e.choose(x, widths, nil)
}

func transposeWidth(e *emitter, width int, x gpr) {
	sweep := func(size int) func() {
		return func() { tile{emitter: e, width: width, rows: min(size, laneSize) / width, size: size}.sweep(x) }
	}
	var sizes []switchCase
	for size := e.vector; size >= laneSize; size /= 2 {
		sizes = append(sizes, switchCase{">=", size, sweep(size)})
	}
	bySize := func(otherwise func()) {
		e.compute(x, "=", field("Run"))
		e.choose(x, sizes, otherwise)
	}
	if width > 1 {
		bySize(nil)
		return
	}
	e.compute(x, "=", field("Count"))
	e.choose(x, []switchCase{{"<", laneSize, sweep(halfLane)}}, func() { bySize(sweep(halfLane)) })
}

// sweep covers the block with tiles, a panel of source rows at a time. It may use the register spare.
func (t tile) sweep(spare gpr) {
	t.dstStep, t.srcStep, t.ahead = t.newGPR(field("DstStep")), t.newGPR(field("SrcStep")), t.newGPR(field("Ahead"))
	t.laneSteps = make([]gpr, max(1, t.size/laneSize))
	for lane := 1; lane < len(t.laneSteps); lane++ {
		t.laneSteps[lane] = t.newGPR(t.dstStep)
		t.compute(t.laneSteps[lane], "*=", lane*t.rows)
	}
	panel, column := t.newGPR(nil), t.newGPR(nil)
	t.to = t.newGPR(nil)
	// cover runs body at each multiple of step, and last where it ends exactly at the limit.
	cover := func(position gpr, step int, limit address, body func()) {
		t.compute(position, "=", 0)
		t.doWhile(position, "<", limit, func() {
			t.compute(position, "+=", step)
			t.when(position, ">", limit, func() { t.compute(position, "=", limit) })
			body()
		})
	}
	cover(panel, t.rows, field("Count"), func() {
		srcPanel, dstPanel := t.newGPR(panel), t.newGPR(panel)
		t.compute(srcPanel, "-=", t.rows)
		t.compute(srcPanel, "*=", t.srcStep)
		t.compute(srcPanel, "+=", field("Src"))
		t.compute(srcPanel, "-=", t.size)
		t.compute(dstPanel, "-=", t.rows)
		t.compute(dstPanel, "*=", t.width)
		t.compute(dstPanel, "+=", field("Dst"))
		cover(column, t.size, field("Run"), func() {
			t.compute(spare, "=", srcPanel)
			t.compute(spare, "+=", column)
			t.compute(t.to, "=", column)
			t.compute(t.to, "-=", t.size)
			t.compute(t.to, "/=", t.width)
			t.compute(t.to, "*=", t.dstStep)
			t.compute(t.to, "+=", dstPanel)
			t.transpose(spare)
		})
	})
}

// transpose loads the tile's upper half, and zips each row of the lower half with its partner as it arrives.
// It changes from.
func (t tile) transpose(from gpr) {
	loadRow := func() vreg {
		v := t.newVector()
		t.load(t.size, v, at(from))
		t.prefetch(at(from).by(t.ahead))
		t.compute(from, "+=", t.srcStep)
		return v
	}
	left, right := make([]vreg, t.rows/2), make([]vreg, t.rows/2)
	for i := range left {
		left[i] = loadRow()
	}
	if t.size == halfLane {
		for _, v := range left {
			t.zip(laneSize, t.width, false, v, v, loadRow())
		}
		t.split(left)
		return
	}
	// Sixteen rows and a temporary need one register too many, so one value waits on the stack.
	spilling := t.rows == vregs
	for i := range left {
		right[i] = t.zipPair(left[i], loadRow())
		if spilling && i == 0 {
			t.store(t.size, stack, right[0])
			t.release(right[0])
		}
	}
	t.split(left)
	if spilling {
		right[0] = t.newVector()
		t.load(t.size, right[0], stack)
	}
	t.split(right)
}

// zipPair leaves the left columns of a and b in a, returns the right ones, and frees b.
func (t tile) zipPair(a, b vreg) vreg {
	size, right := max(t.size, laneSize), t.newVector()
	t.zip(size, t.width, true, right, a, b)
	t.zip(size, t.width, false, a, a, b)
	t.release(b)
	return right
}

// split halves the columns that the registers hold until each has its own, which it stores, leftmost first.
func (t tile) split(held []vreg) {
	if len(held) == 1 {
		t.storeColumn(held[0])
		t.release(held[0])
		return
	}
	left, right := held[:len(held)/2], make([]vreg, len(held)/2)
	for i := range left {
		right[i] = t.zipPair(left[i], held[len(left)+i])
	}
	t.split(left)
	t.split(right)
}

func (t tile) storeColumn(v vreg) {
	if t.size == halfLane {
		t.store(halfLane, at(t.to), v)
		t.compute(t.to, "+=", t.dstStep)
		t.storeHigh(at(t.to), v)
	} else {
		for lane, step := range t.laneSteps {
			t.storeLane(lane, at(t.to).by(step), v)
		}
	}
	t.compute(t.to, "+=", t.dstStep)
}
