package vec

// laneBytes is the size of the parts of a register within which shuffles are cheapest.
const laneBytes = 16

// Zip interleaves the first halves of each 16 bytes of a and b, and the second halves.
func (f *Func) Zip(a, b Vec) (first, second Vec) {
	first, second = f.result(needFloat(a), b), f.result(a, b)
	f.machine.zip(first, a, b, false)
	f.machine.zip(second, a, b, true)
	return first, second
}

// unzipLanes returns the even 16 bytes of a and then of b, and the odd ones.
func (f *Func) unzipLanes(a, b Vec) (even, odd Vec) {
	even, odd = f.result(a, b), f.result(a, b)
	m := f.machine.(x86) // no other has more than 16 bytes
	m.unzipLanes(even, a, b, false)
	m.unzipLanes(odd, a, b, true)
	return even, odd
}

// Transpose returns the columns of a square of floats, whose rows fill their registers.
func (f *Func) Transpose(rows []Vec) []Vec {
	require(len(rows) == f.Lanes(rows[0].typ), "%d rows are not a square", len(rows))
	side := laneBytes / rows[0].typ.Size()
	parts := make([][]Vec, side) // for each column of a 16-byte square, that of each run of rows
	for ; len(rows) > 0; rows = rows[side:] {
		for j, column := range f.transposeParts(rows[:side]) {
			parts[j] = append(parts[j], column)
		}
	}
	columns := make([]Vec, side*len(parts[0]))
	for j, part := range parts {
		for round := 1; round < len(part); round *= 2 {
			next := make([]Vec, len(part))
			for i := range len(part) / 2 {
				next[i], next[len(part)/2+i] = f.unzipLanes(part[2*i], part[2*i+1])
			}
			part = next
		}
		for lane, column := range part {
			columns[lane*side+j] = column
		}
	}
	return columns
}

// transposeParts transposes the square that some rows make in each 16 bytes.
func (f *Func) transposeParts(square []Vec) []Vec {
	side := len(square)
	for round := 1; round < side; round *= 2 {
		var next []Vec
		for i, upper := range square[:side/2] {
			first, second := f.Zip(upper, square[side/2+i])
			next = append(next, first, second)
		}
		square = next
	}
	return square
}

// LoadColumns is Transpose for rows in memory, some bytes apart, which it converts as LoadAs does. It changes first.
func (f *Func) LoadColumns(t, stored Type, first, apart Int) []Vec {
	rows := make([]Vec, f.Lanes(t))
	half, byHalves := len(rows)/2, f.tier == AVX2 && t == stored
	for i := range rows {
		if i > 0 {
			f.Advance(apart, first)
		}
		if !byHalves {
			rows[i] = f.LoadAs(t, stored, first.At(0), Whole(len(rows)))
			continue
		}
		for side := range 2 { // loads can put the halves of the registers in their places, which spares a third of the shuffles
			if v, a := &rows[side*half+i%half], first.At(side*laneBytes); i < half {
				*v = f.Load(t, a, Whole(half))
			} else {
				*v = f.machine.(x86).joinLoaded(*v, a)
			}
		}
	}
	if !byHalves {
		return f.Transpose(rows)
	}
	return append(f.transposeParts(rows[:half]), f.transposeParts(rows[half:])...)
}

// Totals returns a vector whose i'th lane is the sum of the lanes of vs[i], each added up in the same order.
// There may be as many vectors as 16 bytes have lanes.
func (f *Func) Totals(vs ...Vec) Vec {
	side := laneBytes / vs[0].typ.Size()
	require(len(vs) <= side, "too many vectors for Totals")
	var merge func(first, step int) Vec
	merge = func(first, step int) Vec {
		if step == side {
			return vs[first]
		}
		a := merge(first, 2*step)
		b := a
		if first+step < len(vs) {
			b = merge(first+step, 2*step)
		}
		float := either(a.typ.Size() == 4, F32, F64) // which Zip wants, though it only moves bits
		low, high := f.Zip(a.As(float), b.As(float))
		return f.Add(low.As(a.typ), high.As(a.typ))
	}
	totals := merge(0, 1)
	for group := totals.lanes / 2; group >= side; group /= 2 {
		totals = f.Add(totals, f.Swap(totals, group))
	}
	return totals
}

// MulAddLane returns a*b + c with one lane of b in place of all. Only NEON has it.
func (f *Func) MulAddLane(a, b Vec, lane int, c Vec) Vec {
	d, m := f.result(needFloat(a), b, c), f.machine.(arm)
	m.move(d, c)
	m.op(shaped(d.typ, "fmla v%d.T, v%d.T, v%d.%s[%d]"), d, a, b, sizeLetter(d.typ.Size()), lane)
	return d
}
