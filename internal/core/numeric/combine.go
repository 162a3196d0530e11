package numeric

// A Combine says how the results of a product take in another array of their shape. GPU kernels know these values.
type Combine uint32

// The ways to combine, and their order with the product's activation.
const (
	Alone Combine = iota // there is no other array
	AddThenActivate
	ActivateThenAdd
	ActivateThenMultiply
)
