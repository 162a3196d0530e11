package hostmem

import (
	"os"
	"unsafe"

	"golang.org/x/sys/windows"
)

// memoryStatus is MEMORYSTATUSEX.
type memoryStatus struct {
	length, _     uint32
	_             [2]uint64
	totalPageFile uint64 // the commit limit of the system or of the process, whichever is lower
	_             [4]uint64
}

// systemCapacity returns the machine's memory and page files, or the process's own limit if that is less.
func systemCapacity() int64 {
	query := windows.NewLazySystemDLL("kernel32.dll").NewProc("GlobalMemoryStatusEx")
	status := memoryStatus{length: uint32(unsafe.Sizeof(memoryStatus{}))}
	if query.Find() != nil {
		return 0
	}
	if succeeded, _, _ := query.Call(uintptr(unsafe.Pointer(&status))); uint32(succeeded) == 0 {
		return 0
	}
	return int64(status.totalPageFile)
}

// canMap reports whether the system would commit so many more bytes to the process. No page is touched.
func canMap(size int) bool {
	address, err := windows.VirtualAlloc(0, uintptr(size), windows.MEM_RESERVE|windows.MEM_COMMIT, windows.PAGE_READWRITE)
	return err == nil && windows.VirtualFree(address, 0, windows.MEM_RELEASE) == nil
}

// MapFile returns the first size bytes of file, copy-on-write. The mapping outlives the os.File.
func MapFile(file *os.File, size int) (data []byte, unmap func() error, err error) {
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
