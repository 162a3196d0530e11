package gputest

import (
	"bytes"
	"testing"
	"unsafe"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/testkit/check"
)

// Alloc returns exactly size bytes, so that a memory checker sees any overrun. They last as long as the test.
func (d *Device) Alloc(t testing.TB, size int) driver.Memory {
	t.Helper()
	m, err := d.Driver.Alloc(size)
	check.OK(t, err)
	t.Cleanup(func() {
		check.OK(t, d.Stream.Sync())
		check.OK(t, m.Free())
	})
	return m
}

// Arena returns an arena of memory from [Device.Alloc] that has every bit set, which makes each float a NaN.
func (d *Device) Arena(t testing.TB) gpu.Arena { return gpu.Arena{Source: poisoned{t, d}} }

type poisoned struct {
	t testing.TB
	d *Device
}

func (p poisoned) Alloc(size int) (driver.Memory, error) {
	return Upload(p.t, p.d, bytes.Repeat([]byte{0xff}, size)), nil
}

// Upload returns memory from [Device.Alloc] that holds values.
func Upload[T any](t testing.TB, d *Device, values []T) driver.Memory {
	t.Helper()
	data := bytesOf(values)
	m := d.Alloc(t, len(data))
	check.OK(t, d.Stream.Upload(m, 0, data))
	return m
}

// Download waits for the stream and returns the first count values of m.
func Download[T any](t testing.TB, d *Device, m driver.Memory, count int) []T {
	t.Helper()
	values := make([]T, count)
	check.OK(t, d.Stream.Download(bytesOf(values), m, 0))
	return values
}

func bytesOf[T any](values []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(&values[0])), len(values)*int(unsafe.Sizeof(values[0])))
}
