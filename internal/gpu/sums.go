package gpu

// Chain is the most terms that an accumulator takes, where a kernel has registers for further ones.
const Chain = 256

// TileChain is that bound for a kernel whose tile of sums fills its registers, given the size of an element.
// Its launch plan cuts a longer sum into parts. A half type has so few digits that it can bear more.
func TileChain(width int) int {
	if width == 2 {
		return 1 << 16
	}
	return 1 << 14
}

// PartChain returns the most terms in one part of such a kernel's sum. Once a sum must be cut, it is cut short.
func PartChain(width, terms int) int {
	if width > 2 && terms > TileChain(width) {
		return Chain
	}
	return TileChain(width)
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
