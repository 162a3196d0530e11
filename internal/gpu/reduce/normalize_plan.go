package reduce

import (
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/gpu/movement"
)

// A normalizePlan says how lines are normalised.
type normalizePlan struct {
	subgroups
	function *gpu.Function
	spread   bool // the groups that share a line keep their chunks until all are summarised
	streams  bool // the function is summarize_columns
}

func (n *normalizing) plan() (normalizePlan, error) {
	l := &n.lines
	// Each element of the edges needs a work-item of its own, which short lines would leave mostly idle.
	const leastOddVectors = 8
	minLanes := 1
	if !l.aligned(dstOperand) {
		minLanes = 2 * vectorLanes(l.dtype)
	}
	if l.contiguous() && (minLanes == 1 || l.length >= leastOddVectors*vectorLanes(l.dtype)) {
		plan, err := n.planRows(minLanes)
		if err != nil || plan.lanes >= minLanes {
			return plan, err
		}
	}
	switch {
	case !l.worthVectorizing() || n.onlySummarizes:
	case l.oneRun() && l.length < leastOddVectors*vectorLanes(l.dtype):
		if plan, err := n.planShort(); err != nil || plan.lanes <= plan.function.GroupSize {
			return plan, err
		}
	case n.columns != nil && l.vectorize():
		return n.planStrided(n.columns, capacityOf(l.dtype, rowCapacity)/vectorLanes(l.dtype), gpu.VectorBytes)
	}
	return n.planStrided(n.strided, capacityOf(l.dtype, stridedCapacity), l.dtype.Size())
}

func (n *normalizing) planRows(minLanes int) (normalizePlan, error) {
	l := &n.lines
	for _, k := range n.rows {
		if !n.suits(k, min(k.groupSize, n.Queue.DeviceInfo().MaxGroupSize)) {
			continue
		}
		// A kernel's own limit on its groups is known only once it is loaded.
		if function, err := n.rowFunction(k, l.dtype); err != nil {
			return normalizePlan{}, err
		} else if n.suits(k, function.GroupSize) {
			return normalizePlan{subgroups: n.rowSubgroups(k, function, minLanes), function: function, spread: k.spread}, nil
		}
	}
	function, err := n.rowFunction(n.rows[0], l.dtype)
	if err != nil {
		return normalizePlan{}, err
	}
	return normalizePlan{subgroups: n.rowSubgroups(n.rows[0], function, minLanes), function: function}, nil
}

// suits reports whether k can hold a whole line in groups of a size, and keep the device busy.
func (n *normalizing) suits(k rowKernels, groupSize int) bool {
	l, units := &n.lines, n.Queue.DeviceInfo().ComputeUnits
	held := groupSize * capacityOf(l.dtype, k.capacity)
	switch {
	case k.portable[elementNumbers[l.dtype]] == nil || k.spread && n.onlySummarizes:
		return false
	case k.spread: // every compute unit has room for one group at least
		return l.length <= held*min(units, groupSize)
	}
	return l.length <= held && (k.groupSize == rowGroup || l.Len() >= units)
}

func (n *normalizing) rowSubgroups(k rowKernels, function *gpu.Function, minLanes int) subgroups {
	l := &n.lines
	capacity, piece := capacityOf(l.dtype, k.capacity), vectorLanes(l.dtype)
	lanes := clamp(powerAbove(numeric.CeilDiv(l.length, capacity)), minLanes, function.GroupSize)
	if k.spread {
		lanes = function.GroupSize
	}
	lanes = n.widenSubgroup(lanes, function.GroupSize, l.length/piece/2, l.Len())
	return subgroups{lanes: lanes, span: l.evenSpan(lanes*capacity, piece)}
}

// planShort returns the plan for short lines. The caller must check that its subgroup fits in a group.
func (n *normalizing) planShort() (normalizePlan, error) {
	l := &n.lines
	function, err := n.function(n.short, l.dtype)
	t := subgroups{lanes: powerAbove(numeric.CeilDiv(l.length, capacityOf(l.dtype, stridedCapacity))), span: l.length}
	return normalizePlan{subgroups: t, function: function}, err
}

