package wgmma

import (
	"fmt"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
)

// BatchRank is the number of axes that a batch may have.
const BatchRank = gpu.MaxMapRank - 2

// A Shape is the size of a batch of products. The rows are a's lines, and the columns b's.
type Shape struct {
	Rows, Columns, K int
	Batch            [BatchRank]int // innermost first, and 1 where there is no axis
	Transposed       bool           // as in a [Variant]
}

// Transpose exchanges the factors.
func (s *Shape) Transpose() { s.Rows, s.Columns, s.Transposed = s.Columns, s.Rows, !s.Transposed }

func (s *Shape) batches() int { return s.Batch[0] * s.Batch[1] * s.Batch[2] }

// A Plan is how tiles cover a shape.
type Plan struct {
	Tile

	// A cluster has Down × Across neighbouring tiles, each 1, 2 or 4, and that again for each split of k.
	// A split has at least one stage's steps. A shared factor's lines must divide into parts of whole eights.
	Down, Across, Splits int

	Await Await
}

// An Await says when a kernel waits for the one before it on the stream. Any but the first must follow a kernel of
// this package: that has seen all earlier work end by the time it lets this one start.
type Await uint32

// The places of the wait.
const (
	BeforeLoads  Await = iota // as any kernel may
	BeforeStores              // the factors and the bias do not depend on that kernel
	BeforeEnd                 // nothing does, and the two write different memory
)

// blocks returns how many clusters' blocks of tiles cover one product.
func (p *Plan) blocks(s *Shape) (down, across int) {
	return numeric.CeilDiv(s.Rows, p.Height*p.Down), numeric.CeilDiv(s.Columns, p.Width*p.Across)
}

// A Schedule mirrors the struct in include/mainloop.h.
type Schedule struct {
	count                uint32
	perBatch, perBand    gpu.Divisor
	batch                [BatchRank - 1]gpu.Divisor
	down, across, band   uint32
	downBits, acrossBits uint32
	splits, steps        uint32
	awaits               Await
}

// bandRows is the height of a band. The tiles that a device holds at once then cover about a square.
const bandRows = 2048

// Set makes c the schedule of a plan.
func (c *Schedule) Set(p *Plan, s *Shape) {
	down, across := p.blocks(s)
	bands := numeric.CeilDiv(down*p.Height*p.Down, bandRows)
	band := numeric.CeilDiv(down, bands)
	*c = Schedule{
		count: uint32(down * across * s.batches()), perBatch: gpu.NewDivisor(down * across), perBand: gpu.NewDivisor(band * across),
		batch: [...]gpu.Divisor{gpu.NewDivisor(s.Batch[0]), gpu.NewDivisor(s.Batch[1])},
		down:  uint32(down), across: uint32(across), band: uint32(band), downBits: uint32(p.Down / 2), acrossBits: uint32(p.Across / 2),
		splits: uint32(p.Splits), steps: uint32(numeric.CeilDiv(s.K, Depth)), awaits: p.Await,
	}
}

// Launch queues a variant of f, with the arguments of [gpu.LaunchMapped]. c is the schedule in params.
func Launch[P any](q *gpu.Queue, f *Family, v *Variant, c *Schedule, maps []gpu.TensorMap, params *P, memory ...driver.Memory) error {
	function, err := q.Function(f.Kernel(*v))
	if err != nil {
		return err
	}
	size := int(c.splits << (c.downBits + c.acrossBits))
	clustered, err := function.InClusters(size, v.Shared())
	if err != nil {
		return err
	}
	if clustered.Resident == 0 {
		return fmt.Errorf("the device has no room for a cluster of %d groups", size)
	}
	clusters := int(c.count)
	if c.splits == 1 {
		clusters = min(clusters, clustered.Resident)
	}
	return gpu.LaunchMapped(q, &clustered.Function, clusters*size, v.Shared(), maps, params, memory...)
}
