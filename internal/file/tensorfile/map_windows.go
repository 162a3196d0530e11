package tensorfile

import (
	"os"
	"unsafe"

	"golang.org/x/sys/windows"
)

// mapFile returns the first size bytes of file, copy-on-write. The mapping outlives the os.File.
func mapFile(file *os.File, size int) (data []byte, unmap func() error, err error) {
	mapping, err := windows.CreateFileMapping(windows.Handle(file.Fd()), nil, windows.PAGE_WRITECOPY, 0, 0, nil)
	if err != nil {
		return nil, nil, err
	}
	defer windows.CloseHandle(mapping) // the view keeps it alive
	address, err := windows.MapViewOfFile(mapping, windows.FILE_MAP_COPY, 0, 0, uintptr(size))
	if err != nil {
		return nil, nil, err
	}
	return unsafe.Slice(*(**byte)(unsafe.Pointer(&address)), size), func() error { return windows.UnmapViewOfFile(address) }, nil
}
