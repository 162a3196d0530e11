package main

import "github.com/tenon/tenon/internal/simd/gen/vec"

// tileSide is the rows of an AMX tile, and the words in each.
const tileSide = 16

// A block has up to 2×2 tiles of sums, and two tiles of each factor.
func tileOfC(i, j int) vec.Tile { return vec.Tile(2*i + j) }
func tileOfA(i int) vec.Tile    { return vec.Tile(4 + i) }
func tileOfB(j int) vec.Tile    { return vec.Tile(6 + j) }

func (e emitter) configureTiles() { e.ConfigureTiles(e.WholeTiles()) }

func (e emitter) tileBlock(rows, panels int) {
	down := rows / tileSide
	eachOfC := func(body func(t vec.Tile, a vec.Addr, apart vec.Int)) {
		c, apart := e.blockOfC(), e.field(fieldCRow)
		for i := range down {
			for j := range panels {
				body(tileOfC(i, j), c.At(j*e.Bytes()), apart)
			}
			e.Advance(e.MulInt(apart, vec.Imm(tileSide)), c)
		}
	}
	e.IfElse(e.field(fieldAdds).HasBit(0), func() { eachOfC(e.LoadTile) }, func() {
		for at := range down * panels {
			e.ZeroTile(tileOfC(at/panels, at%panels))
		}
	})
	b, aRow, bStep := []vec.Int{e.blockOfB()}, e.field(fieldARow), e.field(fieldBStep)
	if panels > 1 {
		b = append(b, e.AddInt(b[0], e.field(fieldBNext)))
	}
	e.kLoop(func(first vec.Int) func(int) {
		a := []vec.Int{first}
		if down > 1 {
			a = append(a, e.AddInt(e.MulInt(aRow, vec.Imm(tileSide)), first))
		}
		return func(int) {
			for i := range down {
				e.LoadTile(tileOfA(i), a[i].At(0), aRow)
				for j := range panels {
					if i == 0 {
						e.StreamTile(tileOfB(j), b[j].At(0), bStep)
					}
					e.DotTiles(tileOfC(i, j), tileOfA(i), tileOfB(j), vec.BF16, vec.BF16)
				}
			}
			e.Advance(vec.Imm(e.Bytes()), a...)
			e.Advance(e.MulInt(bStep, vec.Imm(tileSide)), b...)
		}
	})
	eachOfC(func(t vec.Tile, a vec.Addr, apart vec.Int) { e.StoreTile(a, apart, t) })
}

// tileSpin emits a whole block's products over Depth words, with no loads.
func (e emitter) tileSpin() {
	e.configureTiles()
	e.Chunks(e.field(fieldDepth), tileSide, func() {
		for at := range 4 {
			e.DotTiles(tileOfC(at/2, at%2), tileOfA(at/2), tileOfB(at%2), vec.BF16, vec.BF16)
		}
	})
	e.ReleaseTiles()
}
