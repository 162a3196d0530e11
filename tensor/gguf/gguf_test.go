package gguf_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/file/tensorfile"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/tensor"
	"github.com/tenon/tenon/tensor/gguf"
)

type tensors = map[string]*tensor.Tensor

// encode joins the parts of a header. A string gets its length, and an int takes 8 bytes.
func encode(parts ...any) (data []byte) {
	for _, part := range parts {
		switch part := part.(type) {
		case string:
			data = append(append(data, encode(len(part))...), part...)
		case int:
			data = append(data, encode(int64(part))...)
		default:
			data = check.Must(binary.Append(data, binary.LittleEndian, part))
		}
	}
	return data
}

func key(name string, kind uint32, value ...any) []byte { return encode(name, kind, encode(value...)) }

// described takes the dimensions in the file's order.
func described(name string, kind uint32, offset int64, dims ...int64) []byte {
	return encode(name, uint32(len(dims)), dims, kind, offset)
}

func padded(data []byte, alignment int) []byte {
	return append(data, make([]byte, (alignment-len(data)%alignment)%alignment)...)
}

func header(keys [][]byte, descriptions ...[]byte) []byte {
	return encode([]byte("GGUF"), uint32(3), len(descriptions), len(keys), slices.Concat(keys...), slices.Concat(descriptions...))
}

var (
	floats = encode([]float32{1, 2, 3})
	blocks = bytes.Repeat([]byte{0, 0x3c, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16}, 2)
	sample = tensors{"a": tensor.Vector([]float32{1, 2, 3}), "b": check.Must(tensor.FromBytes(tensor.Q4_0, blocks, 2, 32))}
)

// sampleFile holds sample, with no padding at its end.
func sampleFile(alignment int, keys ...[]byte) []byte {
	first := padded(slices.Clone(floats), alignment)
	return slices.Concat(padded(header(keys, described("b", 2, int64(len(first)), 32, 2), described("a", 0, 0, 3)), alignment), first, blocks)
}

func alignedTo(alignment int) []byte { return key("general.alignment", 4, uint32(alignment)) }

func write(t testing.TB, path string, content []byte) string {
	check.OK(t, os.WriteFile(path, content, 0o666))
	return path
}

func onDisk(t testing.TB, content []byte) string {
	return write(t, filepath.Join(t.TempDir(), "model.gguf"), content)
}

