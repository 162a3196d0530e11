package reduce

import (
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/tensor"
)

// The pieces that a work-item takes in a round: vectors of a contiguous line, or elements of another.
const (
	scanDepth        = 4
	stridedScanDepth = 8
)

var (
	scans = declare(gpu.Module{
		Name: "scan", Source: "scan.cl", Defines: []string{define("DEPTH", scanDepth), define("STRIDED_DEPTH", stridedScanDepth)},
	}, tensor.RealTypes)
	scanContiguous, scanStrided = scans.kernels("scan_contiguous"), scans.kernels("scan_strided")

	// Small groups spread the few work-items that bundles need over the whole device.
	scanColumns = declare(gpu.Module{
		Name: "scan-columns", Source: "scan_columns.cl", Defines: []string{define("DEPTH", stridedScanDepth)}, GroupSize: 64,
	}, tensor.RealTypes).kernels("scan_columns")
)

type scanParams struct {
	lines         linesParams
	stage, rounds uint32
}

// CumSum stores the running sums along an axis of src in dst, which may be the very same view.
func (e Engine) CumSum(dst, src gpu.Operand, axis int) error {
	var l lines
	l.reset(axis, &src, &dst.Region, nil)
	return e.scan(&l)
}

// A scanPlan says how lines are scanned.
type scanPlan struct {
	teams
	function *gpu.Function
	rounds   int
}

func (e Engine) planScan(l *lines) (scanPlan, error) {
	const (
		fewRounds, chunkRounds = 4, 32
		wholeRounds            = 16  // up to which more launches would cost more than an idle device
		maxRounds              = 255 // the terms that one accumulator may take, less one for an odd start
	)
	k, piece, depth := scanStrided, 1, stridedScanDepth
	if lanes := vectorLanes(l.dtype); l.contiguous() && l.length >= lanes {
		k, piece, depth = scanContiguous, lanes, scanDepth
	}
	alone := l.neighbours() >= warp/4
	if alone && l.worthAModule() && l.bundle() {
		k, piece, depth = scanColumns, 1, stridedScanDepth
	}
	function, err := e.function(k, l.dtype)
	if err != nil {
		return scanPlan{}, err
	}
	count, pieces, lanes := l.count(), numeric.CeilDiv(l.length, piece), 1
	// A team wider than a warp would need barriers.
	if limit := min(warp, function.GroupSize); !alone {
		lanes = e.widenTeam(min(powerAbove(numeric.CeilDiv(pieces, depth)), limit), limit, pieces, count)
	}
	round, busy := lanes*depth*piece, e.busyItems()/lanes
	rounds := numeric.CeilDiv(l.length, round)
	if rounds > maxRounds || rounds > wholeRounds && count < busy/4 {
		rounds = clamp(count*rounds/(4*busy), fewRounds, chunkRounds)
	}
	// A line that starts part of the way into a vector reaches that much further.
	lead := 0
	if !l.aligned(dstOperand) {
		lead = piece - 1
	}
	span := min(rounds*round, l.length)
	if span < l.length && lead > 0 {
		span -= piece
	}
	return scanPlan{teams{lanes: lanes, span: span}, function, numeric.CeilDiv(span+lead, round)}, nil
}

func (e Engine) scan(l *lines) error {
	plan, err := e.planScan(l)
	if err != nil {
		return err
	}
	for pieces := l.split(plan.teams); pieces.Next(&l.Nest); {
		if err := e.scanPiece(l, plan); err != nil {
			return err
		}
	}
	return nil
}

func (e Engine) scanPiece(l *lines, plan scanPlan) error {
	p := scanParams{rounds: uint32(plan.rounds)}
	groups := p.lines.set(l, plan.teams, plan.function)
	launch := func(stage uint32, totals driver.Memory) error {
		p.stage = stage
		return gpu.Launch(e.Queue, plan.function, groups, &p, l.memory[dstOperand], l.memory[srcOperand], totals)
	}
	chunks := l.chunks(plan.teams)
	if chunks == 1 {
		return launch(stageWhole, nil)
	}
	dt := accumulatorOf(l.dtype)
	totals, err := e.Scratch.Alloc(l.count() * chunks * dt.Size())
	if err != nil {
		return err
	}
	if err := launch(stageSummarize, totals); err != nil {
		return err
	}
	table := tableLines(totals, l.count(), chunks, dt)
	if err := e.scan(&table); err != nil {
		return err
	}
	return launch(stageApply, totals)
}
