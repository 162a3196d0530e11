//go:build unix && !aix

package mmap

import (
	"os"
	"syscall"
)

// Map returns the first size bytes of file. Writes to them stay in this process.
func Map(file *os.File, size int) ([]byte, error) {
	// Without MAP_NORESERVE, Linux refuses a file that is larger than its memory, in case all of it is written.
	return syscall.Mmap(int(file.Fd()), 0, size, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_NORESERVE)
}

// Unmap frees what Map returned.
func Unmap(data []byte) error { return syscall.Munmap(data) }
