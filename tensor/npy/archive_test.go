package npy_test

import (
	"archive/zip"
	"bytes"
	"compress/flate"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/internal/testkit/fake"
	"github.com/tenon/tenon/tensor"
	"github.com/tenon/tenon/tensor/npy"
)

type tensors = map[string]*tensor.Tensor

// A member is written just as it is, so its header can lie.
type member struct {
	zip.FileHeader
	packed []byte
}

func stored(name string, content []byte) member {
	size := uint64(len(content))
	return member{zip.FileHeader{Name: name, CRC32: crc32.ChecksumIEEE(content), CompressedSize64: size, UncompressedSize64: size}, content}
}

func deflated(name string, content []byte) member {
	var packed bytes.Buffer
	w := check.Must(flate.NewWriter(&packed, flate.BestCompression))
	check.Must(0, errors.Join(check.ErrOf(w.Write(content)), w.Close()))
	m := stored(name, content)
	m.Method, m.packed, m.CompressedSize64 = zip.Deflate, packed.Bytes(), uint64(packed.Len())
	return m
}

func (m member) with(change func(*member)) member {
	change(&m)
	return m
}

func archive(members ...member) []byte {
	var content bytes.Buffer
	w := zip.NewWriter(&content)
	for _, m := range members {
		check.Must(check.Must(w.CreateRaw(&m.FileHeader)).Write(m.packed))
	}
	return check.Must(&content, w.Close()).Bytes()
}

func readArchive(content []byte) (tensors, error) {
	return npy.ReadArchive(bytes.NewReader(content), int64(len(content)))
}

var pair = plain("'|u1'", "(2,)", 1, 2)

func TestArchiveRoundTrip(t *testing.T) {
	d, _ := fake.New(t, fake.Full)
	want := tensors{
		"":            tensor.Scalar(true),
		"__MACOSX/a":  tensor.Scalar[int8](1),
		"../a.npy":    check.Iota[int8](0, 3),
		"layer/größe": check.Must(check.Must(check.Iota[float32](2, 3).To(d)).Permute(1, 0)),
		"zeros":       check.Must(tensor.Zeros(tensor.C128, 1<<16)),
	}
	path := filepath.Join(t.TempDir(), "x.npz")
	for _, opts := range [][]npy.Option{nil, {npy.Compressed()}} {
		check.OK(t, npy.SaveArchive(path, want, opts...))
		check.Tensors(t, check.Must(npy.LoadArchive(path)), want)
		var again bytes.Buffer
		check.OK(t, npy.WriteArchive(&again, want, opts...))
		check.Equal(t, "the same bytes", bytes.Equal(again.Bytes(), check.Must(os.ReadFile(path))), true)
		check.Equal(t, "compressed", again.Len() < 1<<16, opts != nil)
	}
	check.OK(t, npy.SaveArchive(path, nil))
	check.Tensors(t, check.Must(npy.LoadArchive(path)), nil)
}

func TestArchivePassesOverOtherMembers(t *testing.T) {
	got := check.Must(readArchive(archive(
		stored("set/", nil), stored("set/a.npy", pair), deflated("b", pair), stored("notes.txt", []byte("hello")), stored("__MACOSX/set/._a.npy", []byte{0, 5}),
	)))
	want := tensor.Vector([]uint8{1, 2})
	check.Tensors(t, got, tensors{"set/a": want, "b": want})
}

func TestLoadArraysLeavesOutWhatNoTensorHolds(t *testing.T) {
	path, want := filepath.Join(t.TempDir(), "x.npz"), tensor.Vector([]uint8{1, 2})
	members := []member{
		stored("a.npy", pair), deflated("labels.npy", plain("'<U1'", "(1,)", 'a', 0, 0, 0)), deflated("b.npy", pair),
		stored("objects.npy", plain("'|O'", "()", 0x80)), stored("records.npy", plain("[('x', '|u1')]", "(1,)", 1)),
	}
	check.OK(t, os.WriteFile(path, archive(members...), 0o600))
	check.Tensors(t, check.Must(npy.LoadArrays(path)), tensors{"a": want, "b": want})
	check.Tensors(t, check.Must(npy.LoadArrays(path, "b", "b")), tensors{"b": want})
	check.Fails(t, check.ErrOf(npy.LoadArchive(path)), tensor.ErrArgument, `"labels"`, "strings", "npy.LoadArrays")
	check.Fails(t, check.ErrOf(npy.LoadArrays(path, "labels")), tensor.ErrArgument, `"labels"`, "strings")
	check.Fails(t, check.ErrOf(npy.LoadArrays(path, "a", "c")), tensor.ErrArgument, `no array "c"`, `"a" "labels" "b"`)

	check.OK(t, os.WriteFile(path, archive(append(members, stored("cut.npy", pair[:len(pair)-1]))...), 0o600))
	check.Fails(t, check.ErrOf(npy.LoadArrays(path)), tensor.ErrArgument, `"cut"`, "shorter")
	check.Tensors(t, check.Must(npy.LoadArrays(path, "a")), tensors{"a": want})
}

// overlapping points the second entry of the directory at the first member.
func overlapping() []byte {
	content := archive(stored("a.npy", pair), stored("b.npy", pair))
	const offsetField = 42
	binary.LittleEndian.PutUint32(content[bytes.LastIndex(content, []byte("PK\x01\x02"))+offsetField:], 0)
	return content
}

