package hostmem

import (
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
