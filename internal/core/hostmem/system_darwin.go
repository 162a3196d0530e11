package hostmem

import "golang.org/x/sys/unix"

// systemCapacity returns the machine's memory. Its swap has no fixed size.
func systemCapacity() int64 {
	bytes, _ := unix.SysctlUint64("hw.memsize") // 0 stands for unknown
	return int64(bytes)
}
