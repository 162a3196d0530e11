package gpustream

import (
	"bytes"
	"slices"

	"github.com/tenon/tenon/device/driver"
)

// A command is a launch, or a copy within the device.
type command struct {
	function driver.Function
	grid     driver.Grid
	args     []driver.Arg

	isCopy                     bool
	dst, src                   driver.Memory
	dstOffset, srcOffset, size int
}

func (c *command) run(native Native) error {
	if c.isCopy {
		return native.Copy(c.dst, c.dstOffset, c.src, c.srcOffset, c.size)
	}
	return native.Launch(c.function, c.grid, c.args)
}

// clone returns a command that owns its arguments, and so can run at any later time.
func (c *command) clone() *command {
	kept := *c
	kept.args = cloneArgs(c.args)
	return &kept
}

func cloneArgs(args []driver.Arg) []driver.Arg {
	args = slices.Clone(args)
	for i := range args {
		args[i].Value = bytes.Clone(args[i].Value)
	}
	return args
}

// enqueue is the one way to the device for every launch, Tenon's or a user's, and every copy within the device.
// It is [Stream.Submit] with no closure to allocate.
func (s *Stream) enqueue(c *command) error {
	if !s.backlog.active.Load() {
		return c.run(s.native)
	}
	kept := c.clone()
	s.backlog.add(func() error { return kept.run(s.native) })
	return nil
}

// Launch implements [driver.Launcher].
func (s *Stream) Launch(f driver.Function, grid driver.Grid, args []driver.Arg) error {
	return s.enqueue(&command{function: f, grid: grid, args: args})
}

// Copy implements [driver.Stream].
func (s *Stream) Copy(dst driver.Memory, dstOffset int, src driver.Memory, srcOffset, size int) error {
	return s.enqueue(&command{isCopy: true, dst: dst, src: src, dstOffset: dstOffset, srcOffset: srcOffset, size: size})
}
