package npy_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"io/fs"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/internal/testkit/fake"
	"github.com/tenon/tenon/tensor"
	"github.com/tenon/tenon/tensor/npy"
)

func file(version byte, header string, data ...byte) []byte {
	length := binary.LittleEndian.AppendUint32(nil, uint32(len(header)))[:min(2*version, 4)]
	return bytes.Join([][]byte{[]byte("\x93NUMPY"), {version, 0}, length, []byte(header), data}, nil)
}

func plain(descr, shape string, data ...byte) []byte {
	return file(1, "{'descr': "+descr+", 'fortran_order': False, 'shape': "+shape+", }\n", data...)
}

func read(content []byte) (*tensor.Tensor, error) { return npy.Read(bytes.NewReader(content)) }

func TestWriteGivesNumPysBytes(t *testing.T) {
	var got bytes.Buffer
	check.OK(t, npy.Write(&got, tensor.Vector([]int16{1, -2})))
	header := "{'descr': '<i2', 'fortran_order': False, 'shape': (2,), }" + strings.Repeat(" ", 60) + "\n"
	check.Equal(t, "the file", got.String(), string(file(1, header, 1, 0, 0xfe, 0xff)))
}

func TestRoundTrip(t *testing.T) {
	path := filepath.Join(t.TempDir(), "x.npy")
	for _, dt := range (tensor.AllTypes &^ tensor.SetOf(tensor.BF16)).List() {
		for _, shape := range [][]int{{}, {5}, {0, 3}, {2, 3, 4}, {1, 2, 1, 2, 1, 2, 1, 2}} {
			data := check.Must(check.Must(tensor.Zeros(dt, shape...)).Bytes())
			for i := range data {
				data[i] = byte(i * i / 3 % 2)
			}
			check.OK(t, npy.Save(path, check.Must(tensor.FromBytes(dt, data, shape...))))
			got := check.Must(npy.Load(path))
			check.Shape(t, got, shape...)
			if got.DType() != dt || !bytes.Equal(check.Must(got.Bytes()), data) {
				t.Errorf("%v%v came back as %+v", dt, shape, got)
			}
		}
	}
}

func TestWritesViewsOnDevicesOneAfterAnother(t *testing.T) {
	d, _ := fake.New(t, fake.Full)
	x := check.Must(check.Iota[int32](2, 3).To(d))
	var stream bytes.Buffer
	check.OK(t, npy.Write(&stream, check.Must(x.Permute(1, 0))))
	check.OK(t, npy.Write(&stream, x))
	check.Values[int32](t, check.Must(npy.Read(&stream)), 0, 3, 1, 4, 2, 5)
	check.Values[int32](t, check.Must(npy.Read(&stream)), 0, 1, 2, 3, 4, 5)
	check.Fails(t, check.ErrOf(npy.Read(&stream)), io.EOF)
}

func TestReadsEveryLayout(t *testing.T) {
	fortran := check.Must(read(file(2, `{"shape":(2L,3L),"fortran_order":True,u'descr':"|u1"}`, 1, 2, 3, 4, 5, 6)))
	check.Shape(t, fortran, 2, 3)
	check.Values[uint8](t, fortran, 1, 3, 5, 2, 4, 6)
	check.Equal(t, "Dense", fortran.Dense(), true)
	check.Values[int16](t, check.Must(read(plain("'>i2'", "(2,)", 1, 2, 3, 4))), 0x102, 0x304)
	check.Values[complex64](t, check.Must(read(plain("'>c8'", "()", 0x3f, 0x80, 0, 0, 0x40, 0, 0, 0))), 1+2i)
	check.Equal(t, "bools", string(check.Must(check.Must(read(plain("'|b1'", "(3,)", 0, 2, 255))).Bytes())), "\x00\x01\x01")
}

func TestReadsEverySpellingOfADType(t *testing.T) {
	for descr, want := range map[string]tensor.DType{
		"'<f'": tensor.F32, "'?'": tensor.Bool, "'float32'": tensor.F32, "'b'": tensor.I8, "'b1'": tensor.Bool, "'=D'": tensor.C128,
		"'float'": tensor.F64, "'ushort'": tensor.U16, "'i02'": tensor.I16, "'()<e'": tensor.F16, "('<Q', ())": tensor.U64,
	} {
		check.Equal(t, descr, check.Must(read(plain(descr, "(0,)"))).DType(), want)
	}
	check.Values[int16](t, check.Must(read(plain("'>h'", "(1,)", 1, 2))), 0x102)
	for _, descr := range []string{"''", "'<'", "'g'", "'c'", "'f4,f4'", "('<f4', (2,))"} {
		check.Fails(t, check.ErrOf(read(plain(descr, "(0,)"))), tensor.ErrArgument, "not a tensor dtype")
	}
}

