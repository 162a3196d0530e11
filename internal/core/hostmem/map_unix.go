//go:build unix && !aix

package hostmem

import (
	"os"
	"syscall"
)

const readWrite = syscall.PROT_READ | syscall.PROT_WRITE

// canMap reports whether the system would give the process so many more bytes. No page is touched.
func canMap(size int) bool {
	memory, err := syscall.Mmap(-1, 0, size, readWrite, syscall.MAP_ANON|syscall.MAP_PRIVATE)
	return err == nil && syscall.Munmap(memory) == nil
}

// MapFile returns the first size bytes of file, copy-on-write. The mapping outlives the os.File.
func MapFile(file *os.File, size int) (data []byte, unmap func() error, err error) {
	// Without MAP_NORESERVE, Linux refuses a file that is larger than its memory, in case all of it is written.
	data, err = syscall.Mmap(int(file.Fd()), 0, size, readWrite, syscall.MAP_PRIVATE|syscall.MAP_NORESERVE)
	return data, func() error { return syscall.Munmap(data) }, err
}
