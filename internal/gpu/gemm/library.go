package gemm

import (
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/gpu"
)

// A Library is a vendor's code for products of floats.
type Library interface {
	// Accepts says why the library should not be given p. An operand with no memory will lie in a new allocation.
	Accepts(d driver.Device, p Product) error

	// Multiply queues a product that Accepts has taken, without its activation.
	Multiply(d driver.Device, s driver.Stream, scratch gpu.Arena, p Product) error
}
