package device

import (
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/machine"
)

// Register adds a platform, whose devices are then name:0, name:1 and so on. Every op runs on them at once,
// by way of the host until it has a kernel there. Register panics if the name is malformed or taken.
func Register(name string, p driver.Platform) { machine.Register(name, p) }

// Adopt makes a Device of one that a driver opened by other means than its index, such as from a caller's context.
// It uses the platform's kernels, has a name of its own, and is not in [List]. Close it when it is done with.
// Adopt owns d from now on, and closes it on failure.
func Adopt(platform string, d driver.Device) (*Device, error) {
	adopted, err := machine.Adopt(platform, d)
	return (*Device)(adopted), err
}

// Close waits for an adopted device's work, and frees its streams and memory. Its tensors then give [ErrClosed].
// Devices from [Open] last as long as the process, and closing one is an error.
func (d *Device) Close() error {
	if d.isNil() {
		return errNilDevice
	}
	return d.inner().Close()
}

// AdoptStream makes a Stream of one that d's driver made from a caller's handle. Closing the result closes s.
func (d *Device) AdoptStream(s driver.Stream) (*Stream, error) {
	if d.isNil() {
		return nil, errNilDevice
	}
	adopted, err := d.inner().AdoptStream(s)
	return (*Stream)(adopted), err
}

// WrapMemory makes a Buffer of memory that d's driver made from a caller's handle, for tensor.FromBuffer.
// Its Free is called when the last tensor over it has been released.
func (d *Device) WrapMemory(m driver.Memory, size int) (*Buffer, error) {
	if d.isNil() {
		return nil, errNilDevice
	}
	b, err := d.inner().WrapMemory(m, size)
	return (*Buffer)(b), err
}

// Driver returns the driver's side of d, or nil for the host.
func (d *Device) Driver() driver.Device {
	if d.isNil() {
		return nil
	}
	return d.inner().Driver()
}

// Driver returns the driver's side of s, or nil on the host.
func (s *Stream) Driver() driver.Stream {
	if s == nil {
		return nil
	}
	return s.inner().Driver()
}

// A Buffer is the memory behind a tensor and its views. It is valid until the last of them is released.
type Buffer machine.Buffer

// Device returns the device that holds b.
func (b *Buffer) Device() *Device {
	if b == nil {
		return nil
	}
	return (*Device)((*machine.Buffer)(b).Device())
}

// Size returns b's length in bytes.
func (b *Buffer) Size() int {
	if b == nil {
		return 0
	}
	return (*machine.Buffer)(b).Size()
}

// Driver returns the driver's side of b, or nil on the host.
func (b *Buffer) Driver() driver.Memory {
	if b == nil {
		return nil
	}
	return (*machine.Buffer)(b).Memory()
}
