package safetensors_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"unsafe"

	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/internal/testkit/fake"
	"github.com/tenon/tenon/tensor"
	"github.com/tenon/tenon/tensor/safetensors"
)

type tensors = map[string]*tensor.Tensor

func file(header string, data ...byte) []byte {
	return slices.Concat(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), []byte(header), data)
}

func entry(name, dtype, shape string, begin, end int64) string {
	return fmt.Sprintf(`%q:{"dtype":%q,"shape":[%s],"data_offsets":[%d,%d]}`, name, dtype, shape, begin, end)
}

func object(members ...string) string { return "{" + strings.Join(members, ",") + "}" }

func onDisk(t *testing.T, content []byte) string {
	path := filepath.Join(t.TempDir(), "x.safetensors")
	check.OK(t, os.WriteFile(path, content, 0o600))
	return path
}

func read(content []byte) (tensors, error) {
	got, _, err := safetensors.Read(bytes.NewReader(content))
	return got, err
}

func encode(x tensors, metadata map[string]string) []byte {
	var content bytes.Buffer
	return check.Must(&content, safetensors.Write(&content, x, metadata)).Bytes()
}

func open(t *testing.T, path string) *safetensors.File {
	f := check.Must(safetensors.Open(path))
	t.Cleanup(func() { check.OK(t, f.Close()) })
	return f
}

func all(f *safetensors.File) tensors {
	got := tensors{}
	for _, name := range f.Names() {
		got[name] = check.Must(f.Tensor(name))
	}
	return got
}

func everyDType() tensors {
	want := tensors{}
	for _, dt := range (tensor.AllTypes &^ tensor.SetOf(tensor.C128)).List() {
		for _, shape := range [][]int{{}, {0, 3}, {3, 5}, {1, 2, 1, 2, 1, 2, 1, 2}} {
			data := check.Must(check.Must(tensor.Zeros(dt, shape...)).Bytes())
			for i := range data {
				data[i] = byte((i*i/3 + int(dt)) % 2)
			}
			want[fmt.Sprint(dt, shape)] = check.Must(tensor.FromBytes(dt, data, shape...))
		}
	}
	return want
}

func TestWritesTheWidestFirstAndPads(t *testing.T) {
	got := encode(tensors{"a": tensor.Scalar(true), "c": tensor.Scalar[int16](1), "b<": tensor.Vector([]int16{-2})}, map[string]string{"z": "1", "y": "é"})
	header := object(`"__metadata__":{"y":"é","z":"1"}`, entry("b<", "I16", "1", 0, 2), entry("c", "I16", "", 2, 4), entry("a", "BOOL", "", 4, 5))
	check.Equal(t, "the file", string(got), string(file(header+strings.Repeat(" ", -len(header)&7), 0xfe, 0xff, 1, 0, 1)))
}

func TestRoundTrip(t *testing.T) {
	d, _ := fake.New(t, fake.Full)
	want, metadata := everyDType(), map[string]string{"": "\"\\\n\x00😀", "format": "pt"}
	want["a \"view\"\n\u2028"] = check.Must(check.Iota[int32](2, 3).Flip())
	want[""] = check.Must(check.Must(check.Iota[float32](2, 3).To(d)).Permute(1, 0))
	path := filepath.Join(t.TempDir(), "x.safetensors")
	check.OK(t, safetensors.Save(path, want, metadata))
	check.Tensors(t, check.Must(safetensors.Load(path)), want)
	f := open(t, path)
	check.Tensors(t, all(f), want)
	check.Equal(t, "the metadata is kept", maps.Equal(f.Metadata(), metadata), true)

	stream := iotest.OneByteReader(bytes.NewReader(append(encode(want, metadata), encode(nil, nil)...)))
	got, gotMetadata, err := safetensors.Read(stream)
	check.OK(t, err)
	check.Tensors(t, got, want)
	check.Equal(t, "the stream's metadata is kept", maps.Equal(gotMetadata, metadata), true)
	got, _, err = safetensors.Read(stream)
	check.Tensors(t, check.Must(got, err), nil)
	_, _, err = safetensors.Read(stream)
	check.Fails(t, err, io.EOF)
}

