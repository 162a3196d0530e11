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
	return n.planStrided()
}

func (n *normalizing) planRows(minLanes int) (normalizePlan, error) {
	l := &n.lines
	function, err := n.rowFunction(n.rows, l.dtype)
	if err != nil {
		return normalizePlan{}, err
	}
	capacity, piece := capacityOf(l.dtype, rowCapacity), vectorLanes(l.dtype)
	needed := powerAbove(gpu.CeilDiv(l.length, capacity))
	if needed > function.GroupSize && needed <= longRowGroup {
		long, err := n.rowFunction(n.longRows, l.dtype)
		if err != nil {
			return normalizePlan{}, err
		}
		if needed <= long.GroupSize {
			function = long
		}
	}
	lanes := n.widenTeam(clamp(needed, minLanes, function.GroupSize), function.GroupSize, l.length/piece/2, l.Len())
	return normalizePlan{teams{lanes: lanes, span: l.evenSpan(lanes*capacity, piece)}, function}, nil
}

func (n *normalizing) planStrided() (normalizePlan, error) {
	l := &n.lines
	function, err := n.function(n.strided, l.dtype)
	if err != nil {
		return normalizePlan{}, err
	}
	capacity, neighbours := capacityOf(l.dtype, stridedCapacity), powerAbove(l.neighbours())
	// teamsAcross returns the size of team that leaves a group this many bytes of each row.
	teamsAcross := func(bytes int) int { return max(function.GroupSize/min(neighbours, bytes/l.dtype.Size()), 1) }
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
	return n.Scratch.Alloc(n.lines.Len() * chunks * n.summaryFields * accumulatorOf(n.lines.dtype).Size())
}

// mergeSummaries returns a table with fewer summaries for each line.
func (n *normalizing) mergeSummaries(summaries driver.Memory, chunks int) (merged driver.Memory, left int, err error) {
	const perMember, fewPerMember = 32, 4
	table := tableLines(summaries, n.lines.Len(), chunks, accumulatorOf(n.lines.dtype))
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
