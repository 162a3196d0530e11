package reduce

import (
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/loop"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/tensor"
)

var (
	momentModules = declare(gpu.Module{Name: "moments", Source: "moments.cl", Defines: []string{
		define("FAMILY", "NORM"), define("CONTIGUOUS", 0), define("REGISTERS", stridedCapacity),
	}}, tensor.FloatTypes)
	storeVariances, applyGroupNorm = momentModules.kernels("store_variances"), momentModules.kernels("apply_group_norm")
	summarizeColumns               = momentModules.kernels("summarize_columns")

	spreadGroupNorms = rowKernels{groupSize: rowGroup, capacity: rowCapacity, spread: true, portable: declare(gpu.Module{
		Name: "group-norm", Source: "normalize_spread.cl",
		Defines: []string{define("FAMILY", "NORM"), define("CONTIGUOUS", 1), define("REGISTERS", rowCapacity), "BY_CHANNEL"},
	}, gpu.HalfTypes|tensor.SetOf(tensor.F32)).kernels("normalize_spread")}
)

// summarizer returns a normalizing that only summarises the lines of src. It has no lines yet.
func (e Engine) summarizer(src *gpu.Operand, epsilon float64) normalizing {
	n := normalizing{Engine: e, normalizer: norms, onlySummarizes: true}
	n.params.formula, n.lines.dtype = (&Norm{Epsilon: epsilon}).formula(src.DType), src.DType
	n.lines.memory[dstOperand], n.lines.memory[srcOperand] = src.Memory, src.Memory // the first only says where vectors start
	return n
}

// planColumns lengthens the chunks of a plan for lines that lie side by side, as far as that leaves the device busy.
func (n *normalizing) planColumns(plan normalizePlan) (normalizePlan, error) {
	const mostRounds = 64
	l := &n.lines
	f, err := n.function(summarizeColumns, l.dtype)
	if err != nil || f.GroupSize != plan.function.GroupSize {
		return plan, err
	}
	round := plan.lanes * capacityOf(l.dtype, stridedCapacity)
	chunks := max(n.Queue.ItemsToFill()*5/8/plan.lanes/l.Len(), 1)
	if rounds := min(numeric.CeilDiv(l.length, chunks*round), mostRounds); rounds > 1 {
		plan.function, plan.span, plan.streams = f, rounds*round, true
	}
	return plan, nil
}

// varianceParams mirrors VarianceParams in kernels/moments.cl.
type varianceParams struct {
	lines   linesParams
	divisor uint64
}

// Var is [Engine.Fold] for the sum of the squared deviations from the mean, over a divisor. It reads src once.
// If the divisor is NaN, src may be empty.
func (e Engine) Var(dst, src gpu.Operand, reduced *[loop.MaxRank]bool, divisor float64) error {
	if !numeric.IsFinite(divisor) {
		return e.fillEmpty(Mean, dst)
	}
	n := e.summarizer(&src, 1) // with that epsilon, only squares that could overflow are scaled
	kept, folded := splitAxes(&dst, &src, reduced)
	// The lines run along one of the folded axes. The others go outermost, so that their summaries merge like further chunks.
	const longEnough = 32
	along := folded.Rank - 1
	for axis, dim := range folded.Shape[:folded.Rank] {
		if folded.Shape[folded.Rank-1] < longEnough && dim > folded.Shape[along] {
			along = axis
		}
	}
	l := &n.lines
	l.length, l.step[dstOperand], l.step[srcOperand] = folded.Shape[along], folded.Strides[srcOperand][along], folded.Strides[srcOperand][along]
	folded.Shape[along] = 1
	l.Nest = joinAxes(&folded, &kept)
	plan, err := n.plan()
	if err == nil && plan.spaced && l.chunks(plan.subgroups) > 1 {
		plan, err = n.planColumns(plan)
	}
	if err != nil {
		return err
	}
	if folded.Len() > 1 && (!gpu.Fits(&l.Nest, gpu.IndexLimit()) || l.Len()*l.chunks(plan.subgroups) > gpu.IndexLimit()) {
		return e.varOfCopy(dst, src, reduced, divisor) // pieces must hold all of a result's elements
	}
	f, err := e.function(storeVariances, src.DType)
	p := varianceParams{divisor: (&Norm{Epsilon: divisor}).formula(src.DType).epsilon}
	for pieces := l.split(plan.subgroups); err == nil && pieces.Next(&l.Nest); {
		results := lines{Nest: l.Nest, length: 1}
		if folded.Len() > 1 {
			results.Nest = kept
		}
		var summaries driver.Memory
		if summaries, err = n.summarize(plan, results.Len()); err == nil {
			err = gpu.Launch(e.Queue, f, p.lines.set(&results, subgroups{lanes: 1, span: 1}, f), &p, dst.Memory, summaries)
		}
	}
	return err
}

