package wgmma

import (
	"hash/maphash"
	"math"
	"slices"
	"sync/atomic"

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
	Streams  bool    // the larger factor comes from memory, and not mostly from the cache

	answers [256]atomic.Pointer[answer] // a cache, since a search takes longer than a small product
}

type question struct {
	shape   Shape
	bAcross bool
	units   int
}

type answer struct {
	question
	plan Plan
	time float64
}

var seed = maphash.MakeSeed()

var plain = Menu{Grain: 1, ABytes: halfBytes, Tiles: []Tile{
	NewTile(128, 256, 1), NewTile(128, 224, 1), NewTile(128, 192, 1), NewTile(128, 160, 1), NewTile(128, 128, 1), NewTile(128, 96, 1),
	NewTile(128, 64, 1), NewTile(64, 128, 1), NewTile(64, 64, 2), NewTile(64, 32, 2), NewTile(64, 16, 2),
	NewTile(128, 240, 1), NewTile(128, 208, 1), NewTile(128, 176, 1), NewTile(128, 144, 1), NewTile(128, 112, 1),
}}

// Products is the menu for plain matrices of a half type. It also has tiles for few rows that take less room.
var Products = Menu{Grain: 1, ABytes: halfBytes, Streams: true, Tiles: slices.Concat(plain.Tiles, []Tile{
	NewTile(64, 128, 2), NewTile(64, 32, 4), NewTile(64, 16, 4),
})}

// Choose is [Menu.Choose] for a kernel whose factors are both of a half type, and whose rows overlap, as a convolution's do.
func Choose(s *Shape, bAcross bool, units int) (Plan, float64) {
	return plain.Choose(s, bAcross, units)
}

// Choose returns the plan that should be quickest on so many compute units, and an estimate of its microseconds.
// If b runs across, the width is a multiple of 64.
func (m *Menu) Choose(s *Shape, bAcross bool, units int) (Plan, float64) {
	key := question{*s, bAcross, units}
	place := &m.answers[maphash.Comparable(seed, key)%uint64(len(m.answers))]
	a := place.Load()
	if a == nil || a.question != key {
		a = &answer{question: key}
		a.plan, a.time = m.search(s, bAcross, units)
		place.Store(a)
	}
	return a.plan, a.time
}

func (m *Menu) search(s *Shape, bAcross bool, units int) (best Plan, least float64) {
	least = math.Inf(1)
	grains := numeric.CeilDiv(s.K, m.Grain*Depth)
	consider := func(p *Plan, groups int) {
		if time := m.time(p, s, float64(groups)/float64(units), numeric.CeilDiv(grains, p.Splits)*m.Grain, units); time < least {
			best, least = *p, time
		}
	}
	for _, tile := range m.Tiles {
		// Unless they are transposed, results are stored in whole blocks, so a tile with part of one can have no neighbour.
		if bAcross && tile.Width%64 != 0 || tile.Width%blockColumns != 0 && s.Columns > tile.Width && !s.Transposed {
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