func TestReadsEveryAlignment(t *testing.T) {
	want := everyDType()
	content := encode(want, nil)
	end := 8 + binary.LittleEndian.Uint64(content)
	for padding := range 8 {
		path := onDisk(t, file(string(content[8:end])+strings.Repeat(" ", padding), content[end:]...))
		check.Tensors(t, check.Must(safetensors.Load(path)), want)
		mapped := all(open(t, path))
		check.Tensors(t, mapped, want)
		check.Equal(t, "the misalignment", uintptr(unsafe.Pointer(&check.Must(tensor.Data[int64](mapped["int64 [3 5]"]))[0]))%8, 0)
	}
}

var odd = file(` { "b" : {"data_offsets":[1,4], "note":{"x":[1]}, "shape":[3], "dtype":"BOOL"},
	"__metadata__":null, "\u00e9":{"dtype":"U8","shape":[],"data_offsets":[0,1]}, `+entry("e", "F32", "0", 1, 1)+"}\n", 7, 0, 2, 255)

func TestReadsOddHeaders(t *testing.T) {
	want := tensors{"b": tensor.Vector([]bool{false, true, true}), "é": tensor.Scalar[uint8](7), "e": tensor.Vector([]float32{})}
	check.Tensors(t, check.Must(read(odd)), want)
	check.Tensors(t, all(open(t, onDisk(t, odd))), want)
}

var refusals = map[string][]byte{
	"empty":                 {},
	"Git LFS":               []byte("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n"),
	"web page":              []byte("\ufeff\n<!doctype html><html>"),
	"JSON text":             []byte(`{"error":"Invalid credentials"}`),
	"sharded":               []byte("{\n  \"metadata\": {\n    \"total_size\": 9"),
	"Entry not found":       []byte("Entry not found"),
	"PyTorch checkpoint, w": []byte("PK\x03\x04\x00\x00\x08\x08\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x0e\x00\x14\x00model/data.pkl"),
	"npy.LoadArchive":       []byte("PK\x03\x04\x2d\x00\x00\x00\x00\x00"),
	"Python pickle":         []byte("\x80\x02\x8a\x0al\xfc\x9cF\xf9 j\xa8P\x19."),
	"GGUF":                  []byte("GGUF\x03\x00\x00\x00\x20\x01\x00\x00"),
	"npy.Load ":             []byte("\x93NUMPY\x01\x00v\x00"),
	"decompress":            []byte("\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\x03"),
	"unfinished download":   make([]byte, 100),
	"cut short":             file("{}")[:5],
	"inside its header":     []byte("\x00\xe1\xf5\x05\x00\x00\x00\x00{"),
	"at most 100000000":     []byte("\x01\xe1\xf5\x05\x00\x00\x00\x00{"),
	"not UTF-8":             file("{\"\xff\":1}"),
	"ends early":            file(`{"a":{"dtype"`),
	"invalid character":     file(`{a}`),
	"more follows":          file(`{}{}`),
	"want a JSON object":    file(`{"a":[]}`),
	"lacks one of":          file(`{"a":{"dtype":"U8","data_offsets":[0,1]}}`, 1),
	"strings to strings":    file(`{"__metadata__":{"epoch":3}}`),
	`"a" appears twice`:     file(object(entry("a", "U8", "", 0, 1), entry("a", "U8", "", 1, 2)), 1, 2),
	`"dtype" appears twice`: file(`{"a":{"dtype":"U8","dtype":"I8"}}`),
	`"a" and "b" overlap`:   file(object(entry("a", "U8", "2", 0, 2), entry("b", "U8", "", 1, 2)), 1, 2),
	"gap of 1 bytes":        file(object(entry("a", "U8", "", 1, 2)), 1, 2),
	"a start and an end":    file(object(entry("a", "U8", "", 1, 0)), 1),
	"has -1":                file(object(entry("a", "U8", "-1", 0, 1)), 1),
	"has null":              file(object(entry("a", "U8", "null", 0, 0))),
	"span 3":                file(object(entry("a", "F32", "", 0, 3)), 1, 2, 3),
	"overflows":             file(object(entry("a", "U8", "4294967296,4294967296", 0, 0))),
	"beyond any file":       file(object(entry("a", "F4", "1", 0, 1<<63-1))),
	"shorter than the":      file(object(entry("a", "U8", "1000000000", 0, 1e9)), 1),
	"1152921504606846976":   file(object(entry("a", "U8", "1152921504606846976", 0, 1<<60)), 1),
}

