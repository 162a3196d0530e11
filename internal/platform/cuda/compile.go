package cuda

import (
	"bytes"
	"cmp"
	"fmt"
	"runtime"
	"sync"
	"unsafe"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/platform/dynlib"
)

// withJIT calls build with options for the driver's compiler, and adds the compiler's log to its error.
// It reports whether the compiler ran, which it does not if the driver's cache has the code.
func withJIT(src driver.Source, build func(count, names, values uintptr) error) (compiled bool, err error) {
	var pinner runtime.Pinner
	defer pinner.Unpin()
	o := new(struct {
		names        [5]int32
		values       [5]uintptr
		errors, info [16 << 10]byte
	})
	pinner.Pin(o)
	o.names = [...]int32{jitErrorLog, jitErrorLogSize, jitInfoLog, jitInfoLogSize, jitVerbose}
	o.values = [...]uintptr{
		uintptr(unsafe.Pointer(&o.errors)), uintptr(len(o.errors)), uintptr(unsafe.Pointer(&o.info)), uintptr(len(o.info)), 1,
	}
	if err := build(uintptr(len(o.names)), uintptr(unsafe.Pointer(&o.names)), uintptr(unsafe.Pointer(&o.values))); err != nil {
		return false, fmt.Errorf("building %q: %w\n%s", src.Name, err, dynlib.Text(o.errors[:]))
	}
	return o.info[0] != 0, nil
}

// machineCode compiles PTX for a blob, since the driver API does not give up the code of a loaded module.
func (d *Device) machineCode(src driver.Source) ([]byte, error) {
	if cubin := compileToCubin(src.PTX, d.capability); cubin != nil {
		return cubin, nil
	}
	return d.link(src)
}

// link works with every driver, but its code is relocatable and can need a third more registers.
func (d *Device) link(src driver.Source) (cubin []byte, err error) {
	_, err = withJIT(src, func(count, names, values uintptr) error {
		var linker, start, size uintptr
		if err := d.call(&cuLinkCreate, count, names, values, uintptr(unsafe.Pointer(&linker))); err != nil {
			return err
		}
		err := d.call(&cuLinkAddData, linker, jitInputPTX,
			uintptr(unsafe.Pointer(dynlib.CString(src.PTX))), uintptr(len(src.PTX)+1), 0, 0, 0, 0)
		if err == nil {
			err = d.call(&cuLinkComplete, linker, uintptr(unsafe.Pointer(&start)), uintptr(unsafe.Pointer(&size)))
		}
		if err == nil {
			cubin = bytes.Clone(dynlib.Bytes(start, int(size)))
		}
		return cmp.Or(err, d.call(&cuLinkDestroy, linker))
	})
	return cubin, err
}

// The functions of nvPTXCompiler.h, which the compiler of recent Linux drivers exports.
var (
	compilerCreate   = dynlib.Proc{Name: "nvPTXCompilerCreate"}
	compilerCompile  = dynlib.Proc{Name: "nvPTXCompilerCompile"}
	compilerCodeSize = dynlib.Proc{Name: "nvPTXCompilerGetCompiledProgramSize"}
	compilerCode     = dynlib.Proc{Name: "nvPTXCompilerGetCompiledProgram"}
	compilerDestroy  = dynlib.Proc{Name: "nvPTXCompilerDestroy"}

	hasCompilerAPI = sync.OnceValue(func() bool {
		library, err := dynlib.Open("libnvidia-ptxjitcompiler.so.1")
		return err == nil &&
			library.Bind(&compilerCreate, &compilerCompile, &compilerCodeSize, &compilerCode, &compilerDestroy) == nil
	})
)

// compileToCubin returns the code that loading the PTX would run, or nil if it cannot.
func compileToCubin(ptx string, c capability) []byte {
	if !hasCompilerAPI() {
		return nil
	}
	target := fmt.Sprintf("--gpu-name=sm_%d", int(c))
	if c >= 90 {
		target += "a" // with the instructions that only this generation has
	}
	text, option := dynlib.CString(ptx), dynlib.CString(target)
	defer runtime.KeepAlive(text)
	var compiler, size uintptr
	succeeded := func(status uintptr) bool { return int32(status) == 0 }
	if !succeeded(compilerCreate.Call(uintptr(unsafe.Pointer(&compiler)), uintptr(len(ptx)), uintptr(unsafe.Pointer(text)))) {
		return nil
	}
	defer func() { compilerDestroy.Call(uintptr(unsafe.Pointer(&compiler))) }()
	if !succeeded(compilerCompile.Call(compiler, 1, uintptr(unsafe.Pointer(&option)))) ||
		!succeeded(compilerCodeSize.Call(compiler, uintptr(unsafe.Pointer(&size)))) || size == 0 {
		return nil
	}
	cubin := make([]byte, size)
	if !succeeded(compilerCode.Call(compiler, uintptr(unsafe.Pointer(&cubin[0])))) {
		return nil
	}
	return cubin
}
