//go:build (linux || darwin) && !android && !ios && (amd64 || arm64)

package dynlib

import "github.com/ebitengine/purego"

func open(name string) (uintptr, error) {
	return purego.Dlopen(name, purego.RTLD_NOW|purego.RTLD_LOCAL)
}

func lookup(library uintptr, name string) (uintptr, error) {
	return purego.Dlsym(library, name)
}

func call(address uintptr, args []uintptr) uintptr {
	result, _, _ := purego.SyscallN(address, args...)
	return result
}

// Callback returns a C function pointer that calls f. It is never freed.
func Callback(f func(uintptr) uintptr) uintptr { return purego.NewCallback(f) }
