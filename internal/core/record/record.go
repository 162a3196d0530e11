// Package record joins package dispatch, which records the calls that have a stand-in among their operands,
// to package plan, which keeps those calls and runs them. Neither has to export anything for that.
package record

import (
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/machine"
	"github.com/tenon/tenon/internal/core/view"
)

// FusedPrefix starts the names of the ops that only plans make. They are not listed, and cannot be called by name.
const FusedPrefix = "tenon.fused."

// A Tape takes the calls on the stand-ins of one recording.
type Tape interface {
	view.Recorder

	// Record adds a call. It makes stand-ins of the outputs that have no storage yet.
	Record(call Call, inputs, outputs []*view.Handle) error
}

// A Call is an op with checked parameters and a chosen device. It does not change.
type Call interface {
	Op() string
	Params() any // a pointer to the op's parameters
	Device() *machine.Device

	// Bind gives the call operands of the dtypes and shapes that it was checked with.
	// Their owner may move them or change their strides, if it resolves the call again.
	Bind(inputs, outputs []*view.Handle, checkData bool, scratch Scratch) Bound
}

// NewFused returns a call of a fused op, a *dispatch.Op[P], with a *P. Package dispatch sets it.
// The call is not checked, so its operands may have any dtypes; dtype binds all its type variables, to choose the kernel,
// unless later gives those after the first.
var NewFused func(op, params any, dtype uint8, d *machine.Device, later ...uint8) Call

// Scratch returns memory for the n'th request of a kernel, which no other request of that kernel gets.
type Scratch func(s *machine.Stream, n, size int) (*machine.Buffer, error)

// A Bound is a call with operands, which runs any number of times.
type Bound interface {
	// Resolve chooses the kernel and the copies for a stream of the call's device.
	Resolve(s *machine.Stream, deferred bool) error
	Resolution() Resolution

	// Prepare has the kernel prepare, unless it has done so for these layouts.
	Prepare() error

	// Run executes the call. A device's kernel that checks its own data raises flag.
	Run(flag *machine.Buffer) error

	// Queue is Run for a call that is Replayable. It only has the kernel queue its work on s, with no ordering.
	Queue(s *machine.Stream, flag *machine.Buffer) error

	// CheckData runs only the op's guard, on the host.
	CheckData() error
}

// A Resolution is what a plan needs to know of a resolved call.
type Resolution struct {
	Kernel     string          // "" if there is nothing to compute
	RunsOn     *machine.Device // the host, for a fallback
	Tuned      bool            // the kernel is one of Tenon's tuned ones, and the caller did not name it
	Replayable bool            // the kernel only queues work, and the call needs nothing else
	Copies     []Copy

	Guarded     []int // the inputs that the guard checks, if any
	GuardOnHost bool  // they are checked before the kernel starts
	Fault       error // if the kernel raises a flag, what that means
}

// A Copy gives a kernel a dense operand of its own on some device.
type Copy struct {
	Output bool
	Index  int
	On     *machine.Device
	Count  func() // adds the copy to the dispatcher's counters
}

// Options are those that a run takes.
type Options struct {
	Into     []*view.Handle
	HasInto  bool
	On       *machine.Stream
	Deferred bool
}

// ReadOptions decodes a *[]dispatch.Option. Package dispatch sets it.
var ReadOptions func(options any) (Options, error)

// A Grapher is a [driver.Stream] whose work can be recorded once and launched many times.
type Grapher interface {
	// RecordGraph calls queue with a stream that only notes the launches and device copies that it is given.
	RecordGraph(queue func(driver.Stream) error) (Graph, error)
}

// A Graph is recorded work. It keeps no memory alive. One goroutine uses it at a time.
type Graph interface {
	// Launch queues the work on a stream of the device that it was recorded for.
	Launch(s driver.Stream) error

	// Launches returns the number of kernel launches and copies in it.
	Launches() int

	// Free may be called while the work is still queued.
	Free() error
}
