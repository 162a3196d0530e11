//go:build unix && !aix

package tensorfile

import (
	"os"
	"syscall"
)

// mapFile returns the first size bytes of file, copy-on-write. The mapping outlives the os.File.
func mapFile(file *os.File, size int) (data []byte, unmap func() error, err error) {
	// Without MAP_NORESERVE, Linux refuses a file that is larger than its memory, in case all of it is written.
	data, err = syscall.Mmap(int(file.Fd()), 0, size, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_NORESERVE)
	return data, func() error { return syscall.Munmap(data) }, err
}
