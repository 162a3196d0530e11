package main

import "github.com/tenon/tenon/internal/simd/gen/vec"

const microkernelSignature = "(c, a, b, scales, factors, scratch unsafe.Pointer, rows, depth, cRow, aRow, scaleStep int, add bool)"

// groupLen is the most terms that share a scale in a microkernel.
const groupLen = 256

// A unit is a way to multiply integers.
type unit struct {
	name       string // in package isa
	tier       vec.Tier
	rows, cols int
	code       vec.Type
	word       int  // the bytes of a column that lie together in a panel
	unsigned   bool // whether A's codes must be
}

var units = []unit{
	{"NoUnit", vec.AVX2, 6, 16, vec.I16, 4, false}, // products of bytes would saturate, or take as many instructions
	{"AVXVNNI", vec.AVX2, 6, 16, vec.I8, 4, true},
	{"AVX512VNNI", vec.AVX512, 6, 64, vec.I8, 4, true},
	{"AMXInt8", vec.AVX512, 32, 32, vec.I8, 4, false},
	{"DotProd", vec.NEON, 6, 16, vec.I8, 4, false},
	{"I8MM", vec.NEON, 6, 16, vec.I8, 8, false},
}

// The factors of a group are a scale for each column, and then the value that its sums start from.
func (u unit) factorBytes() int { return 8 * u.cols }

func (u unit) vectors(f *vec.Func) int { return u.cols / f.Lanes(vec.I32) }

// microkernel adds scaled products to floats, or else stores or adds integers.
func (u unit) microkernel(f *vec.Func, scaled bool) {
	row, lanes := f.IntVar(vec.Imm(0)), f.Lanes(vec.I32)
	rowOf := func(name, stride string) vec.Int { return f.AddInt(f.MulInt(row, f.Arg(stride)), f.Arg(name)) }
	f.Loop(func() vec.Cond {
		a, b, factors, depth := f.RowPointers(rowOf("a", "aRow"), f.Arg("aRow"), u.rows), f.Arg("b"), f.Arg("factors"), f.Arg("depth")
		eachRow := func(body func(i int, c vec.Int)) {
			c, cRow := rowOf("c", "cRow"), f.Arg("cRow")
			for i := range u.rows {
				body(i, c)
				f.Advance(cRow, c)
			}
		}
		if scaled {
			scales := f.AddInt(f.ShlInt(row, 2), f.Arg("scales"))
			f.DoWhile(depth.Greater(vec.Imm(0)), func() {
				sums := u.multiply(f, a, b, factors, nextGroup(f, depth, groupLen*u.code.Size()))
				eachRow(func(i int, c vec.Int) {
					scale := f.Broadcast(vec.F32, scales.At(4*i))
					for j, sum := range sums(i) {
						v := f.Mul(f.Convert(vec.F32, sum), f.Operand(vec.F32, factors.At(j*f.Bytes()), lanes))
						f.Store(c.At(j*f.Bytes()), vec.Whole(lanes), f.MulAdd(v, scale, f.Operand(vec.F32, c.At(j*f.Bytes()), lanes)))
					}
				})
				f.Advance(f.Arg("scaleStep"), scales)
				f.Advance(vec.Imm(u.factorBytes()), factors)
			})
		} else {
			sums := u.multiply(f, a, b, factors, depth)
			eachRow(func(i int, c vec.Int) {
				totals := sums(i)
				f.If(f.Arg("add").HasBit(0), func() {
					for j, sum := range totals {
						f.Set(sum, f.Add(sum, f.Operand(vec.I32, c.At(j*f.Bytes()), lanes)))
					}
				})
				for j, sum := range totals {
					f.Store(c.At(j*f.Bytes()), vec.Whole(lanes), sum)
				}
			})
		}
		f.Advance(vec.Imm(u.rows), row)
		return row.Less(f.Arg("rows"))
	})
}

// nextGroup takes up to most from the variable depth, and returns what it took.
func nextGroup(f *vec.Func, depth vec.Int, most int) vec.Int {
	taken := f.IntVar(depth)
	f.If(taken.Greater(vec.Imm(most)), func() { f.SetInt(taken, vec.Imm(most)) })
	f.Advance(vec.Imm(-most), depth)
	return taken
}

