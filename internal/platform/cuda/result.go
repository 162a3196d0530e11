package cuda

import (
	"fmt"
	"slices"
	"unsafe"

	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/platform/dynlib"
)

// A result is a CUresult.
type result int32

const (
	outOfMemory        result = 2
	invalidContext     result = 201
	invalidHandle      result = 400
	notReady           result = 600
	contextIsDestroyed result = 709
	notSupported       result = 801
	captureInvalidated result = 901 // as when foreign code waits for the whole device
)

// fatalResults leave a context unusable until the process ends.
var fatalResults = []result{
	214, 220, 226, // uncorrectable ECC and NVLink errors, and those that the GPU has contained
	700, 702, 710, // illegal address, timeout, failed assertion
	714, 715, 716, 717, 718, 719, // hardware stack, instruction, alignment, address space, program counter, other
	721, 810, 911, // leaked tensor memory, ended by the MPS server, an external device's fault
}

func check(p *dynlib.Proc, r result) error {
	if r == 0 {
		return nil
	}
	return fmt.Errorf("cuda: %s: %w", p.Name, r)
}

func (r result) fatal() bool { return slices.Contains(fatalResults, r) }

func (r result) Error() string {
	var name, text uintptr
	cuGetErrorName.Call(uintptr(r), uintptr(unsafe.Pointer(&name)))
	cuGetErrorString.Call(uintptr(r), uintptr(unsafe.Pointer(&text)))
	if name == 0 {
		return fmt.Sprintf("error %d", int32(r))
	}
	message := dynlib.TextAt(name) + " (" + dynlib.TextAt(text) + ")"
	if r.fatal() {
		message += "; this is fatal: the device cannot be used until the process restarts"
	}
	return message
}

func (r result) Is(target error) bool {
	return target == errs.ErrOutOfMemory && r == outOfMemory || target == errs.ErrUnavailable && r.fatal()
}
