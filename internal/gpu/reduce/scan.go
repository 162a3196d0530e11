package reduce

import (
	"fmt"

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
	scans                       = declareScan("scan", "scan.cl", 0, define("DEPTH", scanDepth), define("STRIDED_DEPTH", stridedScanDepth))
	scanContiguous, scanStrided = scans.kernels("scan_contiguous"), scans.kernels("scan_strided")

	// Small groups spread the few work-items that vectorized lines need over the whole device.
	scanColumns = declareScan("scan-columns", "scan_columns.cl", 64, define("DEPTH", stridedScanDepth)).kernels("scan_columns")
)

// declareScan declares a module for each element of the source. Its vectors are those of the destination.
func declareScan(name, source string, groupSize int, defines ...string) *family {
	return declareEach(tensor.RealTypes, func(el *element) (gpu.Module, *element) {
		m := gpu.Module{Name: name, Source: source, GroupSize: groupSize}
		m.Defines = append([]string{fmt.Sprint("SOURCE=u", 8*el.width)}, defines...)
		if !el.isFloat() {
			el = elementOf(tensor.U64)
		}
		return m, el
	})
}

type scanParams struct {
	lines         linesParams
	sign          uint64
	stage, rounds uint32
}

// CumSum stores the running sums along an axis of src in dst, which may be the very same view.
// dst has 64-bit integers if src has bools or integers.
func (e Engine) CumSum(dst, src gpu.Operand, axis int) error {
	var l lines
	l.reset(axis, &src, &dst.Region, nil)
	if l.dtype = dst.DType; e.suitsChain(&l, src.DType) {
		return e.scanChained(&l)
	}
	return e.scan(&l, src.DType)
}

// A scanPlan says how lines are scanned.
type scanPlan struct {
	subgroups
	function *gpu.Function
	rounds   int
}

func (e Engine) planScan(l *lines, from tensor.DType) (scanPlan, error) {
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
	if alone && l.worthVectorizing() && l.vectorize() {
		k, piece, depth = scanColumns, 1, stridedScanDepth
	}
	function, err := e.function(k, from)
	if err != nil {
		return scanPlan{}, err
	}
	count, pieces, lanes := l.count(), numeric.CeilDiv(l.length, piece), 1
	// A subgroup wider than a warp would need barriers.
	if limit := min(warp, function.GroupSize); !alone {
		lanes = e.widenSubgroup(min(powerAbove(numeric.CeilDiv(pieces, depth)), limit), limit, pieces, count)
	}
	round, busy := lanes*depth*piece, e.Queue.ItemsToFill()/lanes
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
	return scanPlan{subgroups{lanes: lanes, span: span}, function, numeric.CeilDiv(span+lead, round)}, nil
}

// scan takes lines whose dtype is the destination's.
func (e Engine) scan(l *lines, from tensor.DType) error {
	plan, err := e.planScan(l, from)
	if err != nil {
		return err
	}
	for pieces := l.split(plan.subgroups); pieces.Next(&l.Nest); {
		if err := e.scanPiece(l, from, plan); err != nil {
			return err
		}
	}
	return nil
}

func (e Engine) scanPiece(l *lines, from tensor.DType, plan scanPlan) (err error) {
	p := scanParams{sign: signBit(from), rounds: uint32(plan.rounds)}
	groups := p.lines.set(l, plan.subgroups, plan.function)
	var tables [2]driver.Memory // the chunks' totals, and their running sums
	launch := func(stage uint32) error {
		p.stage = stage
		return gpu.Launch(e.Queue, plan.function, groups, &p, l.memory[dstOperand], l.memory[srcOperand], tables[0], tables[1])
	}
	chunks := l.chunks(plan.subgroups)
	if chunks == 1 {
		return launch(stageWhole)
	}
	dt := accumulatorOf(l.dtype)
	for i := range tables {
		if tables[i], err = e.Scratch.Alloc(l.count() * chunks * dt.Size()); err != nil {
			return err
		}
	}
	if err := launch(stageSummarize); err != nil {
		return err
	}
	table := tableLines(tables[0], l.count(), chunks, dt)
	table.memory[dstOperand] = tables[1]
	if err := e.scan(&table, dt); err != nil {
		return err
	}
	return launch(stageApply)
}