func TestRefusesWithLittleMemory(t *testing.T) {
	path := onDisk(t, nil)
	defer check.AllocatesUnder(t, 2<<20)()
	for cause, content := range refusals {
		check.OK(t, os.WriteFile(path, content, 0o600))
		check.Fails(t, check.ErrOf(safetensors.Load(path)), tensor.ErrArgument, path, cause)
		check.Fails(t, check.ErrOf(safetensors.Open(path)), tensor.ErrArgument, path, cause)
		check.Fails(t, check.ErrOf(read(content)), tensor.ErrArgument, cause)
	}
	check.Fails(t, check.ErrOf(safetensors.Load(onDisk(t, file("{}", 0)))), tensor.ErrArgument, "after its last tensor")
	check.Fails(t, check.ErrOf(safetensors.Load(path+"x")), fs.ErrNotExist)
}

// One wrong byte in the length makes a header of the weights.
func TestRefusesADamagedLengthWithLittleMemory(t *testing.T) {
	content := encode(tensors{"w": check.Iota[float32](5 << 20)}, nil)
	content[3] = 1
	path := onDisk(t, content)
	defer check.AllocatesUnder(t, 1<<20)()
	check.Fails(t, check.ErrOf(safetensors.Load(path)), tensor.ErrArgument, "is not text")
	check.Fails(t, check.ErrOf(read(content)), tensor.ErrArgument, "is not text")
}

func TestALongHeader(t *testing.T) {
	note := strings.Repeat("é", 100_000)
	_, metadata, err := safetensors.Read(bytes.NewReader(encode(nil, map[string]string{"note": note})))
	check.OK(t, err)
	check.Equal(t, "the note is whole", metadata["note"] == note, true)
}

func TestRefusesEveryTruncation(t *testing.T) {
	for size := 1; size < len(odd); size++ {
		err := check.ErrOf(read(odd[:size]))
		check.Fails(t, err, tensor.ErrArgument, "short")
		check.Equal(t, "it passes for a clean end", errors.Is(err, io.EOF), false)
	}
}

func TestReportsAFailedRead(t *testing.T) {
	for size := range odd {
		_, _, err := safetensors.Read(io.MultiReader(bytes.NewReader(odd[:size]), iotest.ErrReader(iotest.ErrTimeout)))
		check.Fails(t, err, iotest.ErrTimeout)
	}
}

func TestFailedSaveLeavesTheOldFile(t *testing.T) {
	path := onDisk(t, odd)
	d, drv := fake.New(t, fake.Full)
	one, released, onDevice := tensor.Scalar(true), tensor.Scalar(true), check.Must(tensor.ZerosOn(d, tensor.U8, 4))
	released.Release()
	drv.FailAfter(0)
	check.Fails(t, safetensors.Save(path, tensors{"a": check.Iota[float32](1 << 16), "b": onDevice}, nil), fake.ErrInjected, `"b"`)
	check.Fails(t, safetensors.Save(path, tensors{"a": released}, nil), tensor.ErrReleased, `"a"`)
	check.Fails(t, safetensors.Save(path, nil, map[string]string{"a": "\xff"}), tensor.ErrArgument, "UTF-8")
	for cause, bad := range map[string]tensors{
		"nil": {"a": nil}, "complex128": {"a": tensor.Scalar(1i)}, "__metadata__": {"__metadata__": one}, "UTF-8": {"\xff": one},
	} {
		check.Fails(t, safetensors.Save(path, bad, nil), tensor.ErrArgument, cause)
	}
	check.Equal(t, "the file", string(check.Must(os.ReadFile(path))), string(odd))
	check.Equal(t, "the number of files", len(check.Must(os.ReadDir(filepath.Dir(path)))), 1)
}

func FuzzRead(f *testing.F) {
	f.Add(odd)
	f.Add(encode(tensors{"x": check.Iota[float32](2, 2), "y": tensor.Scalar[int8](1)}, map[string]string{"k": "v"}))
	for _, content := range refusals {
		f.Add(content)
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		got, metadata, err := safetensors.Read(bytes.NewReader(content))
		if err != nil {
			check.Fails(t, err, tensor.ErrArgument)
			return
		}
		check.Tensors(t, check.Must(read(encode(got, metadata))), got)
	})
}
