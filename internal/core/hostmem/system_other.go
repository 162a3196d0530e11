//go:build !linux && !darwin && !windows

package hostmem

import "runtime"

// systemCapacity returns 0 for unknown, except where the addresses set the bound.
func systemCapacity() int64 {
	if runtime.GOARCH == "wasm" {
		return 2 << 30 // its 32-bit addresses reach twice as far, but not every host lets them
	}
	return 0
}

func canMap(int) bool { return true }
