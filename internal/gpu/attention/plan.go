package attention

import (
	"math/bits"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/tensor"
)

// A plan says which kernel runs a call, and into how many parts it cuts each unit.
type plan struct {
	function    *gpu.Function
	sharedBytes int
	subgroup    int // for the stream kernel: the work-items across a key

	blockRows         int
	blocks, slices    int // of the rows, and of the output's columns
	splits, splitKeys int
	longest           int // the most keys in a split

	// For pages, see paged_plan.go.
	wide      tensor.DType // of the sums
	byQuery   bool
	inCluster bool // the splits are the groups of a cluster, and need no partials

	checkBlocks int // launched after the others, only to check the tables
}

func (p *plan) groups(c *Call) int { return c.units() * p.blocks * p.slices * p.splits }

// peakAndTotal is what a partial has beside its columns.
const peakAndTotal = 2

// partials returns the number of values that the splits store.
func (p *plan) partials(c *Call) int {
	return c.units() * c.rows() * p.splits * (peakAndTotal + c.width())
}

// maxStreamRows is the most rows for the streaming kernel, which reads the keys again for each block of rows. With more, a
// tiled kernel is faster even if some of its rows are idle.
const maxStreamRows = 16

func (e Engine) plan(c *Call) (plan, error) {
	mma := e.mmaFor(c)
	if c.rows() == 1 || mma == nil && c.rows() <= maxStreamRows {
		if p, err := e.planStream(c, e.streamFor(c)); err != nil || p.subgroup <= p.function.GroupSize {
			return p, err
		}
	}
	if mma != nil {
		return e.planMMA(c, mma)
	}
	return e.planTiled(c, e.tiledFor(c))
}

// specialises reports whether to use kernels that are tuned for a shape. A CPU does not, since each takes it seconds to
// build.
func (e Engine) specialises() bool { return e.Queue.DeviceInfo().Kind != driver.CPU }

func (e Engine) streamFor(c *Call) *stream {
	if c.rows() == 1 && e.specialises() {
		return &streams[0]
	}
	return &streams[1]
}

// planStream returns the plan of the streaming kernel. The caller must check that its subgroup fits in a group.
func (e Engine) planStream(c *Call, s *stream) (plan, error) {
	f, err := e.Queue.Function(s.kernels[c.Q.DType])
	if err != nil {
		return plan{}, err
	}
	chunks := numeric.CeilDiv(c.head(), gpu.VectorBytes/c.Q.DType.Size())
	p := plan{function: f, subgroup: 1 << bits.Len(uint(chunks-1)), blockRows: s.rows, slices: 1}
	e.split(c, &p, 4, gpu.AccumLength*max(f.GroupSize/p.subgroup, 1)) // each subgroup has sums of its own
	return p, nil
}

func (e Engine) tiledFor(c *Call) *tiled {
	if c.Q.Shape[3] > 4*gpu.AccumLength {
		return &deepTiled
	}
	if c.Q.DType != tensor.F32 || !e.specialises() {
		return &generalTiled
	}
	// Each slice computes the scores again, so they are as few as can be.
	widest := len(tileds) - 1
	slices := numeric.CeilDiv(c.width(), tiledSubgroup*tileds[widest].columnsEach)
	for i := range widest {
		if c.width() <= slices*tiledSubgroup*tileds[i].columnsEach {
			return &tileds[i]
		}
	}
	return &tileds[widest]
}

func (e Engine) planTiled(c *Call, t *tiled) (plan, error) {
	f, err := e.Queue.Function(t.kernels[c.Q.DType])
	if err != nil {
		return plan{}, err
	}
	p := t.plan(f, c.width())
	e.split(c, &p, 3, gpu.SplitAccumLength(c.Q.DType.Size(), c.keys()))
	return p, nil
}

func (t *tiled) plan(f *gpu.Function, width int) plan {
	subgroup := min(f.GroupSize, tiledSubgroup)
	return plan{function: f, blockRows: f.GroupSize / subgroup * tiledRowsEach, slices: numeric.CeilDiv(width, subgroup*t.columnsEach)}
}

// mmaFor returns the narrowest tensor-core kernel that suits, or nil.
// Tall blocks serve only where the rows fill them and they fill the device.
func (e Engine) mmaFor(c *Call) *mma {
	if !e.TensorCores || !gpu.HalfTypes.Has(c.Q.DType) {
		return nil
	}
	info := e.Queue.DeviceInfo()
	for i := range mmas {
		m := &mmas[i]
		blocks := numeric.CeilDiv(c.rows(), m.rows())
		filled := 4*c.rows() > 3*blocks*m.rows() && c.units()*blocks >= 2*info.ComputeUnits
		if c.head() <= m.head && c.keys() >= m.minKeys && m.sharedBytes() <= info.SharedMemory && (m.rowTiles == 1 || filled) {
			return m
		}
	}
	return nil
}

func (e Engine) planMMA(c *Call, m *mma) (plan, error) {
	f, err := e.Queue.Function(m.kernels[c.Q.DType])
	if err != nil {
		return plan{}, err
	}
	p := plan{function: f, sharedBytes: m.sharedBytes(), blockRows: m.rows(), slices: 1}
	e.split(c, &p, m.resident, gpu.SplitAccumLength(c.Q.DType.Size(), c.keys()))
	return p, nil
}

// split divides the rows into blocks. It then splits the keys until each compute unit has up to resident groups,
// and no split is longer than longest.
func (e Engine) split(c *Call, p *plan, resident, longest int) {
	// Shorter or more splits than these save less than their merge costs.
	const minKeys, maxSplits = 256, 128
	p.blocks, p.splits, p.longest = numeric.CeilDiv(c.rows(), p.blockRows), 1, longest
	wanted := e.Queue.GroupsToFill(p.function, resident, p.sharedBytes) / p.groups(c)
	p.setSplits(c, max(min(wanted, c.keys()/minKeys, maxSplits), numeric.CeilDiv(c.keys(), longest), 1))
}

// setSplits makes at most count splits, of whole blocks of keys.
func (p *plan) setSplits(c *Call, count int) {
	const block = 64
	keys := max(c.keys(), 1)
	p.splitKeys = numeric.CeilDiv(numeric.CeilDiv(keys, count), block) * block
	p.splits = numeric.CeilDiv(keys, p.splitKeys)
}

// band returns how many units go through their blocks side by side. One at a time makes the most of the cache,
// but a causal call would then start some of its longest blocks last.
func band(c *Call) int {
	const widest = 128
	if !c.Causal || c.queries() == 1 {
		return 1
	}
	n := min(c.units(), widest)
	for c.units()%n != 0 {
		n--
	}
	return n
}
