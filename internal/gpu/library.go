package gpu

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tenon/tenon/device/driver"
)

// A Library finds kernels on one device. It keeps no programs: its loader's cache does, as it does for users' programs.
type Library struct {
	loader driver.Loader
	info   driver.Info
	ptx    func(module string) (string, error)

	functions atomic.Pointer[[]*Function] // by Kernel.slot; replaced, never changed
	loading   sync.Mutex
}

// A CPU's compiler takes seconds to optimise a kernel, so launches of fewer work-items than this run an unoptimised build.
// PoCL makes that in a third of the time, and would build a kernel again for a launch of this size anyway.
const minOptimisedItems = 1 << 16

// A Function is a [Kernel] that is loaded on a device.
type Function struct {
	GroupSize int // the value of GROUP_SIZE in its source

	native    driver.Function
	optimised func() (driver.Function, error) // nil if native is optimised
	clusters  clusterCache
}

// NewLibrary returns a library for the device that loader and info belong to.
// For CUDA, ptx returns a module's text; for OpenCL it is nil.
func NewLibrary(loader driver.Loader, info driver.Info, ptx func(module string) (string, error)) *Library {
	l := &Library{loader: loader, info: info, ptx: ptx}
	l.functions.Store(new([]*Function))
	return l
}

func (l *Library) function(k *Kernel) (*Function, error) {
	if table := *l.functions.Load(); k.slot < len(table) && table[k.slot] != nil {
		return table[k.slot], nil
	}
	return l.loadOnce(k)
}

func (l *Library) loadOnce(k *Kernel) (*Function, error) {
	l.loading.Lock()
	defer l.loading.Unlock()
	old := *l.functions.Load()
	if k.slot < len(old) && old[k.slot] != nil {
		return old[k.slot], nil
	}
	f, err := l.load(k)
	if err != nil {
		return nil, fmt.Errorf("loading kernel %s of module %s: %w", k.name, k.Module.Name, err)
	}
	table := make([]*Function, max(len(old), k.slot+1))
	copy(table, old)
	table[k.slot] = f
	l.functions.Store(&table)
	return f, nil
}

// load builds k for the largest group that the device can run it in. A kernel's own limit
// is known only once it is built, so this may take a second build.
func (l *Library) load(k *Kernel) (*Function, error) {
	size := k.Module.GroupSize
	if l.ptx == nil {
		size = halveTo(size, l.info.MaxGroupSize)
	}
	optimised := l.ptx != nil || l.info.Kind != driver.CPU || k.Module.Heavy
	for {
		native, err := l.build(k, size, optimised)
		if err != nil {
			return nil, err
		}
		fitting := halveTo(size, native.MaxGroupSize())
		if fitting == size {
			f := &Function{GroupSize: size, native: native}
			if !optimised {
				f.optimised = sync.OnceValues(func() (driver.Function, error) { return l.optimise(k, f) })
			}
			return f, nil
		}
		if l.ptx != nil {
			return nil, fmt.Errorf("it needs groups of %d, but the device allows %d", size, native.MaxGroupSize())
		}
		size = fitting
	}
}

// optimise returns the unoptimised build if the optimised one cannot run in groups of its size.
func (l *Library) optimise(k *Kernel, f *Function) (driver.Function, error) {
	l.loading.Lock()
	defer l.loading.Unlock()
	native, err := l.build(k, f.GroupSize, true)
	if err != nil {
		return nil, fmt.Errorf("optimising kernel %s of module %s: %w", k.name, k.Module.Name, err)
	}
	if halveTo(f.GroupSize, native.MaxGroupSize()) != f.GroupSize {
		return f.native, nil
	}
	return native, nil
}

func (l *Library) build(k *Kernel, groupSize int, optimised bool) (_ driver.Function, err error) {
	source := driver.Source{Name: k.Module.Name}
	switch {
	case l.ptx != nil && k.Module.Assemble != nil:
		source.PTX, err = k.Module.Assemble(&l.info, l.ptx)
	case l.ptx != nil:
		source.PTX, err = l.ptx(k.Module.Name)
	default:
		source.Options = "-cl-std=CL1.2 -w" // compilers print a count of warnings to the program's stderr
		if !optimised {
			source.Options += " -cl-opt-disable -DUNOPTIMISED"
		}
		if slices.Contains(l.info.Features, "sm_80") {
			source.Options += " -DSM_80"
		}
		source.OpenCL, err = k.Module.OpenCL(groupSize)
	}
	if err != nil {
		return nil, err
	}
	program, err := l.loader.Load(source)
	if err != nil {
		return nil, err
	}
	return program.Function(k.name)
}

// halveTo halves size until it is within limit, where 0 is no limit.
func halveTo(size, limit int) int {
	for limit > 0 && size > limit {
		size /= 2
	}
	return size
}
