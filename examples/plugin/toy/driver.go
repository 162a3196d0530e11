// Package toy adds a platform to Tenon. Its one device, "toy:0", keeps its memory in Go slices and does
// all work at once, so its streams have nothing to wait for. It has one kernel, and falls back for the rest.
package toy

import (
	"time"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/device/driver"
)

// Platform is the name that the platform and its kernels are registered under.
const Platform = "toy"

func init() { device.Register(Platform, platform{}) }

type platform struct{}

func (platform) Count() (int, error)               { return 1, nil }
func (platform) Describe(int) (driver.Info, error) { return board{}.Info(), nil }
func (platform) Open(int) (driver.Device, error)   { return board{}, nil }

type board struct{}

func (board) Info() driver.Info {
	return driver.Info{Model: "toy board", Kind: driver.Accelerator, Memory: 1 << 30}
}

func (board) Alloc(size int) (driver.Memory, error) { return &memory{make([]byte, size)}, nil }
func (board) NewStream() (driver.Stream, error)     { return stream{}, nil }
func (board) Close() error                          { return nil }

type memory struct{ data []byte }

func (*memory) Free() error { return nil }

func bytesOf(m driver.Memory) []byte { return m.(*memory).data }

type stream struct{}

func (stream) Upload(dst driver.Memory, offset int, src []byte) error {
	copy(bytesOf(dst)[offset:], src)
	return nil
}

func (stream) Download(dst []byte, src driver.Memory, offset int) error {
	copy(dst, bytesOf(src)[offset:])
	return nil
}

func (s stream) Copy(dst driver.Memory, dstOffset int, src driver.Memory, srcOffset, size int) error {
	return s.Upload(dst, dstOffset, bytesOf(src)[srcOffset:][:size])
}

func (stream) Record() (driver.Event, error) { return event{time.Now()}, nil }
func (stream) Wait(driver.Event) error       { return nil }
func (stream) Sync() error                   { return nil }
func (stream) Close() error                  { return nil }

type event struct{ at time.Time }

func (event) Done() (bool, error) { return true, nil }
func (event) Sync() error         { return nil }
func (event) Free() error         { return nil }

func (e event) Since(start driver.Event) (time.Duration, error) {
	return e.at.Sub(start.(event).at), nil
}
