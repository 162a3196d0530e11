package mmap

import (
	"os"
	"syscall"
	"unsafe"
)

// Map returns the first size bytes of file. Writes to them stay in this process.
func Map(file *os.File, size int) ([]byte, error) {
	mapping, err := syscall.CreateFileMapping(syscall.Handle(file.Fd()), nil, syscall.PAGE_WRITECOPY, 0, 0, nil)
	if err != nil {
		return nil, err
	}
	defer syscall.CloseHandle(mapping) // the view keeps it alive
	address, err := syscall.MapViewOfFile(mapping, syscall.FILE_MAP_COPY, 0, 0, uintptr(size))
	if err != nil {
		return nil, err
	}
	return unsafe.Slice(*(**byte)(unsafe.Pointer(&address)), size), nil
}

// Unmap frees what Map returned.
func Unmap(data []byte) error { return syscall.UnmapViewOfFile(uintptr(unsafe.Pointer(&data[0]))) }
