package reduce

import (
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/gpu"
)

// A normalizePlan says how lines are normalised.
type normalizePlan struct {
	teams
	function *gpu.Function
}

func (n *normalizing) plan() (normalizePlan, error) {
	l := &n.lines
	// Each element of the edges needs a member of its own, which short lines would leave mostly idle.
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
	case !l.worthAModule():
	case l.oneRun() && l.length < leastOddVectors*vectorLanes(l.dtype):
		if plan, err := n.planShort(); err != nil || plan.lanes <= plan.function.GroupSize {
			return plan, err
		}
	case n.columns != nil && l.bundle():
		return n.planStrided(n.columns, capacityOf(l.dtype, rowCapacity)/vectorLanes(l.dtype), gpu.VectorBytes)
	}
	return n.planStrided(n.strided, capacityOf(l.dtype, stridedCapacity), l.dtype.Size())
}

// rowsFor returns the first kernel that holds a whole line, or else the one that takes it in chunks.
func (n *normalizing) rowsFor(l *lines) (function *gpu.Function, capacity int, err error) {
	for _, k := range n.rows {
		capacity = capacityOf(l.dtype, k.capacity)
		if k.portable[elementNumbers[l.dtype]] == nil || l.length > capacity*min(k.groupSize, n.Queue.DeviceInfo().MaxGroupSize) {
			continue
		}
		if function, err = n.rowFunction(k, l.dtype); err != nil || l.length <= capacity*function.GroupSize {
			return function, capacity, err
		}
	}
	function, err = n.rowFunction(n.rows[0], l.dtype)
	return function, capacityOf(l.dtype, n.rows[0].capacity), err
}

func (n *normalizing) planRows(minLanes int) (normalizePlan, error) {
	l := &n.lines
	function, capacity, err := n.rowsFor(l)
	if err != nil {
		return normalizePlan{}, err
	}
	needed, piece := powerAbove(gpu.CeilDiv(l.length, capacity)), vectorLanes(l.dtype)
	lanes := n.widenTeam(clamp(needed, minLanes, function.GroupSize), function.GroupSize, l.length/piece/2, l.Len())
	return normalizePlan{teams{lanes: lanes, span: l.evenSpan(lanes*capacity, piece)}, function}, nil
}

// planShort's result is of use only if its team fits in a group.
func (n *normalizing) planShort() (normalizePlan, error) {
	l := &n.lines
	function, err := n.function(n.short, l.dtype)
	return normalizePlan{teams{lanes: powerAbove(gpu.CeilDiv(l.length, capacityOf(l.dtype, stridedCapacity))), span: l.length}, function}, err
}

// planStrided is for a kernel whose work-items hold some steps along a line or a bundle, of so many bytes each.
func (n *normalizing) planStrided(k *kernels, capacity, stepBytes int) (normalizePlan, error) {
	l := &n.lines
	function, err := n.function(k, l.dtype)
	if err != nil {
		return normalizePlan{}, err
	}
	neighbours := powerAbove(l.neighbours())
	// teamsAcross returns the size of team that leaves a group this many bytes of each row.
	teamsAcross := func(bytes int) int { return max(function.GroupSize/min(neighbours, bytes/stepBytes), 1) }
	t := teams{lanes: powerAbove(gpu.CeilDiv(l.length, capacity)), spaced: neighbours > 1}
	if t.lanes > teamsAcross(sectorBytes) {
		t.lanes = teamsAcross(cacheLineBytes)
	}
	if !t.spaced {
		t.lanes = n.widenTeam(t.lanes, function.GroupSize, l.length/2, l.Len())
	}
	t.span = l.evenSpan(t.lanes*capacity, 1)
	return normalizePlan{t, function}, nil
}

func (n *normalizing) run() error {
	plan, err := n.plan()
	if err != nil {
		return err
	}
	l := &n.lines
	for pieces := l.split(plan.teams); pieces.Next(&l.Nest); {
		if err := n.runPiece(plan); err != nil {
			return err
		}
	}
	return nil
}

func (n *normalizing) runPiece(plan normalizePlan) error {
	l := &n.lines
	groups := n.params.lines.set(l, plan.teams, plan.function)
	launch := func(stage uint32, summaries driver.Memory) error {
		n.params.stage = stage
		return gpu.Launch(n.Queue, plan.function, groups, &n.params, l.memory[dstOperand], l.memory[srcOperand], n.scale, n.bias, summaries)
	}
	chunks := l.chunks(plan.teams)
	if chunks == 1 {
		return launch(stageWhole, nil)
	}
	summaries, err := n.newSummaries(chunks)
	if err != nil {
		return err
	}
	if err := launch(stageSummarize, summaries); err != nil {
		return err
	}
	for chunks > 1 {
		if summaries, chunks, err = n.mergeSummaries(summaries, chunks); err != nil {
			return err
		}
	}
	return launch(stageApply, summaries)
}

func (n *normalizing) newSummaries(chunks int) (driver.Memory, error) {
	return n.Scratch.Alloc(n.lines.count() * chunks * n.summaryFields * accumulatorOf(n.lines.dtype).Size())
}

// mergeSummaries returns a table with fewer summaries for each line.
func (n *normalizing) mergeSummaries(summaries driver.Memory, chunks int) (merged driver.Memory, left int, err error) {
	const perMember, fewPerMember = 32, 4
	table := tableLines(summaries, n.lines.count(), chunks, accumulatorOf(n.lines.dtype))
	function, err := n.function(n.merge, table.dtype)
	if err != nil {
		return nil, 0, err
	}
	t := teams{lanes: min(powerAbove(gpu.CeilDiv(chunks, perMember)), function.GroupSize), spaced: true}
	t.lanes = n.widenTeam(t.lanes, function.GroupSize, chunks/fewPerMember, table.Len())
	t.span = t.lanes * perMember
	left = table.chunks(t)
	if merged, err = n.newSummaries(left); err != nil {
		return nil, 0, err
	}
	var p linesParams
	return merged, left, gpu.Launch(n.Queue, function, p.set(&table, t, function), &p, merged, summaries)
}
