package gemm

import (
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/gpu"
)

// A Library is a vendor's code for products of floats.
type Library interface {
	// Accepts says why the library should not be given p, which has no memory yet.
	Accepts(p Product) error

	// Multiply queues p without its activation. It may find that it cannot, and then queues nothing.
	Multiply(d driver.Device, s driver.Stream, scratch gpu.Arena, p Product) (done bool, err error)
}