var refusals = map[string][]byte{
	"empty":              {},
	"not a .npy file":    []byte("1,2,3\n"),
	"line endings":       bytes.ReplaceAll(plain("'|u1'", "(2,)", 1, 2), []byte("\n"), []byte("\r\n")),
	"web page":           []byte("<!DOCTYPE html>"),
	"safetensors.Load":   []byte("\x38\x00\x00\x00\x00\x00\x00\x00{\"x\":"),
	"bfloat16":           plain("'<V2'", "(1,)"),
	"zip archive":        []byte("PK\x03\x04...."),
	"inside its header":  plain("'<f4'", "(1,)")[:30],
	"version is 4.0":     file(4, "{}"),
	"header claims":      []byte("\x93NUMPY\x02\x00\xff\xff\xff\xff"),
	"pickled":            plain("'|O'", "(1,)"),
	"strings":            plain("'<U3'", "(1,)"),
	"structured":         plain("[('a', '<i4')]", "(1,)"),
	`"<f16" is not`:      plain("'<f16'", "(1,)"),
	"want a dimension":   plain("'<f4'", "(-1,)"),
	"rank 9":             plain("'<f4'", "(1,1,1,1,1,1,1,1,1)", 0, 0, 0, 0),
	"overflows":          plain("'<f4'", "(2000000000, 2000000000, 2000000000)"),
	"lacks one of":       file(1, "{'descr': '<f4'}"),
	"and there are 7":    plain("'<f4'", "(2,)", 1, 2, 3, 4, 5, 6, 7),
	"needs 2000000000 b": plain("'|u1'", "(2000000000,)", 1),
}

func TestRefusesWithLittleMemory(t *testing.T) {
	path := filepath.Join(t.TempDir(), "bad.npy")
	defer check.AllocatesUnder(t, 1<<20)()
	for cause, content := range refusals {
		check.OK(t, os.WriteFile(path, content, 0o600))
		check.Fails(t, check.ErrOf(npy.Load(path)), tensor.ErrArgument, path, cause)
		check.Fails(t, check.ErrOf(read(content)), tensor.ErrArgument, cause)
	}
	check.Fails(t, check.ErrOf(npy.Load(t.TempDir())), tensor.ErrArgument, "folder")
	check.Fails(t, check.ErrOf(npy.Load(path+"x")), fs.ErrNotExist)
}

func TestStreamsOfLargeArrays(t *testing.T) {
	want := check.Iota[int32](1 << 16)
	var stream bytes.Buffer
	check.OK(t, npy.Write(&stream, want))
	check.Values(t, check.Must(npy.Read(&stream)), check.Must(tensor.Values[int32](want))...)

	defer check.AllocatesUnder(t, 1<<20)()
	endless := io.MultiReader(bytes.NewReader(plain("'|u1'", fmt.Sprintf("(%d,)", math.MaxInt))), rand.NewChaCha8([32]byte{}))
	check.Fails(t, check.ErrOf(npy.Read(endless)), device.ErrOutOfMemory)
}

func TestFailedSaveLeavesTheOldFile(t *testing.T) {
	folder := t.TempDir()
	path := filepath.Join(folder, "x.npy")
	check.OK(t, npy.Save(path, tensor.Vector([]float32{1, 2})))
	d, drv := fake.New(t, fake.Full)
	onDevice := check.Must(tensor.ZerosOn(d, tensor.F32, 4))
	drv.FailAfter(0)
	check.Fails(t, npy.Save(path, onDevice), fake.ErrInjected)
	check.Fails(t, npy.Save(path, tensor.ScalarOf(tensor.BF16, 1)), tensor.ErrArgument, "bfloat16", "ops.Cast")
	check.Fails(t, npy.Save(path, nil), tensor.ErrArgument, "nil")
	check.Values[float32](t, check.Must(npy.Load(path)), 1, 2)
	check.Equal(t, "the number of files", len(check.Must(os.ReadDir(folder))), 1)
}

func FuzzRead(f *testing.F) {
	f.Add(plain("'>i2'", "(2,)", 1, 2, 3, 4))
	f.Add(file(3, "{'descr': '|u1', 'fortran_order': True, 'shape': (2, 2)}", 1, 2, 3, 4))
	for _, content := range refusals {
		f.Add(content)
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		x, err := read(content)
		if err != nil {
			check.Fails(t, err, tensor.ErrArgument)
			return
		}
		var again bytes.Buffer
		check.OK(t, npy.Write(&again, x))
		check.Equal(t, "the data", string(check.Must(check.Must(npy.Read(&again)).Bytes())), string(check.Must(x.Bytes())))
	})
}
