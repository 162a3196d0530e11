//go:build amd64 || arm64

package dynlib

import (
	"syscall"

	"golang.org/x/sys/windows"
)

func open(name string) (uintptr, error) {
	// The default directories leave out the working one, where anybody may have put a library.
	handle, err := windows.LoadLibraryEx(name, 0, windows.LOAD_LIBRARY_SEARCH_DEFAULT_DIRS)
	return uintptr(handle), err
}

func lookup(library uintptr, name string) (uintptr, error) {
	return windows.GetProcAddress(windows.Handle(library), name)
}

func call(address uintptr, args []uintptr) uintptr {
	result, _, _ := syscall.SyscallN(address, args...)
	return result
}

// Callback returns a C function pointer that calls f. It is never freed.
func Callback(f func(uintptr) uintptr) uintptr { return syscall.NewCallback(f) }
