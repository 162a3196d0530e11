package conv

import (
	"unsafe"

	"github.com/tenon/tenon/internal/core/isa"
)

// MostSparseTerms is the most terms of an output in a Sparse.
const MostSparseTerms = 56

// A Sparse applies some adjacent taps and channels of two float32 Panels to a rectangle of outputs, and skips the pixels
// that are zero. Calls that take a Panel's terms in turn give its bits, if the weights are finite. Distances are in bytes.
type Sparse struct {
	Rows, Columns int // of outputs; at least 1

	Marks               unsafe.Pointer // a bit for each term of an output, set if it counts. 8 bytes are read
	MarksStep, MarksRow int
	Terms               uint64 // the bits of those that belong to this call

	Source                uintptr // the first output's first term. Only the marked ones need exist
	SourceStep, SourceRow int

	Weights, SecondWeights unsafe.Pointer // of each panel, from the first term on

	Partial   unsafe.Pointer // for each output, the sums of both panels
	Continues int            // 1 to go on from Partial, or 0 to begin at zero

	// If Sums is nil, the sums go to Partial. Otherwise these are as in a Panel, and Start holds those of both.
	Sums, SecondSums unsafe.Pointer
	Start            unsafe.Pointer
	ReLU             int

	Ahead, SecondAhead uintptr // what to prefetch
	AheadBytes         int     // of both, for each output
}

// Run computes s on a tier of x86. It changes Marks, Source and what is to be prefetched.
func (s *Sparse) Run(tier isa.Tier) { sparse[tier](unsafe.Pointer(s)) }
