// Package dispatch is the registry of ops and kernels, and the dispatcher that picks a kernel for each call.
// Programs that only run ops import package ops. This package is for those who add an op, a kernel or a platform.
//
// An op is made once by [Define]. Kernels are added to it by [Register], from any module and at any time.
// A call then goes through five steps:
//
//  1. Check. The op's shape rule validates the arguments and gives the shapes of the outputs.
//  2. Choose the device: that of [On] or [Into], else by [Prefer], else where the inputs are.
//     Host inputs of rank 0 have no say. The outputs always end on this device.
//  3. Choose the kernel. Of those that match, it is the one that moves the fewest bytes between host and
//     device, then the one of highest priority, then the first by name. If the device has none, it is the host's.
//  4. Place each argument where, and in the layout that, the kernel wants it. [Counts] has the copies made.
//  5. Run.
//
// [Explain] takes the first four steps without copying anything, and reports on them.
// With TENON_VERBOSE=1 in the environment, every call is logged through log/slog.
package dispatch

import "github.com/tenon/tenon/internal/core/errs"

var (
	// ErrNoKernel means that a call is valid but nothing implements it.
	ErrNoKernel = errs.ErrNoKernel

	// ErrStrict means that a call with [Strict] would have needed a copy.
	ErrStrict = errs.ErrStrict
)
