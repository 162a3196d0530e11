package reduce

// A prefetchPlan says what a sweep prefetches if each panel is one tile. Only the first sweep of such a panel would wait
// for the source, and only the last for the result, so those between fetch for the next panel while they compute.
type prefetchPlan uint8

const (
	prefetchOwnSource prefetchPlan = iota
	prefetchNextSource
	prefetchNextResult
	prefetchNothing // an earlier sweep has done it
)

// ahead returns the distance from the tile's Src to what its pass should prefetch.
func (w *worker) ahead() int {
	if w.prefetchPlan == prefetchNextResult && w.reduced.boxes > 1 && !w.across && w.direct[source] && w.direct[result] {
		// In a long line it is the result that this sweep would wait for.
		return int(uintptr(w.block(result).Data)-uintptr(w.tile.Src.Data)) + w.streamAhead()
	}
	if w.prefetchPlan == prefetchOwnSource || w.reduced.boxes > 1 {
		return w.streamAhead()
	}
	if w.prefetchPlan == prefetchNothing {
		return 0
	}
	operand := source
	if w.prefetchPlan == prefetchNextResult {
		operand = result
	}
	next := w.block(operand)
	if !w.direct[operand] || next.Line != w.tile.Src.Line || next.Step != w.tile.Src.Step {
		return 0
	}
	return int(uintptr(next.Data)-uintptr(w.tile.Src.Data)) + w.panel.count*next.Line
}

// streamAhead returns the distance from an element of the source to one that is read soon after.
func (w *worker) streamAhead() int {
	const alongRun, alongRow, longRow = 6 << 10, 256, 4 << 10
	switch {
	case !w.direct[source]:
		return 0
	case !w.across:
		return alongRun
	case w.streamed || w.panel.count*w.width >= longRow:
		return alongRow
	case w.reduced.boxes == 1:
		return w.panel.count * w.width
	}
	return w.reduced.piece * w.reduced.step(source) * w.width
}
