package gpu

import "slices"

// An Activation is what a layer applies to its sums. The values are those of include/epilogue.h.
type Activation uint32

// The activations.
const (
	NoActivation Activation = iota
	ReLU
	GELU
	GELUTanh
	SiLU
)

// ActivationNamed returns the activation for a valid attribute of Linear or Conv2D.
func ActivationNamed(name string) Activation {
	return Activation(slices.Index([]string{"none", "relu", "gelu", "gelu_tanh", "silu"}, name))
}
