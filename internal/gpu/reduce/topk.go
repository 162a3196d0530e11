package reduce

import (
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/tensor"
)

const (
	topDepth       = 4
	poolBytes      = 16 << 10
	candidateBytes = 16

	// Searching a line once for each result beats sorting up to this length, and this many visits in all.
	maxRoundsLength, maxRoundsVisits = 2048, 16 << 10

	// maxCandidates bounds the scratch memory of a call, unless one line alone needs more.
	maxCandidates = 16 << 20
)

var (
	tops = declare(gpu.Module{
		Name: "topk", Source: "topk.cl", Defines: []string{define("DEPTH", topDepth), define("POOL_BYTES", poolBytes)},
	}, tensor.RealTypes)
	topByRounds, topByFilter = tops.kernels("top_by_rounds"), tops.kernels("top_by_filter")

	mergeRuns = gpu.Declare(gpu.Module{Name: "topk-merge", Files: sources, Source: "kernels/merge_runs.cl"}).Kernel("merge_runs")
)

type topParams struct {
	lines      linesParams
	sign       uint64
	k, buckets uint32
}

// A ranking is a call of TopK.
type ranking struct {
	Engine
	lines      lines
	k, buckets int

	tables [2]driver.Memory // of runs, to merge from one into the other
}

// TopK stores the greatest elements along an axis of src in values, in descending order, and their int64 indices.
// NaN is the greatest of all, and equals keep their order.
func (e Engine) TopK(values, indices, src gpu.Operand, axis int) (err error) {
	r := ranking{Engine: e, k: values.Shape[axis]}
	length := src.Shape[axis]
	short := length <= maxRoundsLength && length*r.k <= maxRoundsVisits
	if !short && src.Strides[axis] != 1 {
		if src, err = e.compacted(src, axis); err != nil {
			return err
		}
	}
	r.lines.reset(axis, &src, &values.Region, &indices.Region)
	if short {
		return r.byRounds()
	}
	return r.byFilter()
}

func (r *ranking) launch(function *gpu.Function, t subgroups, runs driver.Memory) error {
	l := &r.lines
	p := topParams{sign: signBit(l.dtype), k: uint32(min(r.k, t.span)), buckets: uint32(r.buckets)}
	return gpu.Launch(r.Queue, function, p.lines.set(l, t, function), &p,
		l.memory[dstOperand], l.memory[srcOperand], l.memory[indicesOperand], runs)
}

func (r *ranking) byRounds() error {
	const perLane = 16
	l := &r.lines
	function, err := r.function(topByRounds, l.dtype)
	if err != nil {
		return err
	}
	t := subgroups{lanes: 1, span: l.length}
	if l.neighbours() < warp || l.Len() < r.Queue.ItemsToFill() {
		t.lanes = min(powerBelow(l.length/perLane), warp, function.GroupSize)
		t.lanes = r.widenSubgroup(t.lanes, function.GroupSize, l.length/topDepth, l.Len())
	}
	for pieces := l.split(t); pieces.Next(&l.Nest); {
		if err := r.launch(function, t, nil); err != nil {
			return err
		}
	}
	return nil
}

// planFilter returns the subgroups for top_by_filter, and chooses its buckets.
func (r *ranking) planFilter(groupSize int) subgroups {
	// At worst a chunk takes one round for each pool of elements in it, so its length is a small number of pools.
	const fewPools, manyPools = 8, 32
	l := &r.lines
	pool := poolBytes / (2 * max(l.dtype.Size(), 4))
	if 2*r.k > min(pool, l.length) {
		return subgroups{lanes: groupSize, span: pool}
	}
	r.buckets = max(powerAbove(2*r.k), groupSize)
	chunks := max(r.Queue.ItemsToFill()/groupSize/4/l.Len(), 1)
	span := clamp(l.length/chunks+pool, fewPools*pool, manyPools*pool)
	return subgroups{lanes: groupSize, span: l.evenSpan(span, vectorLanes(l.dtype))}
}

func (r *ranking) byFilter() error {
	l := &r.lines
	function, err := r.function(topByFilter, l.dtype)
	if err != nil {
		return err
	}
	t := r.planFilter(function.GroupSize)
	pieces, runs, room := l.split(t), l.chunks(t), min(r.k, t.span)
	if most := max(maxCandidates/(runs*room), 1); runs > 1 && l.Len() > most {
		pieces = gpu.Split(&l.Nest, clamp(gpu.IndexLimit()/runs, 1, most*l.length))
	}
	for pieces.Next(&l.Nest) {
		if runs > 1 && r.tables[0] == nil {
			// The first piece is the largest.
			if err := r.allocateTables(runs, room); err != nil {
				return err
			}
		}
		if err := r.launch(function, t, r.tables[0]); err != nil {
			return err
		}
		if err := r.merge(runs, t.span); err != nil {
			return err
		}
	}
	return nil
}

// fanBits says how many runs to merge at once. Each is searched for every candidate of the others,
// which pays only while launches are the greater cost.
func (r *ranking) fanBits(runs, room int) int {
	if r.lines.Len()*runs*room > r.Queue.ItemsToFill() {
		return 1
	}
	return 3
}

// allocateTables makes room for the runs at every stage of merging, where a line's last can be mostly empty.
func (r *ranking) allocateTables(runs, room int) (err error) {
	candidates := runs*room + r.k
	for i := range r.tables {
		if r.tables[i], err = r.Scratch.Alloc(r.lines.Len() * candidates * candidateBytes); err != nil {
			break
		}
	}
	return err
}

type mergeParams struct {
	lines                               linesParams
	k, stretch, room, mergedRoom, first int64
	runs, fanBits, width                uint32
	_                                   uint32
}

// merge joins the runs of each line, each from a stretch of it, until one is left as the result.
func (r *ranking) merge(runs, stretch int) error {
	if runs == 1 {
		return nil
	}
	l := &r.lines
	function, err := r.Queue.Function(mergeRuns)
	if err != nil {
		return err
	}
	p := mergeParams{k: int64(r.k), width: uint32(l.dtype.Size())}
	p.lines.set(l, subgroups{lanes: 1, span: l.length}, function)
	from, to := r.tables[0], r.tables[1]
	for runs > 1 {
		room := min(r.k, stretch)
		bits := r.fanBits(runs, room)
		items, left := l.Len()*runs*room, numeric.CeilDiv(runs, 1<<bits)
		p.stretch, p.room, p.mergedRoom = int64(stretch), int64(room), int64(min(r.k, stretch<<bits))
		p.runs, p.fanBits = uint32(runs), uint32(bits)
		if left == 1 {
			to = nil
		}
		perLaunch := max(r.Queue.ElementLimit()/function.GroupSize, 1) * function.GroupSize
		for first := 0; first < items; first += perLaunch {
			p.first = int64(first)
			err := gpu.Launch(r.Queue, function, numeric.CeilDiv(min(items-first, perLaunch), function.GroupSize), &p,
				l.memory[dstOperand], l.memory[srcOperand], l.memory[indicesOperand], to, from)
			if err != nil {
				return err
			}
		}
		runs, stretch, from, to = left, stretch<<bits, to, from
	}
	return nil
}
