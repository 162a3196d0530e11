package main

import (
	"archive/zip"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/tensor"
	"github.com/tenon/tenon/tensor/npy"
	"github.com/tenon/tenon/tensor/safetensors"
)

type inspection struct{ Files []fileResult }

func safetensorsStart(header string) string {
	return string(binary.LittleEndian.AppendUint64(nil, uint64(len(header)))) + header
}

func npyStart(header string) string {
	return "\x93NUMPY\x01\x00" + string(binary.LittleEndian.AppendUint16(nil, uint16(len(header)))) + header
}

func TestInspect(t *testing.T) {
	inFolder(t)
	prints(t, "inspect x.npy layer.npz layer.safetensors",
		"x.npy: npy, 1 tensor, 24 B\n  float32  [2 3]  24 B\n",
		"layer.npz: npz, 2 tensors, 32 B\n",
		"  fc.weight  float32  [2 3]  24 B\n  metadata format: pt\n  metadata odd: \"a\\x1b[2J\"\n")

	write(t, "eight", safetensorsStart(`{"w":{"dtype":"F8_E8M0","shape":[2,1],"data_offsets":[0,2]}}`)+"ab")
	write(t, "odd.npz", npyStart("{'descr': '>i2', 'fortran_order': True, 'shape': (1, 2)}\n")+"abcd")
	files := decode[inspection](t, exitOK, "inspect eight odd.npz").Files
	check.Equal(t, "the listing", fmt.Sprint(files[0].Format, files[0].Tensors), "safetensors[{w F8_E8M0 [2 1] 2 Tenon cannot load it}]")
	check.Equal(t, "the listing", fmt.Sprint(files[1].Format, files[1].Tensors), "npy[{ int16 [1 2] 4 Fortran order, big-endian}]")
}

func TestGGUF(t *testing.T) {
	t.Chdir(t.TempDir())
	const (
		one      = "\x01\x00\x00\x00\x00\x00\x00\x00"
		start    = "GGUF\x03\x00\x00\x00" + one + one
		metadata = one + "k\x09\x00\x00\x00\x00\x00\x00\x00\x09\x00\x00\x00\x00\x00\x00\x00" + "\x01\x02\x03\x04\x05\x06\x07\x08\x09"
		weight   = one + "w\x02\x00\x00\x00\x20\x00\x00\x00\x00\x00\x00\x00" + one + "\x08\x00\x00\x00"
	)
	header := start + metadata + weight
	write(t, "model", header+strings.Repeat("\x00", 128-len(header))+"\x00\x38"+strings.Repeat("\x03", 32))
	prints(t, "inspect model", "gguf, 1 tensor, 34 B", "w  q8_0  [1 32]", "metadata k: [1 2 3 4 5 6 7 8 ... (9 in all)]")
	gives(t, "Linear "+strings.Repeat("2,", 32)+" model:w", "float32 [96]")
	gives(t, "Linear float64:1, [[0.1]]", "float64 [0.1]")
	gives(t, "Copy model", "q8_0 [["+strings.Repeat("1.5,", 31)+"1.5]]")
	gives(t, "Cast 0.3,500 to=float8_e4m3fn", "float8_e4m3fn [0.3125,448]")
	prints(t, "explain Linear float16[2,256] q4_k[8,256]", "float16[2 8]")
	refuses(t, exitUsage, "run Copy q8_0:1,2", "comes from a file")
	refuses(t, exitUsage, "run -o y.gguf Copy model", ".safetensors")
}

func TestShardedModelsAndTiedWeights(t *testing.T) {
	inFolder(t)
	write(t, "model", `{"metadata": {"head": "fc.bias"}, "weight_map": {"fc.bias": "layer.safetensors"}}`)
	prints(t, "inspect model", "safetensors, 1 tensor", "fc.bias  float32  [2]  8 B  layer.safetensors")
	gives(t, "Add model model:fc.bias", "float32 [2,-200]")
	refuses(t, exitUsage, "run Neg model:head", `stored as "fc.bias"`)
}

// Opening an archive for each input would allocate hundreds of megabytes.
func TestManyInputsFromOneArchive(t *testing.T) {
	t.Chdir(t.TempDir())
	const parts = 400
	tensors := map[string]*tensor.Tensor{}
	var inputs strings.Builder
	for i := range parts {
		tensors[fmt.Sprint(i)] = tensor.Vector([]int32{int32(i)})
		fmt.Fprintf(&inputs, " x.npz:%d x.safetensors:%[1]d", i)
	}
	check.OK(t, npy.SaveArchive("x.npz", tensors))
	check.OK(t, safetensors.Save("x.safetensors", tensors, nil))
	defer check.AllocatesUnder(t, 32<<20)()
	prints(t, "run Concat axis=0 x.npz:7"+inputs.String(), "int32[801]", "[  7   0   0   1", "398 399 399]")
}

func TestAnArchiveMayHoldStringsBesideTensors(t *testing.T) {
	t.Chdir(t.TempDir())
	var content strings.Builder
	archive := zip.NewWriter(&content)
	for name, code := range map[string]string{"labels.npy": "|S2", "x.npy": "<i2"} {
		header := npyStart("{'descr': '" + code + "', 'fortran_order': False, 'shape': (1,)}\n")
		check.Must(io.WriteString(check.Must(archive.Create(name)), header+"\x07\x00"))
	}
	check.OK(t, archive.Close())
	write(t, "data.npz", content.String())
	prints(t, "inspect data.npz", "labels  ?      ?", "strings are not a tensor dtype", "x       int16  [1]")
	gives(t, "Neg data.npz:x", "int16 [-7]")
	refuses(t, exitFailed, "run Copy data.npz:labels", `"labels"`, "strings are not a tensor dtype")
}

func TestInspectReadsOnlyHeaders(t *testing.T) {
	t.Chdir(t.TempDir())
	const size = 1 << 28
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for name, start := range map[string]string{
		"large.npy":         npyStart(fmt.Sprintf("{'descr': '|u1', 'fortran_order': False, 'shape': (%d,)}\n", size)),
		"large.safetensors": safetensorsStart(fmt.Sprintf(`{"w":{"dtype":"U8","shape":[%d],"data_offsets":[0,%[1]d]}}`, size)),
	} {
		write(t, name, start)
		refuses(t, exitFailed, "inspect "+name, "shorter than the header says")
		check.OK(t, os.Truncate(name, int64(len(start))+size))
		prints(t, "inspect "+name, "256 MiB")
	}
	if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > size/16 {
		t.Errorf("it allocated %d bytes", after.TotalAlloc-before.TotalAlloc)
	}
}

func TestInspectGoesOnPastABadFile(t *testing.T) {
	inFolder(t)
	write(t, "page.safetensors", "<!DOCTYPE html><html></html>")
	write(t, "cut.npz", string(check.Must(os.ReadFile("layer.npz"))[:100]))
	const line = "inspect page.safetensors cut.npz missing . x.npy"
	stdout, stderr := tenon(t, exitFailed, line)
	check.Equal(t, "the files listed", strings.Count(stdout, "tensor,"), 1)
	check.Contains(t, stderr, "web page", "cut short", "missing", "folder")
	files := decode[inspection](t, exitFailed, line).Files
	check.Contains(t, files[0].Error, "web page")
	check.Equal(t, "the last file's error", files[4].Error, "")
	refuses(t, exitUsage, "inspect", "needs a file")
}
