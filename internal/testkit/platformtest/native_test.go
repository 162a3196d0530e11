package platformtest

import (
	"runtime"
	"testing"

	"github.com/tenon/tenon/internal/platform/dynlib"
	"github.com/tenon/tenon/internal/testkit/check"
)

// A foreign is a driver library as other code in the process would call it.
type foreign struct {
	tb      testing.TB
	library *dynlib.Library
}

func foreignCode(tb testing.TB, library string) foreign {
	if runtime.GOOS != "linux" {
		tb.Skip("the test knows only Linux's library names")
	}
	return foreign{tb, check.Must(dynlib.Open(library))}
}

func (f foreign) proc(name string) *dynlib.Proc {
	p := &dynlib.Proc{Name: name}
	check.OK(f.tb, f.library.Bind(p))
	return p
}

// call calls a function that must return 0.
//
//go:uintptrescapes
func (f foreign) call(name string, args ...uintptr) {
	f.tb.Helper()
	if status := int32(f.proc(name).Call(args...)); status != 0 {
		f.tb.Fatalf("%s returned %d", name, status)
	}
}

// create calls an OpenCL function that returns an object, leaving out its last argument.
//
//go:uintptrescapes
func (f foreign) create(name string, args ...uintptr) uintptr {
	f.tb.Helper()
	object := f.proc(name).Call(append(args, 0)...)
	if object == 0 {
		f.tb.Fatalf("%s failed", name)
	}
	return object
}
