// Slice cuts a window out of a tensor on the best device, and prints it with the kernel that was chosen and its speed.
//
//	go run ./examples/slice
//	go run ./examples/slice -begin 1,2 -size 2,-1 array.npy
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/ops"
	_ "github.com/tenon/tenon/ops/cuda"
	_ "github.com/tenon/tenon/ops/opencl"
	_ "github.com/tenon/tenon/ops/sycl"
	"github.com/tenon/tenon/tensor"
	"github.com/tenon/tenon/tensor/npy"
)

type settings struct {
	path, device string
	begin, size  []int
}

func main() {
	var s settings
	flag.StringVar(&s.device, "device", "", "run on this `device`, such as cpu or cuda:0 (default: the best)")
	flag.Func("begin", "where the window starts on each axis, such as `1,2` (default: 0, or with no -size an eighth of the way in)", intList(&s.begin))
	flag.Func("size", "its size on each axis, with -1 for the rest, such as `2,-1` (default: the rest)", intList(&s.size))
	flag.Usage = func() {
		fmt.Fprintln(flag.CommandLine.Output(), "usage: slice [flags] [file.npy]\nWith no file it slices a built-in sample.")
		flag.PrintDefaults()
	}
	flag.Parse()
	if flag.NArg() > 1 {
		fmt.Fprintln(os.Stderr, "slice: want at most one file, after the flags")
		os.Exit(2)
	}
	s.path = flag.Arg(0)
	if err := run(os.Stdout, s); err != nil {
		fmt.Fprintln(os.Stderr, "slice:", err)
		os.Exit(1)
	}
}

func intList(list *[]int) func(string) error {
	return func(text string) error {
		*list = nil
		for field := range strings.SplitSeq(text, ",") {
			n, err := strconv.Atoi(strings.TrimSpace(field))
			if err != nil {
				return errors.New("want integers with commas between")
			}
			*list = append(*list, n)
		}
		return nil
	}
}

func run(out io.Writer, s settings) error {
	d, err := chooseDevice(out, s.device)
	if err != nil {
		return err
	}
	var scope tensor.Scope
	defer scope.Close()
	x := scope.Track(scope.Track(load(s.path)).To(d))
	begin, size := window(x.Shape(), s)
	y := scope.Track(ops.Slice(x, begin, size))
	if err := scope.Err(); err != nil {
		return err
	}
	report, err := ops.Explain("Slice", []*tensor.Tensor{x, indices(begin), indices(size)}, nil)
	if err != nil {
		return err
	}
	perCall, err := measure(d.Stream(), func() error {
		_, err := ops.Slice(x, begin, size, ops.Into(y))
		return err
	})
	if err != nil {
		return err
	}
	moved := 2 * y.Len() * y.DType().Size()
	fmt.Fprintf(out, "input: %v%v, begin %v, size %v\n\n%+v\n\n%v\n\n", x.DType(), x.Shape(), begin, size, y, report)
	fmt.Fprintf(out, "speed: %v a call, %.4g GB/s read and written\n", perCall, float64(moved)/perCall.Seconds()/1e9)
	return nil
}

func chooseDevice(out io.Writer, name string) (d *device.Device, err error) {
	if name == "" {
		d = device.Best()
	} else if d, err = device.Open(name); err != nil {
		return nil, err
	}
	fmt.Fprintf(out, "device: %v (%s)\n", d, d.Info().Model)
	if name == "" && d == device.Host() {
		if _, why := device.List(); why != nil {
			fmt.Fprintln(out, "  "+strings.ReplaceAll(why.Error(), "\n", "\n  "))
		}
	}
	return d, nil
}

func load(path string) (*tensor.Tensor, error) {
	if path != "" {
		return npy.Load(path)
	}
	const side = 2048
	sample := make([]float32, side*side)
	for i := range sample {
		sample[i] = float32(i)
	}
	return tensor.FromSlice(sample, side, side)
}

func window(shape []int, s settings) (begin, size []int) {
	begin, size = s.begin, s.size
	for _, dim := range shape {
		switch {
		case s.begin == nil && s.size == nil:
			begin = append(begin, dim/8)
		case s.begin == nil:
			begin = append(begin, 0)
		}
		if s.size == nil {
			size = append(size, -1)
		}
	}
	return begin, size
}

func indices(list []int) *tensor.Tensor {
	values := make([]int64, len(list))
	for i, n := range list {
		values[i] = int64(n)
	}
	return tensor.Vector(values)
}

// measure doubles the number of calls until they take long enough to time. A device's work ends only at Sync.
func measure(s *device.Stream, call func() error) (time.Duration, error) {
	for calls := 1; ; calls *= 2 {
		start := time.Now()
		for range calls {
			if err := call(); err != nil {
				return 0, err
			}
		}
		if err := s.Sync(); err != nil {
			return 0, err
		}
		if elapsed := time.Since(start); elapsed > 100*time.Millisecond {
			return elapsed / time.Duration(calls), nil
		}
	}
}
