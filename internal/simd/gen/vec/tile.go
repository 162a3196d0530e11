package vec

// CacheLine is the size of a cache line in bytes.
const CacheLine = 64

// Accumulators returns a grid of variables that start at zero.
func (f *Func) Accumulators(t Type, rows, columns int) [][]Vec {
	sums := make([][]Vec, rows)
	for i := range sums {
		for range columns {
			sums[i] = append(sums[i], f.Var(f.Zero(t)))
		}
	}
	return sums
}

// RowPointers address evenly spaced rows with few registers: a base for every [RowsPerBase] rows, and multiples of the stride.
type RowPointers struct {
	Bases []Int // variables, which the caller advances along the rows
	Steps []Int // 0, the stride and twice the stride, as far as the rows need them
}

// RowsPerBase is the number of rows that one base serves.
const RowsPerBase = 3

// RowPointers returns the pointers of count rows. The variable first becomes the first base.
func (f *Func) RowPointers(first, stride Int, count int) RowPointers {
	r := RowPointers{Bases: []Int{first}, Steps: []Int{Imm(0), stride}}
	if count > 2 {
		r.Steps = append(r.Steps, f.ShlInt(stride, 1))
	}
	for i := RowsPerBase; i < count; i += RowsPerBase {
		r.Bases = append(r.Bases, f.AddInt(f.AddInt(r.Bases[len(r.Bases)-1], stride), r.Steps[2]))
	}
	return r
}

// At returns the address that is offset bytes into a row.
func (r RowPointers) At(row, offset int) Addr {
	return r.Bases[row/RowsPerBase].At(offset).Plus(r.Steps[row%RowsPerBase])
}
