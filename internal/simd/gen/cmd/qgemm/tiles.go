package main

import "github.com/tenon/tenon/internal/simd/gen/vec"

// AMX's microkernels keep 2×2 tiles of sums. Scratch memory starts with the tiles' configuration, which the sums of a group follow.
const (
	tileRows  = 16
	tileBytes = 64
	panelRow  = 2 * tileBytes
	spillAt   = 64
	spillEnd  = spillAt + 2*tileRows*panelRow
)

const tileA, tileB vec.Tile = 4, 6

func eachSum(body func(t vec.Tile, i, j int)) {
	for t := range 4 {
		body(vec.Tile(t), t/2, t%2)
	}
}

// tileStep multiplies 64 terms, and moves a and b past them.
func tileStep(f *vec.Func, a, b vec.Int) {
	aRow, bRow := f.Arg("aRow"), f.IntVar(vec.Imm(panelRow))
	eachSum(func(t vec.Tile, i, j int) {
		switch {
		case t == 0:
			f.LoadTile(tileA, a.At(0), aRow)
		case j == 0:
			f.LoadTile(tileA+1, f.AddInt(f.MulInt(aRow, vec.Imm(tileRows)), a).At(0), aRow)
		}
		if i == 0 {
			f.LoadTile(tileB+vec.Tile(j), b.At(j*tileBytes), bRow)
		}
		f.DotTiles(t, tileA+vec.Tile(i), tileB+vec.Tile(j), vec.I8, vec.I8)
	})
	f.Advance(vec.Imm(tileBytes), a)
	f.Advance(vec.Imm(tileRows*panelRow), b)
}

// eachRowTile runs body with the tiles configured, and passes it a function that finds the current row of a matrix.
func eachRowTile(f *vec.Func, body func(row vec.Int, rowOf func(name, stride string) vec.Int)) {
	f.ConfigureTiles(f.Arg("scratch").At(0))
	row := f.IntVar(vec.Imm(0))
	f.Loop(func() vec.Cond {
		body(row, func(name, stride string) vec.Int { return f.AddInt(f.MulInt(row, f.Arg(stride)), f.Arg(name)) })
		f.Advance(vec.Imm(2*tileRows), row)
		return row.Less(f.Arg("rows"))
	})
	f.ReleaseTiles()
}

func exactTiles(f *vec.Func) {
	eachRowTile(f, func(_ vec.Int, rowOf func(name, stride string) vec.Int) {
		cRow, c := f.Arg("cRow"), []vec.Int{rowOf("c", "cRow")}
		c = append(c, f.AddInt(f.MulInt(cRow, vec.Imm(tileRows)), c[0]))
		f.IfElse(f.Arg("add").HasBit(0), func() {
			eachSum(func(t vec.Tile, i, j int) { f.LoadTile(t, c[i].At(j*tileBytes), cRow) })
		}, func() {
			eachSum(func(t vec.Tile, _, _ int) { f.ZeroTile(t) })
		})
		a, b := rowOf("a", "aRow"), f.Arg("b")
		f.Chunks(f.Arg("depth"), tileBytes, func() { tileStep(f, a, b) })
		eachSum(func(t vec.Tile, i, j int) { f.StoreTile(c[i].At(j*tileBytes), cRow, t) })
	})
}

// scaledTiles spills the sums of each group, and scales a quarter of them beside each step of the next group,
// so that the vector units and the tiles work at once.
func (u unit) scaledTiles(f *vec.Func) {
	const lanes, quarter = 16, tileRows / 2
	spilt, c, rowScales := f.AddInt(f.Arg("scratch"), vec.Imm(spillEnd)), f.Arg("c"), f.Arg("scales")
	columnScales := f.Accumulators(vec.F32, 1, 2)[0]
	pending := func(branch func(vec.Cond, func())) {
		end := f.AddInt(f.Arg("scratch"), vec.Imm(spillEnd))
		branch(spilt.Less(end), func() {
			cRow := f.Arg("cRow")
			for i := range quarter {
				scale := f.Broadcast(vec.F32, rowScales.At(4*i))
				for j, columnScale := range columnScales {
					v := f.Mul(f.Convert(vec.F32, f.Operand(vec.I32, spilt.At(i*panelRow+j*tileBytes), lanes)), columnScale)
					f.Store(c.At(j*tileBytes), vec.Whole(lanes), f.MulAdd(v, scale, f.Operand(vec.F32, c.At(j*tileBytes), lanes)))
				}
				f.Advance(cRow, c)
			}
			f.Advance(vec.Imm(quarter*panelRow), spilt)
			f.Advance(vec.Imm(4*quarter), rowScales)
		})
	}
	eachRowTile(f, func(row vec.Int, rowOf func(name, stride string) vec.Int) {
		a, b, depth, group := rowOf("a", "aRow"), f.Arg("b"), f.Arg("depth"), f.IntVar(vec.Imm(0))
		f.DoWhile(depth.Greater(vec.Imm(0)), func() {
			f.Chunks(nextGroup(f, depth, groupLen), tileBytes, func() {
				tileStep(f, a, b)
				pending(f.If)
			})
			pending(f.While)
			f.SetInt(spilt, f.AddInt(f.Arg("scratch"), vec.Imm(spillAt)))
			stride := f.IntVar(vec.Imm(panelRow))
			eachSum(func(t vec.Tile, i, j int) {
				f.StoreTile(spilt.At(i*tileRows*panelRow+j*tileBytes), stride, t)
				f.ZeroTile(t)
			})
			f.SetInt(c, rowOf("c", "cRow"))
			f.SetInt(rowScales, f.AddInt(f.AddInt(f.MulInt(group, f.Arg("scaleStep")), f.ShlInt(row, 2)), f.Arg("scales")))
			factors := f.AddInt(f.MulInt(group, vec.Imm(u.factorBytes())), f.Arg("factors"))
			for j, v := range columnScales {
				f.Set(v, f.Load(vec.F32, factors.At(j*tileBytes), vec.Whole(lanes)))
			}
			f.Advance(vec.Imm(1), group)
		})
	})
	pending(f.While)
}
