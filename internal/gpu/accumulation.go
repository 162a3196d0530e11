package gpu

// AccumLength is the most terms that one accumulator takes, in a kernel that has registers for further
// accumulators. It bounds the rounding error of long sums.
const AccumLength = 256

// TileAccumLength is that bound for a kernel whose tile of sums fills its registers, given the size of an element.
// Its launch plan splits a longer sum (split-K). A half type allows more, since its own rounding hides the error.
func TileAccumLength(width int) int {
	if width == 2 {
		return 1 << 16
	}
	return 1 << 14
}

// SplitAccumLength returns the most terms in one split of such a kernel's sum.
// A sum that must be split anyway gets short splits, which are more accurate.
func SplitAccumLength(width, terms int) int {
	if width > 2 && terms > TileAccumLength(width) {
		return AccumLength
	}
	return TileAccumLength(width)
}

var partialLimit = 16 << 20

// PartialLimit returns the most partial sums that a call should keep in scratch memory. One with more goes in pieces.
func PartialLimit() int { return partialLimit }

// LowerPartialLimit lets a test reach those pieces with small tensors, until it calls restore.
func LowerPartialLimit(limit int) (restore func()) {
	old := partialLimit
	partialLimit = limit
	return func() { partialLimit = old }
}