// splitAxes returns the axes that a fold keeps and those that it folds, each in the source's order.
// The source is the first two operands, and the destination is the third.
func splitAxes(dst, src *gpu.Operand, reduced *[loop.MaxRank]bool) (kept, folded loop.Nest) {
	kept.Reset(src.Shape)
	kept.Add(src.Shape, src.Strides, src.Offset)
	kept.Add(src.Shape, src.Strides, src.Offset)
	kept.Operands = operands
	folded, kept.Offsets[indicesOperand] = kept, dst.Offset
	folded.Offsets = [loop.MaxOperands]int{}
	dstAxis := 0
	for axis := range src.Shape {
		if reduced[axis] {
			kept.Shape[axis] = 1
		} else {
			folded.Shape[axis], kept.Strides[indicesOperand][axis] = 1, dst.Strides[dstAxis]
		}
		if !reduced[axis] || len(dst.Shape) == len(src.Shape) {
			dstAxis++
		}
	}
	followSource(&kept, nil)
	followSource(&folded, nil)
	return kept, folded
}

// joinAxes returns the nest that runs through inner for each index of outer.
func joinAxes(outer, inner *loop.Nest) loop.Nest {
	joined := loop.Nest{Operands: inner.Operands}
	for _, n := range [...]*loop.Nest{outer, inner} {
		for k := range n.Operands {
			joined.Offsets[k] += n.Offsets[k]
		}
		for axis, dim := range n.Shape[:n.Rank] {
			if dim > 1 {
				for k := range n.Operands {
					joined.Strides[k][joined.Rank] = n.Strides[k][axis]
				}
				joined.Shape[joined.Rank] = dim
				joined.Rank++
			}
		}
	}
	joined.Merge()
	return joined
}

// varOfCopy first copies src so that its folded axes are one dense run.
func (e Engine) varOfCopy(dst, src gpu.Operand, reduced *[loop.MaxRank]bool, divisor float64) (err error) {
	dense, size := src, 1
	dense.Region = driver.Region{Strides: make([]int, len(src.Shape))}
	for _, folded := range [...]bool{true, false} {
		for axis, dim := range src.Shape {
			if reduced[axis] == folded {
				dense.Strides[axis], size = size, size*dim
			}
		}
	}
	if dense.Memory, err = e.Scratch.Alloc(size * src.DType.Size()); err == nil {
		err = e.copy(dense, src)
	}
	if err != nil {
		return err
	}
	return e.Var(dst, dense, reduced, divisor)
}

// groupNormParams mirrors GroupNormParams in kernels/moments.cl.
type groupNormParams struct {
	formula                 formula
	dst, src, scale, bias   int64
	pieces, group, channels gpu.Divisor
	count, vectors, _       uint32
}

