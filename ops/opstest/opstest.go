// Package opstest checks a device and its kernels against the reference kernels.
//
//	if err := opstest.TestDevice(d, opstest.Config{}); err != nil {
//		t.Fatal(err)
//	}
//
// Every kernel that the device can run is forced in turn, not only the one that would win. It is given generated
// calls in each of its dtypes:
//
//   - shapes of rank 0 to 8, empty ones, lengths around the usual vector and block sizes, short inner axes,
//     and a few large enough for threads and many work-groups;
//   - inputs and destinations that are misaligned, narrowed, stepped, flipped, permuted or broadcast,
//     destinations that are or overlap an input, and scalars and indices on the host and on the device;
//   - NaN, infinities, signed zeros, subnormals, integer limits and ties;
//   - bad indices and zero divisors, which must give the host's error and leave the device usable.
//
// Results must be within the tolerances that package ops states, and the same bits when the call is repeated.
// Destinations start out wrong, every operand lies between guard bytes, and nothing but the destinations may change.
// On Linux and macOS some host operands touch an inaccessible page, so that reading past them is a fault too.
// So is a panic.
package opstest

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/tensor"
)

// Config says what to check. Its zero value is everything.
type Config struct {
	// Ops, Kernels and Types narrow the check, unless they are empty. Types are those of an op's data, not its indices.
	// They also choose Linear's weight, and the packed dtype that Cast gives. Each of those is tried with the floats
	// among Types, or if there are none, with float32 and one other.
	Ops, Kernels []string
	Types        tensor.TypeSet

	// Cases is the number of calls for each op and dtype, and for each sample. It is 32 if 0; see also [Quick].
	Cases int

	// Only names the one case and kernel to run, as a fault prints them. The fields above are then ignored.
	// If there is no such case, the error matches tensor.ErrArgument, which a fault never does.
	Only string

	// Samples are more calls to check. An op defined outside Tenon needs some.
	Samples []Sample

	// Registry has the kernels. If it is nil, they are the global ones.
	Registry *dispatch.Registry
}

// Quick is a value of [Config.Cases] that has one small shape of each kind.
const Quick = 7

const defaultCases = 32

// A Sample is a call to check. Each of its cases has the same values, laid out and placed in another way.
// The op needs a host kernel named "reference", which gives the right result.
type Sample struct {
	Op     string
	Inputs []*tensor.Tensor
	Attrs  map[string]any

	// A float may be off by ULPs units in the last place, plus Absolute. With both 0 it must be exact.
	// The 16-bit floats count in float32's units, and may round to either side.
	ULPs, Absolute float64

	// BadData says that the op's guard refuses these values.
	BadData bool
}

// TestDevice checks the kernels of a device, from several goroutines. If the device has none for an op,
// it checks the op's fallback to the host.
//
// The error joins one for each kernel, op and dtype that has faults. Each describes the first case that failed,
// with the line that reproduces it, and lists the others. It is also an error if there was nothing to check,
// or, unless Cases is less than the default, if a kernel declined every call.
func TestDevice(d *device.Device, config Config) error {
	if d == nil {
		return errors.New("opstest: the device is nil")
	}
	suites, err := plan(d, config)
	flushes := flushesSubnormals(d)
	var next atomic.Int64
	var lost atomic.Bool
	var workers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), len(suites)) {
		workers.Go(func() {
			c := checker{device: d, registry: config.Registry, lost: &lost, flushes: flushes}
			defer c.pages.free()
			for i := int(next.Add(1)) - 1; i < len(suites); i = int(next.Add(1)) - 1 {
				c.runSuite(suites[i])
			}
		})
	}
	workers.Wait()

	faults := []error{err}
	for _, s := range suites {
		faults = append(faults, s.faults(d)...)
	}
	switch {
	case lost.Load():
		faults = append(faults, fmt.Errorf("opstest: %s has stopped working, so the rest was not checked", d))
	case config.Only != "" || config.Cases == 0 || config.Cases >= defaultCases:
		faults = append(faults, unexercised(suites)...)
	}
	return errors.Join(faults...)
}

// unexercised reports the kernels that took no case of their op.
func unexercised(suites []*suite) (faults []error) {
	type opKernel struct{ op, kernel string }
	var order []opKernel
	took := map[opKernel]bool{}
	for _, s := range suites {
		for _, t := range s.targets {
			key := opKernel{s.op, t.kernel}
			if !slices.Contains(order, key) {
				order = append(order, key)
			}
			took[key] = took[key] || t.accepted || t.exempt
		}
	}
	for _, key := range order {
		if !took[key] && key.kernel != optionalKernel {
			faults = append(faults, fmt.Errorf("%s: kernel %s declined every call; give it a Sample that it takes", key.op, key.kernel))
		}
	}
	return faults
}

// optionalKernel may decline every call: its library can be absent, and it leaves small products to others.
const optionalKernel = "cuda/cublaslt"
