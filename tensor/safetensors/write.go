package safetensors

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/core/view"
	"github.com/tenon/tenon/internal/file/tensorfile"
	"github.com/tenon/tenon/tensor"
)

// write checks everything before its first byte.
func write(w io.Writer, tensors map[string]*tensor.Tensor, metadata map[string]string) error {
	names := slices.Sorted(maps.Keys(tensors))
	for _, name := range names {
		if err := checkWritable(name, tensors[name]); err != nil {
			return err
		}
	}
	slices.SortStableFunc(names, func(a, b string) int { return typeIndex(tensors[a]) - typeIndex(tensors[b]) })
	header, err := formatHeader(names, tensors, metadata)
	if err != nil {
		return err
	}
	if _, err := w.Write(header); err != nil {
		return err
	}
	for _, name := range names {
		if err := tensorfile.WriteElements(w, tensors[name]); err != nil {
			return fmt.Errorf("tensor %q: %w", name, err)
		}
	}
	return nil
}

func typeIndex(t *tensor.Tensor) int {
	return slices.IndexFunc(typeCodes, func(c typeCode) bool { return c.dtype == t.DType() })
}

func checkWritable(name string, t *tensor.Tensor) error {
	switch {
	case !(*view.Handle)(t).Live():
		return (*view.Handle)(t).Problem(fmt.Sprintf("tensor %q", name))
	case name == metadataKey:
		return errs.Argumentf("a tensor is named %s, which the format keeps for itself", name)
	case !utf8.ValidString(name):
		return errs.Argumentf("the name %q is not UTF-8", name)
	case tensor.BlockTypes.Has(t.DType()):
		return errs.Argumentf("tensor %q is %v, which the format lacks; ops.Cast converts it to a float", name, t.DType())
	case typeIndex(t) < 0:
		return errs.Argumentf("tensor %q is %v, which the format lacks; use package npy", name, t.DType())
	}
	return nil
}

func formatHeader(names []string, tensors map[string]*tensor.Tensor, metadata map[string]string) ([]byte, error) {
	for key, value := range metadata {
		if !utf8.ValidString(key) || !utf8.ValidString(value) {
			return nil, errs.Argumentf("the metadata %q is not UTF-8", key)
		}
	}
	var members [][]byte
	if len(metadata) > 0 {
		members = append(members, fmt.Appendf(nil, "%q:%s", metadataKey, marshal(metadata)))
	}
	var offset int64
	for _, name := range names {
		t := tensors[name]
		end := offset + int64(t.Len()*t.DType().Size())
		members = append(members, fmt.Appendf(nil, `%s:{"dtype":%q,"shape":%s,"data_offsets":[%d,%d]}`,
			marshal(name), typeCodes[typeIndex(t)].code, marshal(append([]int{}, t.Shape()...)), offset, end))
		offset = end
	}
	text := fmt.Appendf(nil, "{%s}", bytes.Join(members, []byte(",")))
	for len(text)%lengthSize != 0 {
		text = append(text, ' ')
	}
	if len(text) > maxHeaderSize {
		return nil, errs.Argumentf("the header would take %d bytes, want at most %d", len(text), maxHeaderSize)
	}
	return append(binary.LittleEndian.AppendUint64(nil, uint64(len(text))), text...), nil
}

// marshal is json.Marshal without the escapes for HTML.
func marshal(value any) []byte {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // strings and ints cannot fail
	return bytes.TrimSpace(text.Bytes())
}
