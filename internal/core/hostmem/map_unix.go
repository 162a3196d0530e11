//go:build unix && !aix

package hostmem

import (
	"syscall"
)

// canMap reports whether the system would give the process so many more bytes. No page is touched.
func canMap(size int) bool {
	memory, err := syscall.Mmap(-1, 0, size, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
	return err == nil && syscall.Munmap(memory) == nil
}