// planStrided is for a kernel whose work-items hold some steps along a line or a vector of lines, of so many bytes each.
func (n *normalizing) planStrided(k *kernels, capacity, stepBytes int) (normalizePlan, error) {
	l := &n.lines
	function, err := n.function(k, l.dtype)
	if err != nil {
		return normalizePlan{}, err
	}
	neighbours := powerAbove(l.neighbours())
	// subgroupsAcross returns the size of subgroup that leaves a group this many bytes of each row.
	subgroupsAcross := func(bytes int) int { return max(function.GroupSize/min(neighbours, bytes/stepBytes), 1) }
	t := subgroups{lanes: powerAbove(numeric.CeilDiv(l.length, capacity)), spaced: neighbours > 1}
	if t.lanes > subgroupsAcross(sectorBytes) {
		t.lanes = subgroupsAcross(cacheLineBytes)
	}
	if !t.spaced {
		t.lanes = n.widenSubgroup(t.lanes, function.GroupSize, l.length/2, l.Len())
	}
	t.span = l.evenSpan(t.lanes*capacity, 1)
	return normalizePlan{subgroups: t, function: function}, nil
}

func (n *normalizing) run() error {
	plan, err := n.plan()
	if err != nil {
		return err
	}
	l := &n.lines
	for pieces := l.split(plan.subgroups); pieces.Next(&l.Nest); {
		if err := n.runPiece(plan); err != nil {
			return err
		}
	}
	return nil
}

func (n *normalizing) launch(plan normalizePlan, stage uint32, summaries driver.Memory) error {
	l := &n.lines
	n.params.stage = stage
	groups := n.params.lines.set(l, plan.subgroups, plan.function)
	if plan.streams {
		return gpu.Launch(n.Queue, plan.function, groups, &n.params.lines, summaries, l.memory[srcOperand])
	}
	return gpu.Launch(n.Queue, plan.function, groups, &n.params, l.memory[dstOperand], l.memory[srcOperand], n.scale, n.bias, summaries)
}

func (n *normalizing) runPiece(plan normalizePlan) error {
	chunks := n.lines.chunks(plan.subgroups)
	if plan.spread {
		workspace, err := n.newWorkspace(chunks)
		if err != nil {
			return err
		}
		n.params.chunks = uint32(chunks)
		return n.launch(plan, stageWhole, workspace)
	}
	if chunks == 1 {
		return n.launch(plan, stageWhole, nil)
	}
	summaries, err := n.summarize(plan, n.lines.count())
	if err != nil {
		return err
	}
	return n.launch(plan, stageApply, summaries)
}

// summarize returns a table of count summaries. If there are more lines, each is of every count'th.
func (n *normalizing) summarize(plan normalizePlan, count int) (driver.Memory, error) {
	chunks := n.lines.chunks(plan.subgroups) * (n.lines.count() / count)
	summaries, err := n.Scratch.Alloc(n.summaryBytes(count * chunks))
	if err == nil {
		err = n.launch(plan, stageSummarize, summaries)
	}
	for chunks > 1 && err == nil {
		summaries, chunks, err = n.mergeSummaries(summaries, count, chunks)
	}
	return summaries, err
}

func (n *normalizing) summaryBytes(summaries int) int {
	return summaries * n.summaryFields * accumulatorOf(n.lines.dtype).Size()
}

// newWorkspace returns the empty workspace of kernels/normalize_spread.cl, where a summary takes twice the room.
func (n *normalizing) newWorkspace(chunks int) (driver.Memory, error) {
	return n.zeros(2 * n.summaryBytes(n.lines.count()*chunks))
}

// zeros returns scratch memory, whose size is a multiple of 8.
func (e Engine) zeros(size int) (driver.Memory, error) {
	workspace, err := e.Scratch.Alloc(size)
	if err != nil {
		return nil, err
	}
	var zeros [8]byte
	return workspace, movement.Fill(e.Queue, zeros[:], []int{size / len(zeros)}, driver.Region{Memory: workspace, Strides: []int{1}})
}

// mergeSummaries returns a table with fewer summaries for each line.
func (n *normalizing) mergeSummaries(summaries driver.Memory, count, chunks int) (merged driver.Memory, left int, err error) {
	const perLane, fewPerLane = 32, 4
	table := tableLines(summaries, count, chunks, accumulatorOf(n.lines.dtype))
	function, err := n.function(n.merge, table.dtype)
	if err != nil {
		return nil, 0, err
	}
	t := subgroups{lanes: min(powerAbove(numeric.CeilDiv(chunks, perLane)), function.GroupSize), spaced: true}
	t.lanes = n.widenSubgroup(t.lanes, function.GroupSize, chunks/fewPerLane, table.Len())
	t.span = t.lanes * perLane
	left = table.chunks(t)
	if merged, err = n.Scratch.Alloc(n.summaryBytes(count * left)); err != nil {
		return nil, 0, err
	}
	var p linesParams
	return merged, left, gpu.Launch(n.Queue, function, p.set(&table, t, function), &p, merged, summaries)
}
