package cuda

import (
	"bytes"
	"encoding/binary"
	"testing"
	"unsafe"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/errs"
	want "github.com/tenon/tenon/internal/testkit/check"
)

// The driver reads each parameter's size from its pointer.
func TestArgumentsAreWhereTheDriverReads(t *testing.T) {
	if unsafe.Sizeof(uintptr(0)) != 8 {
		t.Skip("CUDA needs 64-bit pointers")
	}
	d := &Device{context: 1}
	f := &function{entry: &entry{device: d, name: "f", checked: true, parameters: []int{8, 3, 8}}}
	var fr frame
	want.OK(t, fr.setArgs(&function{entry: &entry{device: d}}, make([]driver.Arg, 5))) // a frame is reused
	args := []driver.Arg{{Memory: &Memory{pointer: 0x1234, device: d}}, {Value: []byte("odd value")[1:4]}, {}}
	want.OK(t, fr.setArgs(f, args))
	for i, content := range [][]byte{binary.NativeEndian.AppendUint64(nil, 0x1234), []byte("dd "), make([]byte, 8)} {
		if got := unsafe.Slice((*byte)(fr.pointers[i]), f.parameters[i]); !bytes.Equal(got, content) {
			t.Errorf("argument %d is %v, want %v", i, got, content)
		}
	}
	want.Fails(t, fr.setArgs(f, args[:2]), errs.ErrArgument, "takes 3 arguments")
	want.Fails(t, fr.setArgs(f, []driver.Arg{{}, {Value: []byte{}}, {}}), errs.ErrArgument, "got 0 bytes, want 3")
	want.Fails(t, fr.setArgs(f, []driver.Arg{{Memory: &Memory{device: &Device{context: 2}}}, {}, {}}), errs.ErrArgument, "another device")
}