// multiply goes some bytes along the rows of A. It returns a function that gives a row's sums.
func (u unit) multiply(f *vec.Func, a vec.RowPointers, b, factors, bytes vec.Int) func(row int) []vec.Vec {
	const unroll = 16 // bytes of A
	pairs := u.word / 4
	sums := make([][]vec.Vec, u.rows/pairs)
	for i := range sums {
		for j := range u.vectors(f) * pairs {
			if u.unsigned {
				sums[i] = append(sums[i], f.Load(vec.I32, factors.At(4*u.cols+j*f.Bytes()), vec.Whole(f.Lanes(vec.I32))))
			} else {
				sums[i] = append(sums[i], f.Var(f.Zero(vec.I32)))
			}
		}
	}
	panel := func(word, j int) vec.Vec {
		return f.Load(u.code, b.At(word*u.word*u.cols+j*f.Bytes()), vec.Whole(f.Lanes(u.code)))
	}
	f.DoWhile(bytes.Greater(vec.Imm(0)), func() {
		if u.tier == vec.NEON {
			u.stepNEON(f, sums, a, panel)
		} else {
			for word := range unroll / 4 {
				u.stepX86(f, sums, a, word, panel)
			}
		}
		f.Advance(vec.Imm(unroll), a.Bases...)
		f.Advance(vec.Imm(unroll*u.cols), b)
		f.Advance(vec.Imm(-unroll), bytes)
	})
	return func(row int) (v []vec.Vec) {
		if pairs == 1 {
			return sums[row]
		}
		for j := range u.vectors(f) { // each accumulator has two columns of two rows
			first, second := f.ZipIntegers(sums[row/2][2*j].As(vec.I64), sums[row/2][2*j+1].As(vec.I64))
			v = append(v, []vec.Vec{first, second}[row%2].As(vec.I32))
		}
		return v
	}
}

func (u unit) stepX86(f *vec.Func, sums [][]vec.Vec, a vec.RowPointers, word int, panel func(word, j int) vec.Vec) {
	var columns []vec.Vec
	for j := range sums[0] {
		columns = append(columns, panel(word, j))
	}
	for i := range sums {
		x := f.Broadcast(vec.I32, a.At(i, 4*word))
		for j, sum := range sums[i] {
			if u.code == vec.I16 {
				f.Set(sum, f.Add(sum, f.PairDots(x.As(vec.I16), columns[j])))
			} else {
				f.Dot(sum, x.As(vec.U8), columns[j])
			}
		}
	}
}

func (u unit) stepNEON(f *vec.Func, sums [][]vec.Vec, a vec.RowPointers, panel func(word, j int) vec.Vec) {
	var rows []vec.Vec
	for i := range u.rows {
		if rows = append(rows, f.Load(vec.I8, a.At(i, 0), vec.Whole(16))); u.word == 8 && i%2 == 1 {
			first, second := f.ZipIntegers(rows[i-1].As(vec.I64), rows[i].As(vec.I64))
			rows[i-1], rows[i] = first.As(vec.I8), second.As(vec.I8)
		}
	}
	for word := range 16 / u.word {
		for j := range sums[0] {
			columns := panel(word, j)
			for i := range sums {
				if u.word == 8 {
					f.DotHalves(sums[i][j], rows[2*i+word], columns)
				} else {
					f.DotLane(sums[i][j], columns, rows[i], word)
				}
			}
		}
	}
}

// starts gives each column of a panel the sum that cancels the 128 in A's unsigned codes.
func (u unit) starts(f *vec.Func) {
	const unroll = 2
	b, sums := f.Arg("b"), f.Accumulators(vec.I32, unroll, u.vectors(f))
	f.Chunks(f.Arg("depth"), 4*unroll, func() {
		for word := range sums {
			for j, sum := range sums[word] {
				f.Dot(sum, f.Bits(vec.U8, 128), f.Operand(vec.I8, b.At(4*word*u.cols+j*f.Bytes()), f.Bytes()))
			}
		}
		f.Advance(vec.Imm(4*unroll*u.cols), b)
	})
	for j := range sums[0] {
		f.Store(f.Arg("factors").At(4*u.cols+j*f.Bytes()), vec.Whole(f.Lanes(vec.I32)), f.Neg(f.Add(sums[0][j], sums[1][j])))
	}
}

// interleave makes a panel from rows of int8.
func (u unit) interleave(f *vec.Func) {
	dst, src, srcRow := f.Arg("dst"), f.Arg("src"), f.Arg("srcRow")
	terms, bytes := u.word/u.code.Size(), u.cols*u.code.Size()
	f.Chunks(f.Arg("rows"), terms, func() {
		var rows []vec.Vec
		for range terms {
			v := f.LoadAs(u.code, vec.I8, src.At(0), vec.Whole(u.cols))
			if parts, words := bytes/16, 4/terms; parts > 1 { // zips stay within 16 bytes, so each part gets the columns that it is to end with
				v = f.Permute(v.As(vec.I32), func(lane int) int { return (lane%4/words*parts+lane/4)*words + lane%words }).As(u.code)
			}
			f.PrefetchFar(src.At(2 * vec.CacheLine))
			f.Advance(srcRow, src)
			rows = append(rows, v)
		}
		for round := 1; round < terms; round *= 2 {
			var next []vec.Vec
			for i := range terms / 2 {
				first, second := f.ZipIntegers(rows[i], rows[terms/2+i])
				next = append(next, first, second)
			}
			rows = next
		}
		for i, v := range rows {
			f.Store(dst.At(i*bytes), vec.Whole(u.cols), v)
		}
		f.Advance(vec.Imm(terms*bytes), dst)
	})
}
