package npy

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/tenon/tenon/internal/errs"
	"github.com/tenon/tenon/tensor"
)

// A file starts with the magic, two bytes of version, the length of the header's text (two bytes in version 1
// and four after), and that text: a Python dictionary.
const (
	magic         = "\x93NUMPY"
	maxHeaderSize = 1 << 20
	dataAlignment = 64
)

type header struct {
	dtype        tensor.DType
	shape        []int
	bigEndian    bool
	fortranOrder bool
}

// typeCodes are NumPy's, without the byte order.
var typeCodes = [...]string{
	tensor.Bool: "b1",
	tensor.I8:   "i1", tensor.I16: "i2", tensor.I32: "i4", tensor.I64: "i8",
	tensor.U8: "u1", tensor.U16: "u2", tensor.U32: "u4", tensor.U64: "u8",
	tensor.F16: "f2", tensor.F32: "f4", tensor.F64: "f8",
	tensor.C64: "c8", tensor.C128: "c16",
}

// readHeader also returns the bytes that it read.
func readHeader(r io.Reader) (h header, size int, err error) {
	var start [len(magic) + 2]byte
	n, err := io.ReadFull(r, start[:])
	switch {
	case errors.Is(err, io.EOF):
		return h, 0, errs.Argumentf("the file is empty (%w)", err)
	case bytes.HasPrefix(start[:n], []byte("PK")):
		return h, 0, errs.Argumentf("it is a zip archive, such as a .npz file, not a single array")
	case !strings.HasPrefix(magic, string(start[:min(n, len(magic))])):
		return h, 0, errs.Argumentf("it is not a .npy file: it starts with %q", start[:n])
	case err != nil:
		return h, 0, headerError(err)
	}
	major, minor := start[len(magic)], start[len(magic)+1]
	if major < 1 || major > 3 || minor != 0 {
		return h, 0, errs.Argumentf("its format version is %d.%d, want 1.0, 2.0 or 3.0", major, minor)
	}
	var length [4]byte
	lengthSize := min(2*int(major), len(length))
	if _, err := io.ReadFull(r, length[:lengthSize]); err != nil {
		return h, 0, headerError(err)
	}
	textSize := binary.LittleEndian.Uint32(length[:])
	if textSize > maxHeaderSize {
		return h, 0, errs.Argumentf("its header claims %d bytes, want at most %d", textSize, maxHeaderSize)
	}
	text := make([]byte, textSize)
	if _, err := io.ReadFull(r, text); err != nil {
		return h, 0, headerError(err)
	}
	h, err = parseHeader(string(text))
	return h, len(start) + lengthSize + len(text), err
}

func headerError(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errs.Argumentf("the file ends inside its header")
	}
	return err
}

// setType takes a description such as "<f4".
func (h *header) setType(description string) error {
	code := description
	if code != "" && strings.IndexByte("<>|=", code[0]) >= 0 {
		h.bigEndian, code = code[0] == '>', code[1:]
	}
	for dt, known := range typeCodes {
		if known != "" && known == code {
			h.dtype = tensor.DType(dt)
			return nil
		}
	}
	for prefix, content := range map[string]string{
		"O": "pickled Python objects", "U": "strings", "S": "strings", "V": "raw bytes", "M": "dates", "m": "time spans",
	} {
		if strings.HasPrefix(code, prefix) {
			return errs.Argumentf("it holds %s (%q), which are not a tensor dtype", content, description)
		}
	}
	return errs.Argumentf("its dtype %q is not a tensor dtype", description)
}

func formatHeader(dt tensor.DType, shape []int) ([]byte, error) {
	if typeCodes[dt] == "" {
		return nil, errs.Argumentf("NumPy has no %v; convert it to float32 with ops.Cast", dt)
	}
	order := "<"
	if dt.Size() == 1 {
		order = "|"
	}
	dims := strings.ReplaceAll(strings.Trim(fmt.Sprint(shape), "[]"), " ", ", ")
	if len(shape) == 1 {
		dims += ","
	}
	text := fmt.Sprintf("{'descr': '%s%s', 'fortran_order': False, 'shape': (%s), }", order, typeCodes[dt], dims)
	start := []byte(magic + "\x01\x00")
	text += strings.Repeat(" ", dataAlignment-1-(len(start)+2+len(text))%dataAlignment) + "\n"
	return append(binary.LittleEndian.AppendUint16(start, uint16(len(text))), text...), nil
}
