package loop

// A Combine says how an update of a scatter meets the element that is there.
type Combine uint8

// The ways to combine.
const (
	Assign Combine = iota
	Add
	Max
	Min
)

// A Scatter is a list of updates, each of which is a slice of the destination at an index. Distances are in bytes.
type Scatter struct {
	// Slice walks one slice of the destination, which is operand 0, and of the updates, which are operand 1.
	// Where each line along the axis has indices of its own, as in PutAlong, they are operand 2.
	// It is simplified, and its offsets count from each operand's element at index 0.
	Slice Nest

	Dim, Stride           int // of the destination's axis
	Count                 int // of indices, which is at least 1
	UpdateStep, IndexStep int // from one update or index to the next
	IndexWidth            int
	Combine               Combine
}