// GroupNorm applies norm, whose weights go by channel, to each group of channels of each sample of src. A sample has at most
// [gpu.IndexLimit] elements. All operands are dense, and dst may be src.
func (e Engine) GroupNorm(dst, src gpu.Operand, norm Norm, groups int) (err error) {
	g := groupNormalizing{normalizing: e.summarizer(&src, norm.Epsilon), groups: groups, channels: src.Shape[1], pixels: src.LenFrom(2)}
	g.scale, g.bias, g.params.scale, g.params.bias = norm.Scale.Memory, norm.Bias.Memory, int64(norm.Scale.Offset), int64(norm.Bias.Offset)
	l, sample := &g.lines, src.LenFrom(1)
	l.Rank, l.Operands, l.length, l.memory[dstOperand] = 1, 2, sample/groups, dst.Memory
	for done, batch := 0, 0; done < src.Shape[0] && err == nil; done += batch {
		batch = min(src.Shape[0]-done, gpu.IndexLimit()/sample)
		l.Shape[0] = batch * groups
		for k, offset := range [...]int{dstOperand: dst.Offset, srcOperand: src.Offset} {
			l.Offsets[k], l.Strides[k][0], l.step[k] = offset+done*sample, l.length, 1
		}
		var taken bool
		if taken, err = g.inOnePass(); !taken && err == nil {
			err = g.inTwoPasses()
		}
	}
	return err
}

// A groupNormalizing is a call of GroupNorm. Its lines are the groups of some samples.
type groupNormalizing struct {
	normalizing
	groups, channels, pixels int
}

// inOnePass takes lines that are long, but that the device's registers can hold.
func (g *groupNormalizing) inOnePass() (taken bool, err error) {
	l, k := &g.lines, spreadGroupNorms
	if k.portable[elementNumbers[l.dtype]] == nil || l.length < rowGroup*rowCapacity/2 || g.pixels < vectorLanes(l.dtype) {
		return false, nil
	}
	f, err := g.function(k.portable, l.dtype)
	if err != nil || f.GroupSize < 2*vectorLanes(l.dtype) || l.length > f.GroupSize*rowCapacity*min(g.Queue.ComputeUnits(), f.GroupSize) {
		return false, err
	}
	t := g.rowSubgroups(k, f, f.GroupSize)
	p := struct {
		normalizeParams
		pixels, groups gpu.Divisor
	}{g.params, gpu.NewDivisor(g.pixels), gpu.NewDivisor(g.groups)}
	p.chunks = uint32(l.chunks(t))
	workspace, err := g.newWorkspace(l.chunks(t))
	if err != nil {
		return true, err
	}
	return true, gpu.Launch(g.Queue, f, p.lines.set(l, t, f), &p, l.memory[dstOperand], l.memory[srcOperand], g.scale, g.bias, workspace)
}

func (g *groupNormalizing) inTwoPasses() error {
	const depth = 4
	l, piece := &g.lines, 1
	p := groupNormParams{
		formula: g.params.formula, dst: int64(l.Offsets[dstOperand]), src: int64(l.Offsets[srcOperand]), scale: g.params.scale, bias: g.params.bias,
		group: gpu.NewDivisor(g.channels / g.groups), channels: gpu.NewDivisor(g.channels),
	}
	if lanes := vectorLanes(l.dtype); g.pixels%lanes == 0 && l.aligned(dstOperand) && l.aligned(srcOperand) {
		piece, p.vectors = lanes, 1
	}
	p.pieces, p.count = gpu.NewDivisor(g.pixels/piece), uint32(l.Len()*l.length/piece)
	f, err := g.function(applyGroupNorm, l.dtype)
	if err != nil {
		return err
	}
	plan, err := g.plan()
	if err != nil {
		return err
	}
	summaries, err := g.summarize(plan, l.Len())
	if err != nil {
		return err
	}
	return gpu.Launch(g.Queue, f, numeric.CeilDiv(int(p.count), depth*f.GroupSize), &p, l.memory[dstOperand], l.memory[srcOperand], g.scale, g.bias, summaries)
}
