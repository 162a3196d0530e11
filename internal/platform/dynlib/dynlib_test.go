package dynlib

import (
	"runtime"
	"strings"
	"testing"
	"unsafe"
)

func TestOpenNamesWhatIsMissing(t *testing.T) {
	if _, err := Open("tenon-absent-1", "tenon-absent-2"); err == nil || !strings.Contains(err.Error(), "tenon-absent-1 or tenon-absent-2") {
		t.Errorf("got %v", err)
	}
}

func TestCall(t *testing.T) {
	library, err := Open("tenon-absent", "libc.so.6", "/usr/lib/libSystem.B.dylib", "msvcrt.dll")
	if err != nil {
		t.Skip(err)
	}
	if err := library.Bind(&Proc{Name: "tenon_absent"}); err == nil || !strings.Contains(err.Error(), "tenon_absent") {
		t.Errorf("a missing function gives %v", err)
	}
	strchr := Proc{Name: "strchr"}
	if err := library.Bind(&strchr); err != nil {
		t.Fatal(err)
	}
	var pinner runtime.Pinner
	defer pinner.Unpin()
	text := CString("mortise and tenon")
	pinner.Pin(text)
	if found := strchr.Call(uintptr(unsafe.Pointer(text)), ' '); found-uintptr(unsafe.Pointer(text)) != 7 || TextAt(found) != " and tenon" {
		t.Errorf("strchr found %q", TextAt(found))
	}
}