func archiveRefusals() map[string][]byte {
	// Enough bytes to make a claim of 64 MiB possible, which then hold no such thing.
	boast := deflated("a.npy", plain("'|u1'", "(67108864,)", make([]byte, 40000)...)).with(func(m *member) {
		m.packed = append(m.packed, make([]byte, 1<<16)...)
		m.CompressedSize64, m.UncompressedSize64 = uint64(len(m.packed)), 1<<26+128
	})
	return map[string][]byte{
		"empty":                   {},
		"npy.Load":                pair,
		"Git LFS":                 []byte("version https://git-lfs.github.com/spec/v1\n"),
		"cut short":               archive(stored("a.npy", pair))[:150],
		"PyTorch":                 archive(stored("model/data.pkl", []byte("\x80\x02"))),
		"no array":                archive(stored("word/document.xml", []byte("<xml>"))),
		"appears twice":           archive(stored("a.npy", pair), stored("a", pair)),
		"overlap":                 overlapping(),
		`"b": it holds pickled`:   archive(stored("a.npy", pair), deflated("b.npy", plain("'|O'", "(1,)"))),
		"checksum":                archive(stored("a.npy", pair).with(func(m *member) { m.CRC32++ })),
		"encrypted":               archive(stored("a.npy", pair).with(func(m *member) { m.Flags = 1 })),
		"method is 12":            archive(stored("a.npy", pair).with(func(m *member) { m.Method = 12 })),
		"bytes at offset":         archive(stored("a.npy", pair).with(func(m *member) { m.CompressedSize64, m.UncompressedSize64 = 1<<60, 1<<60 })),
		"unpack to 5":             archive(stored("a.npy", pair).with(func(m *member) { m.UncompressedSize64 = 5 })),
		"unpack to 1099511627776": archive(deflated("a.npy", pair).with(func(m *member) { m.UncompressedSize64 = 1 << 40 })),
		"needs 1048576 bytes":     archive(deflated("a.npy", plain("'|u1'", "(1048576,)", make([]byte, 1<<20)...)).with(func(m *member) { m.UncompressedSize64 = 100 })),
		"corrupt input":           archive(deflated("a.npy", pair).with(func(m *member) { m.packed[0] = 0xff })),
		"longer than the header":  archive(deflated("a.npy", plain("'|u1'", "(2,)", make([]byte, 1<<20)...))),
		"needs 67108864 bytes":    archive(boast),
		"needs 1000000000 bytes":  archive(stored("a.npy", plain("'|u1'", "(1000000000,)"))),
	}
}

func TestRefusesArchivesWithLittleMemory(t *testing.T) {
	path := filepath.Join(t.TempDir(), "bad.npz")
	for cause, content := range archiveRefusals() {
		check.OK(t, os.WriteFile(path, content, 0o600))
		stop := check.AllocatesUnder(t, 768<<10)
		check.Fails(t, check.ErrOf(npy.LoadArchive(path)), tensor.ErrArgument, path, cause)
		check.Fails(t, check.ErrOf(readArchive(content)), tensor.ErrArgument, cause)
		stop()
	}
	check.Fails(t, check.ErrOf(npy.ReadArchive(nil, 0)), tensor.ErrArgument, "nil")
}

func TestMemoryLimitBoundsAnHonestBomb(t *testing.T) {
	const size = 16 << 20
	bomb := archive(deflated("a.npy", plain("'|u1'", "(16777216,)", make([]byte, size)...)))
	check.OK(t, device.Host().SetMemoryLimit(size/2))
	check.Fails(t, check.ErrOf(readArchive(bomb)), device.ErrOutOfMemory)
	check.OK(t, device.Host().SetMemoryLimit(0))
	check.Shape(t, check.Must(readArchive(bomb))["a"], size)
}

func TestWriteArchiveRefusesBeforeWriting(t *testing.T) {
	for cause, bad := range map[string]tensors{
		`"z": the tensor is nil`: {"z": nil},
		"bfloat16":               {"z": tensor.ScalarOf(tensor.BF16, 1)},
		"NUL":                    {"z\x00": tensor.Scalar(true)},
	} {
		bad["a"] = check.Iota[float32](1 << 14)
		var out bytes.Buffer
		check.Fails(t, npy.WriteArchive(&out, bad), tensor.ErrArgument, cause)
		check.Equal(t, "the bytes written", out.Len(), 0)
	}
}

// The time for each name should not grow with their number.
func BenchmarkLoadArraysByName(b *testing.B) {
	for _, count := range []int{4000, 40_000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			tensors, path := map[string]*tensor.Tensor{}, filepath.Join(b.TempDir(), "many.npz")
			for i := range count {
				tensors[fmt.Sprint("layer.", i)] = tensor.Scalar[int8](1)
			}
			check.OK(b, npy.SaveArchive(path, tensors))
			for names := slices.Collect(maps.Keys(tensors)); b.Loop(); {
				check.Equal(b, "the number loaded", len(check.Must(npy.LoadArrays(path, names...))), count)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*count), "ns/name")
		})
	}
}

func FuzzReadArchive(f *testing.F) {
	f.Add(archive(stored("a.npy", pair), deflated("b", pair)))
	for _, content := range archiveRefusals() {
		f.Add(content[:min(len(content), 2048)])
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		got, err := readArchive(content)
		if err != nil {
			check.Fails(t, err, tensor.ErrArgument)
			return
		}
		var again bytes.Buffer
		if err := npy.WriteArchive(&again, got); err != nil {
			check.Fails(t, err, tensor.ErrArgument, "not UTF-8")
			return
		}
		check.Tensors(t, check.Must(readArchive(again.Bytes())), got)
	})
}
