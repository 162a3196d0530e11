package platformtest

import (
	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/machine"
	"github.com/tenon/tenon/internal/view"
	"github.com/tenon/tenon/tensor"
)

// scramble queues the scramble kernel on x, in place.
func scramble(s *device.Stream, x *tensor.Tensor, rounds uint32) error {
	stream, b := (*machine.Stream)(s), (*view.Handle)(x).View().Buffer
	f, err := stream.Device().Function(kernels, "scramble")
	if err != nil {
		return err
	}
	if err := stream.Before(b, machine.Write); err != nil {
		return err
	}
	defer stream.After(b, machine.Write)
	size := min(x.Len()&-x.Len(), 64, f.MaxGroupSize())
	grid := driver.Grid{Groups: [3]int{x.Len() / size}, GroupSize: [3]int{size}}
	return s.Driver().(driver.Launcher).Launch(f, grid, []driver.Arg{{Memory: b.Memory()}, word(rounds)})
}

func copyOn(s *device.Stream, x *tensor.Tensor) (*tensor.Tensor, error) {
	h, err := view.Clone((*machine.Stream)(s), (*machine.Device)(s.Device()), (*view.Handle)(x).View())
	return (*tensor.Tensor)(h), err
}
