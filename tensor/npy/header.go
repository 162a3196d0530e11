package npy

import (
	"encoding/binary"
	"fmt"
	"io"
	"strings"

	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/file/tensorfile"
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

func readHeader(s *tensorfile.Source) (h header, err error) {
	var start [len(magic)]byte
	n, err := io.ReadFull(s, start[:])
	switch {
	case err != nil && !tensorfile.Ended(err):
		return h, err
	case n == 0 || !strings.HasPrefix(magic, string(start[:n])):
		return h, tensorfile.WrongFile(".npy", start[:n], s)
	}
	version, err := s.Header(2)
	if err != nil {
		return h, err
	}
	major, minor := version[0], version[1]
	if major < 1 || major > 3 || minor != 0 {
		return h, errs.Argumentf("its format version is %d.%d, want 1.0, 2.0 or 3.0", major, minor)
	}
	length, err := s.Header(min(2*int(major), 4))
	if err != nil {
		return h, err
	}
	textSize := binary.LittleEndian.Uint32(append(length, 0, 0))
	if textSize > maxHeaderSize {
		return h, errs.Argumentf("its header claims %d bytes, want at most %d", textSize, maxHeaderSize)
	}
	text, err := s.Header(int(textSize))
	if err != nil {
		return h, err
	}
	return parseHeader(string(text))
}

func formatHeader(dt tensor.DType, shape []int) []byte {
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
	return append(binary.LittleEndian.AppendUint16(start, uint16(len(text))), text...)
}
