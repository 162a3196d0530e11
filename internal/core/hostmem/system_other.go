//go:build !linux && !windows

package hostmem

import "github.com/KimMachineGun/automemlimit/memlimit"

// systemCapacity returns the machine's memory.
func systemCapacity() int64 {
	bytes, _ := memlimit.FromSystem() // 0 stands for unknown
	return int64(bytes)
}
