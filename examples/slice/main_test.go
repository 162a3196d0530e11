package main

import (
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/tensor"
	"github.com/tenon/tenon/tensor/npy"
)

func TestSlicesTheSample(t *testing.T) {
	var out strings.Builder
	check.OK(t, run(&out, settings{}))
	check.Contains(t, out.String(), "device: "+device.Best().Name(), "float32[1792 1792]", "4.194303e+06]]", ": kernel ", "GB/s")
}

func TestSlicesAFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "x.npy")
	check.OK(t, npy.Save(path, check.Iota[int32](4, 6)))
	var out strings.Builder
	check.OK(t, run(&out, settings{path: path, device: "cpu", begin: []int{1, 2}, size: []int{2, -1}}))
	check.Contains(t, out.String(), "[[ 8  9 10 11]\n [14 15 16 17]]", "kernel cpu/")
	check.Fails(t, run(io.Discard, settings{path: path, begin: []int{1, 7}}), tensor.ErrArgument, "axis 1")
	check.Fails(t, run(io.Discard, settings{device: "tpu"}), device.ErrUnavailable, "cpu")
}
