package wgmma

import (
	"math"

	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
)

// The shared memory of a compute unit, and what CUDA keeps of it for each group.
const unitShared, reservedShared = 228 << 10, 1 << 10

// Fits reports whether a compute unit has shared memory for v's resident groups.
func (v *Variant) Fits() bool { return v.Shared() <= unitShared/v.Resident-reservedShared }

// NewTile returns a tile with as many stages as fit, and then as many staged columns.
func NewTile(height, width, resident int) Tile {
	const mostStages = 16
	v := Variant{Tile: Tile{Height: height, Width: width, Resident: resident, Stages: mostStages}}
	whole := numeric.RoundUp(width, blockColumns)
	for v.Staged = min(whole, 64); !v.Fits(); {
		v.Stages--
	}
	for v.Staged = whole; !v.Fits(); {
		v.Staged -= blockColumns
	}
	return v.Tile
}

// A Menu is the tiles that a kernel may have, and what it adds to their cost.
type Menu struct {
	Tiles    []Tile
	Grain    int     // the stages that a split of k has a multiple of
	ABytes   float64 // of an element of a
	Decoding float64 // the microseconds that a compute unit takes to decode a stage of 64 rows of a
}

var plain = Menu{Grain: 1, ABytes: halfBytes, Tiles: []Tile{
	NewTile(128, 256, 1), NewTile(128, 224, 1), NewTile(128, 192, 1), NewTile(128, 160, 1), NewTile(128, 128, 1), NewTile(128, 96, 1),
	NewTile(128, 64, 1), NewTile(64, 128, 1), NewTile(64, 64, 2), NewTile(64, 32, 2), NewTile(64, 16, 2),
}}

// Choose is [Menu.Choose] for a kernel whose factors are both of a half type.
func Choose(s *Shape, bAcross bool, units int) (Plan, float64) {
	return plain.Choose(s, bAcross, units)
}

// Choose returns the plan that should be quickest on so many compute units, and an estimate of its microseconds.
// If b runs across, the width is a multiple of 64.
func (m *Menu) Choose(s *Shape, bAcross bool, units int) (best Plan, least float64) {
	least = math.Inf(1)
	grains := numeric.CeilDiv(s.K, m.Grain*Depth)
	elements := float64(s.Columns) * float64(s.K+s.Rows)
	memory := float64(s.batches()) * (float64(s.Rows)*float64(s.K)*m.ABytes + elements*halfBytes) / (unitBytesInTime * float64(units))
	consider := func(p *Plan, groups int) {
		work := m.work(p, numeric.CeilDiv(groups, units), numeric.CeilDiv(grains, p.Splits)*m.Grain)
		if time := p.overhead() + max(work, memory) + min(work, memory)/10; time < least {
			best, least = *p, time
		}
	}
	for _, tile := range m.Tiles {
		// Results are stored in whole blocks, so a narrower tile can have no neighbour.
		if bAcross && tile.Width%64 != 0 || tile.Width%blockColumns != 0 && s.Columns > tile.Width {
			continue
		}
		p := Plan{Tile: tile, Down: 1, Across: 1, Splits: 1}
		down, across := p.blocks(s)
		count := down * across * s.batches()
		consider(&p, count)
		for p.Splits = 2; p.Splits <= min(grains, gpu.MaxCluster) && count*p.Splits <= clusterRoom(p.Splits, units); p.Splits++ {
			consider(&p, count*p.Splits)
		}
		p.Down, p.Splits = 2, 1
		consider(&p, numeric.RoundUp(down, 2)*across*s.batches())
	}
	return best, least
}

// clusterRoom returns how many compute units clusters can fill. A cluster lies within one GPC, and those differ in size.
func clusterRoom(size, units int) int {
	if size > 2 {
		return units * 29 / 33
	}
	return units
}

// The figures from here on were fitted to an H200, except the memory's speed, which is an H100's. Times are in microseconds.
const unitBytesInTime = 22e3

// area is 1 for the largest tile.
func (t *Tile) area() float64 { return float64(t.Height*t.Width) / (128 * 256) }

// work returns the time for which a compute unit is busy with some tiles, if memory keeps up.
func (m *Menu) work(p *Plan, tiles, steps int) float64 {
	const products, line, sharedLine, latency = 0.56, 0.00105, 0.00018, 0.17
	rows := float64(p.Height) * m.ABytes / halfBytes
	step := max(products*p.area(), line*(rows+float64(p.Width)), latency/float64(min(tiles, p.Resident)))
	if decoding := m.Decoding * float64(p.Height/64); decoding > 0 {
		step = max(step, decoding) + min(step, decoding)/3
	}
	step += sharedLine * (rows + float64(p.Width/p.Down)) // the cache serves the other units too
	return float64(tiles) * (float64(steps)*step + 1.4*p.area() + 0.2)
}

// overhead returns the time that it takes to start a kernel, and to join its splits.
func (p *Plan) overhead() float64 {
	switch {
	case p.Splits > 1:
		return 2.6 + p.area()*(1+0.9*float64(p.Splits))
	case p.Down > 1:
		return 2.25
	}
	return 2
}
