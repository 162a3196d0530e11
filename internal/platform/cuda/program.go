package cuda

import (
	"bytes"
	"fmt"
	"strings"
	"sync"
	"unsafe"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/gpu/kernelcache"
	"github.com/tenon/tenon/internal/platform/dynlib"
)

// A module is a CUmodule.
type module struct {
	device  *Device
	handle  uintptr
	source  driver.Source
	cubin   []byte           // if the module was loaded from one
	entries map[string][]int // the sizes of each kernel's parameters
}

// Load implements [driver.Loader].
func (d *Device) Load(src driver.Source) (driver.Program, error) {
	if src.PTX == "" {
		return nil, errs.Argumentf("cuda: program %q has no PTX", src.Name)
	}
	return d.programs.Load(driver.Source{Name: src.Name, PTX: src.PTX})
}

// compiler implements [kernelcache.Compiler].
type compiler struct{ *Device }

func (d compiler) Compile(src driver.Source) (kernelcache.Program, bool, error) {
	m := d.newModule(src)
	compiled, err := withJIT(src, func(count, names, values uintptr) error {
		return d.call(&cuModuleLoadDataEx,
			uintptr(unsafe.Pointer(&m.handle)), uintptr(unsafe.Pointer(dynlib.CString(src.PTX))), count, names, values)
	})
	return m, compiled, err
}

func (d compiler) Restore(src driver.Source, cubin []byte) (kernelcache.Program, error) {
	m := d.newModule(src)
	m.cubin = bytes.Clone(cubin) // a copy starts on an aligned address, which a slice of a blob need not
	if err := d.call(&cuModuleLoadData, uintptr(unsafe.Pointer(&m.handle)), uintptr(unsafe.Pointer(&m.cubin[0]))); err != nil {
		return nil, fmt.Errorf("loading %q: %w", src.Name, err)
	}
	return m, nil
}

func (d compiler) newModule(src driver.Source) *module {
	return &module{device: d.Device, source: src, entries: parameterSizes(src.PTX)}
}

func (m *module) Binary() ([]byte, error) {
	if m.cubin != nil {
		return m.cubin, nil
	}
	return m.device.machineCode(m.source)
}

func (m *module) Function(name string) (driver.Function, error) {
	f := &function{entry: &entry{device: m.device, name: name, waits: hasHopperAPI && strings.Contains(m.source.PTX, ownWait)}}
	f.dependent = sync.OnceValue(func() *function { return m.loadDependent(name) })
	f.parameters, f.checked = m.entries[name]
	err := m.device.call(&cuModuleGetFunction,
		uintptr(unsafe.Pointer(&f.handle)), m.handle, uintptr(unsafe.Pointer(dynlib.CString(name))))
	if err == nil {
		err = m.device.call(&cuFuncGetAttribute, uintptr(unsafe.Pointer(&f.maxGroupSize)), functionMaxThreadsPerBlock, f.handle)
	}
	return f, err
}

func (m *module) Close() error { return m.device.call(&cuModuleUnload, m.handle) }
