package wgmma

import (
	"math"

	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
)

// The shared memory of a compute unit, and what CUDA keeps of it for each group.
const unitShared, reservedShared = 228 << 10, 1 << 10

// NewTile returns a tile with as many stages as fit, and then as many staged columns.
func NewTile(height, width, resident int) Tile { return NewTileBeside(height, width, resident, 0) }

// NewTileBeside is [NewTile] for a kernel that has a Variant.OwnBytes.
func NewTileBeside(height, width, resident, ownBytes int) Tile {
	const mostStages = 16
	v := Variant{Tile: Tile{Height: height, Width: width, Resident: resident, Stages: mostStages}, OwnBytes: ownBytes}
	whole := (width + blockColumns - 1) / blockColumns * blockColumns
	room := unitShared/resident - reservedShared
	if ownBytes > 0 {
		whole = min(whole, 128)
	}
	for v.Staged = min(whole, 64); v.Shared() > room && v.Stages > 3; {
		v.Stages--
	}
	for v.Staged = whole; v.Shared() > room; {
		v.Staged -= blockColumns
	}
	return v.Tile
}

// Choose returns the plan that should be quickest on so many compute units, and an estimate of its microseconds.
// If b runs across, the width is a multiple of 64.
func Choose(s *Shape, bAcross bool, units int) (best Plan, least float64) {
	least = math.Inf(1)
	steps := numeric.CeilDiv(s.K, Depth)
	for _, tile := range tiles {
		if bAcross && tile.Width%64 != 0 || tile.Width%blockColumns != 0 && s.Columns > tile.Width {
			continue
		}
		p := Plan{Tile: tile, Down: 1, Across: 1}
		down, across := p.blocks(s)
		count := down * across * s.batches()
		p.Splits = max(min(units/count, steps/4, gpu.MaxCluster), 1)
		if down%2 == 0 && p.Splits == 1 {
			p.Down = 2
		}
		step := max(float64(tile.Height*tile.Width)/32, float64((tile.Height+tile.Width)*lineBytes)/48)
		if time := float64(numeric.CeilDiv(count, units)) * (float64(steps/p.Splits)*step + 1000*float64(p.Splits)) / 1700; time < least {
			best, least = p, time
		}
	}
	return best, least
}

var tiles = []Tile{
	NewTile(128, 256, 1), NewTile(128, 224, 1), NewTile(128, 192, 1), NewTile(128, 128, 1), NewTile(128, 64, 2), NewTile(64, 64, 2), NewTile(64, 32, 2), NewTile(64, 16, 2),
}
