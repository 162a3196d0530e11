// Package dynlib loads C libraries at run time and calls them, without cgo.
// It serves 64-bit Linux, macOS and Windows; elsewhere [Open] says why it cannot.
package dynlib

import (
	"bytes"
	"fmt"
	"strings"
	"unsafe"
)

// A Library is a loaded shared library. It is never unloaded.
type Library struct {
	name   string
	handle uintptr
}

// Open loads the first of the named libraries that it can. The error says why the first one failed.
func Open(names ...string) (*Library, error) {
	var first error
	for _, name := range names {
		handle, err := open(name)
		if err == nil {
			return &Library{name, handle}, nil
		}
		if first == nil {
			first = err
		}
	}
	return nil, fmt.Errorf("cannot load %s: %w", strings.Join(names, " or "), first)
}

// A Proc is a C function whose arguments and result are integers or pointers.
type Proc struct {
	Name    string
	address uintptr
}

// Bind finds each of procs by its name.
func (l *Library) Bind(procs ...*Proc) error {
	for _, p := range procs {
		address, err := l.Symbol(p.Name)
		if err != nil {
			return err
		}
		p.address = address
	}
	return nil
}

// Symbol returns the address of a function or a variable.
func (l *Library) Symbol(name string) (uintptr, error) {
	address, err := lookup(l.handle, name)
	if err != nil {
		return 0, fmt.Errorf("%s lacks %s: %w", l.name, name, err)
	}
	return address, nil
}

// Call calls the function. An argument written uintptr(unsafe.Pointer(p)) in the call itself moves
// *p to the heap and keeps it alive until the call returns.
//
// The argument list goes to the heap as well. A caller that must not allocate keeps a list and passes list...
//
//go:uintptrescapes
func (p *Proc) Call(args ...uintptr) uintptr {
	return call(p.address, args)
}

// CString returns s with a terminating zero.
func CString(s string) *byte {
	b := make([]byte, len(s)+1)
	copy(b, s)
	return &b[0]
}

// Text returns the C string in a buffer, without surrounding space.
func Text(buffer []byte) string {
	text, _, _ := bytes.Cut(buffer, []byte{0})
	return string(bytes.TrimSpace(text))
}

// TextAt returns the C string at an address in foreign memory.
func TextAt(address uintptr) string {
	if address == 0 {
		return ""
	}
	n := 0
	for Bytes(address, n+1)[n] != 0 {
		n++
	}
	return string(Bytes(address, n))
}

// Bytes returns foreign memory as a slice.
func Bytes(address uintptr, size int) []byte {
	return unsafe.Slice(*(**byte)(unsafe.Pointer(&address)), size)
}