// openAll returns tensors of a file that has been closed.
func openAll(path string) (all tensors, err error) {
	f, err := gguf.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	all = tensors{}
	for _, name := range f.Names() {
		if all[name], err = f.Tensor(name); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func reads(t *testing.T, path string, want tensors) {
	t.Helper()
	check.Tensors(t, check.Must(gguf.Load(path)), want)
	check.Tensors(t, check.Must(openAll(path)), want)
}

func refuses(t *testing.T, path string, phrases ...string) {
	t.Helper()
	check.Fails(t, check.ErrOf(gguf.Load(path)), tensor.ErrArgument, append(phrases, path)...)
	check.Fails(t, check.ErrOf(openAll(path)), tensor.ErrArgument, phrases...)
}

func TestAlignments(t *testing.T) {
	reads(t, onDisk(t, sampleFile(32)), sample)
	for _, alignment := range []int{1, 8, 24, 4096} {
		reads(t, onDisk(t, sampleFile(alignment, alignedTo(alignment))), sample)
	}
	reads(t, onDisk(t, padded(sampleFile(64, key("general.alignment", 10, 64)), 64)), sample)
}

func TestFilesWithNoData(t *testing.T) {
	reads(t, onDisk(t, header(nil)), tensors{})
	reads(t, onDisk(t, header(nil, described("e", 8, 64, 32, 0))), tensors{"e": check.Must(tensor.Zeros(tensor.Q8_0, 0, 32))})
}

func TestMetadata(t *testing.T) {
	want := map[string]any{"text": "größe\xff", "words": []string{"a", "", strings.Repeat("b", 999)}, "none": []float32{}, "nested": []any{[]bool{true}, []any{}}}
	keys := [][]byte{
		key("text", 8, want["text"]), key("words", 9, uint32(8), 3, "a", "", strings.Repeat("b", 999)), key("none", 9, uint32(6), 0),
		key("nested", 9, uint32(9), 2, uint32(7), 1, true, uint32(9), 0),
	}
	for kind, value := range []any{uint8(1), int8(-2), uint16(3), int16(-4), uint32(5), int32(-6), float32(7), true, 10: uint64(8), int64(-9), 0.5} {
		if value != nil {
			want[fmt.Sprint(kind)], keys = value, append(keys, key(fmt.Sprint(kind), uint32(kind), value))
		}
	}
	f := check.Must(gguf.Open(onDisk(t, sampleFile(32, keys...))))
	defer f.Close()
	f.Metadata()["words"].([]string)[0] = "changed"
	f.Metadata()["nested"].([]any)[0].([]bool)[0] = false
	if got := f.Metadata(); !reflect.DeepEqual(got, want) {
		t.Errorf("the metadata is %#v, want %#v", got, want)
	}
}

func TestOpenRefusesOnlyTheTensorThatItCannotHold(t *testing.T) {
	for phrase, description := range map[string][]byte{
		"w is IQ2_XXS, which Tenon lacks": described("w", 16, 32, 256), "w is type 99": described("w", 99, 32, 256),
		"w has rows of 48 elements, want a multiple of 32": described("w", 8, 32, 48, 2),
	} {
		path := onDisk(t, slices.Concat(padded(header(nil, described("a", 0, 0, 3), description), 32), floats, make([]byte, 200)))
		refuses(t, path, phrase)
		f := check.Must(gguf.Open(path))
		check.Values[float32](t, check.Must(f.Tensor("a")), 1, 2, 3)
		check.OK(t, f.Close())
	}
}

// damagedFiles are by a phrase of their error.
func damagedFiles() map[string][]byte {
	const huge = int64(1) << 60
	withKeys := func(keys ...[]byte) []byte { return header(keys) }
	start := []byte("GGUF\x03\x00\x00\x00")
	return map[string][]byte{
		"empty": nil, "Git LFS pointer": []byte("version https://git-lfs.github.com/spec/v1\n"), "a web page": []byte("<!DOCTYPE html>"),
		"before GGUF": []byte("tjgg\x03\x00\x00\x00"), "big-endian": []byte("GGUF\x00\x00\x00\x03"), "version 1": []byte("GGUF\x01\x00\x00\x00"),
		"claims 1152921504606846976 tensors":        encode(start, huge, 0),
		"claims 1152921504606846976 metadata keys":  encode(start, 0, huge),
		"a name claims 1152921504606846976 bytes":   withKeys(encode(huge)),
		"metadata k: its header is damaged: a str":  withKeys(key("k", 8, huge)),
		"array claims 1152921504606846976 values":   withKeys(key("k", 9, uint32(8), huge)),
		"metadata long: the file is cut short":      withKeys(key("long", 8, 90_000_000)),
		"metadata many: the file is cut short":      withKeys(key("many", 9, uint32(8), 9_000_000)),
		"at most 100000000 bytes":                   withKeys(key("k", 9, uint32(12), 90_000_000)),
		"nested more than 8":                        withKeys(key("k", 9, bytes.Repeat(encode(uint32(9), 1), 99))),
		"unknown type 13":                           withKeys(key("k", 13)),
		`key "\x1b" appears twice`:                  withKeys(key("\x1b", 7, true), key("\x1b", 7, true)),
		"general.alignment is 0":                    sampleFile(32, alignedTo(0)),
		"general.alignment is 12":                   sampleFile(12, alignedTo(12)),
		`general.alignment is "wide"`:               sampleFile(32, key("general.alignment", 8, "wide")),
		"name a appears twice":                      header(nil, described("a", 0, 0), described("a", 0, 32)),
		"a and b overlap":                           header(nil, described("a", 0, 0, 9), described("b", 0, 32)),
		"want a multiple of the alignment":          header(nil, described("a", 0, 4)),
		"rank 9":                                    header(nil, described("a", 0, 0, make([]int64, 9)...)),
		"dimension of 1152921504606846976":          header(nil, described("a", 0, 0, huge)),
		"dimension of 4294967296":                   header(nil, described("a", 0, 0, 1<<32, 1<<32)),
		"beyond any file":                           header(nil, described("a", 0, -32)),
		"it needs 4398046511104 bytes, and there a": header(nil, described("a", 0, 0, 1<<40)),
	}
}

func TestRefusesWithLittleMemory(t *testing.T) {
	for phrase, content := range damagedFiles() {
		path := onDisk(t, content)
		stop := check.AllocatesUnder(t, 1<<20)
		refuses(t, path, phrase)
		stop()
	}
	refuses(t, t.TempDir(), "folder")
	check.Fails(t, check.ErrOf(gguf.Open(filepath.Join(t.TempDir(), "absent"))), fs.ErrNotExist)
}

func TestRefusesEveryTruncation(t *testing.T) {
	content, path := sampleFile(32, key("words", 9, uint32(8), 1, "word")), onDisk(t, nil)
	for size := 1; size < len(content); size++ {
		refuses(t, write(t, path, content[:size]), "short")
	}
}

func TestAPipe(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux is known to have /dev/fd")
	}
	piped := func(content []byte) string {
		r, w, err := os.Pipe()
		check.OK(t, err)
		t.Cleanup(func() { r.Close() })
		check.OK(t, errors.Join(check.ErrOf(w.Write(content)), w.Close()))
		return fmt.Sprint("/dev/fd/", r.Fd())
	}
	for _, read := range []func(string) (tensors, error){gguf.Load, openAll} {
		check.Tensors(t, check.Must(read(piped(sampleFile(32)))), sample)
		stop := check.AllocatesUnder(t, 1<<20)
		check.Fails(t, check.ErrOf(read(piped(padded(header(nil, described("a", 0, 0, 1<<28)), 32)))), tensor.ErrArgument, "shorter")
		stop()
	}
}

// splitPart holds one tensor. Only the first part states an alignment.
func splitPart(number, count, total, alignment int, description, data []byte, keys ...[]byte) []byte {
	keys = append(keys, key("split.no", 2, uint16(number-1)), key("split.count", 2, uint16(count)), key("split.tensors.count", 5, int32(total)))
	return padded(append(padded(header(keys, description), alignment), data...), alignment)
}

func TestSplitModels(t *testing.T) {
	t.Chdir(t.TempDir())
	const first, second = "m-00001-of-00002 (1).gguf", "m-00002-of-00002 (1).gguf"
	a, b := described("a", 0, 0, 3), described("b", 2, 0, 32, 2)
	write(t, first, splitPart(1, 2, 2, 256, a, floats, alignedTo(256)))
	refuses(t, first, "its second part is missing", second)
	for _, alignment := range []int{32, 256} {
		write(t, second, splitPart(2, 2, 2, alignment, b, blocks))
		reads(t, first, sample)
	}
	refuses(t, second, "part 2 of a split model", "-00001-of-00002.gguf")
	refuses(t, write(t, "renamed.gguf", check.Must(os.ReadFile(first))), "must end in -00001-of-00002.gguf")
	for phrase, content := range map[string][]byte{
		"is in both": splitPart(2, 2, 2, 32, a, floats), "part 2 of 3": splitPart(2, 3, 2, 32, b, blocks), "shorter": splitPart(2, 2, 2, 32, b, nil),
	} {
		write(t, second, content)
		refuses(t, first, phrase, second)
	}
	write(t, second, splitPart(2, 2, 2, 32, b, blocks))
	refuses(t, write(t, first, splitPart(1, 2, 5, 32, a, floats)), "2 tensors in all, want 5")
	reads(t, write(t, "merged.gguf", splitPart(1, 0, 1, 32, a, floats)), tensors{"a": sample["a"]})
}

func TestTensorsOutliveClose(t *testing.T) {
	path := onDisk(t, sampleFile(32))
	f := check.Must(gguf.Open(path))
	check.Fails(t, check.ErrOf(f.Tensor("c")), tensor.ErrArgument, `no tensor "c"`)
	a, again := check.Must(f.Tensor("a")), check.Must(f.Tensor("a"))
	check.Must(tensor.Data[float32](a))[0] = 9
	check.OK(t, errors.Join(f.Close(), f.Close()))
	a.Release()
	runtime.GC()
	check.Values[float32](t, again, 9, 2, 3)
	check.Fails(t, check.ErrOf(f.Tensor("a")), tensor.ErrReleased, "closed")
	reads(t, path, sample)
	for _, f := range []*gguf.File{nil, new(gguf.File)} {
		check.Fails(t, check.ErrOf(f.Tensor("a")), tensor.ErrArgument, "not from Open")
		check.Equal(t, "the names and keys", len(f.Names())+len(f.Metadata()), 0)
		check.OK(t, f.Close())
	}
}

// FuzzLoad wants Load, Open and the listing to agree, and every error to be one of bad input.
func FuzzLoad(f *testing.F) {
	f.Add(sampleFile(8, alignedTo(8), key("words", 9, uint32(9), 1, uint32(8), 2, "a", "b")))
	f.Add(splitPart(1, 1, 1, 32, described("a", 0, 0, 3), floats))
	for _, content := range damagedFiles() {
		f.Add(content)
	}
	path := onDisk(f, nil)
	f.Fuzz(func(t *testing.T, content []byte) {
		loaded, err := gguf.Load(write(t, path, content))
		mapped, openErr := openAll(path)
		defer tensorfile.Release(mapped)
		listing, listErr := tensorfile.ListGGUF(path)
		if err != nil {
			check.Fails(t, err, tensor.ErrArgument)
			check.Fails(t, openErr, tensor.ErrArgument)
			return
		}
		check.OK(t, errors.Join(openErr, listErr))
		check.Tensors(t, mapped, loaded)
		check.Equal(t, "the tensors listed", len(listing.Entries), len(loaded))
	})
}
