package cudadriver

import (
	"bytes"
	"cmp"
	"fmt"
	"runtime"
	"sync"
	"unsafe"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/dynlib"
	"github.com/tenon/tenon/internal/errs"
	"github.com/tenon/tenon/internal/kernelcache"
)

// A module is a CUmodule.
type module struct {
	device  *Device
	handle  uintptr
	name    string
	cubin   []byte
	entries map[string][]int // the sizes of each kernel's parameters

	mu        sync.Mutex
	functions map[string]*function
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

func (d compiler) Compile(src driver.Source) (kernelcache.Program, error) {
	var cubin []byte
	err := d.Within(func() (err error) {
		cubin, err = assemble(src)
		return err
	})
	if err != nil {
		return nil, err
	}
	return d.Restore(src, cubin)
}

// assemble compiles PTX for the current context. Loading the PTX as a module would too,
// but only the linker hands out the machine code.
func assemble(src driver.Source) (cubin []byte, err error) {
	// The linker keeps the options' addresses, and writes to them until it is destroyed.
	var pinner runtime.Pinner
	defer pinner.Unpin()
	options := new(struct {
		names  [2]int32
		values [2]uintptr
		log    [16 << 10]byte
	})
	pinner.Pin(options)
	options.names = [...]int32{jitErrorLog, jitErrorLogSize}
	options.values = [...]uintptr{uintptr(unsafe.Pointer(&options.log)), uintptr(len(options.log))}

	var linker, start, size uintptr
	err = call(&cuLinkCreate, uintptr(len(options.names)),
		uintptr(unsafe.Pointer(&options.names)), uintptr(unsafe.Pointer(&options.values)), uintptr(unsafe.Pointer(&linker)))
	if err != nil {
		return nil, err
	}
	defer func() { err = cmp.Or(err, call(&cuLinkDestroy, linker)) }()
	err = call(&cuLinkAddData, linker, jitInputPTX, uintptr(unsafe.Pointer(dynlib.CString(src.PTX))), uintptr(len(src.PTX)+1),
		uintptr(unsafe.Pointer(dynlib.CString(src.Name))), 0, 0, 0)
	if err == nil {
		err = call(&cuLinkComplete, linker, uintptr(unsafe.Pointer(&start)), uintptr(unsafe.Pointer(&size)))
	}
	if err != nil {
		return nil, fmt.Errorf("building %q: %w\n%s", src.Name, err, dynlib.Text(options.log[:]))
	}
	return bytes.Clone(dynlib.Bytes(start, int(size))), nil
}

func (d compiler) Restore(src driver.Source, cubin []byte) (kernelcache.Program, error) {
	m := &module{
		device: d.Device, name: src.Name,
		entries: parameterSizes(src.PTX), functions: map[string]*function{},
	}
	// A copy starts on an aligned address, which a slice of a blob need not.
	m.cubin = bytes.Clone(cubin)
	if err := d.call(&cuModuleLoadData, uintptr(unsafe.Pointer(&m.handle)), uintptr(unsafe.Pointer(&m.cubin[0]))); err != nil {
		return nil, fmt.Errorf("loading %q: %w", src.Name, err)
	}
	return m, nil
}

func (m *module) Binary() ([]byte, error) { return m.cubin, nil }

func (m *module) Function(name string) (driver.Function, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if f := m.functions[name]; f != nil {
		return f, nil
	}
	f := &function{device: m.device, name: name}
	f.parameters, f.checked = m.entries[name]
	err := m.device.call(&cuModuleGetFunction,
		uintptr(unsafe.Pointer(&f.handle)), m.handle, uintptr(unsafe.Pointer(dynlib.CString(name))))
	if err == nil {
		err = m.device.call(&cuFuncGetAttribute, uintptr(unsafe.Pointer(&f.maxGroupSize)), functionMaxThreadsPerBlock, f.handle)
	}
	if err != nil {
		return nil, fmt.Errorf("function %q of %q: %w", name, m.name, err)
	}
	m.functions[name] = f
	return f, nil
}

func (m *module) Close() error { return m.device.call(&cuModuleUnload, m.handle) }
