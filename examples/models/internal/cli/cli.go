// Package cli has the flags that both commands take, and what follows from them.
package cli

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"example.com/models/hub"

	"github.com/tenon/tenon/device"
	_ "github.com/tenon/tenon/ops/cuda"   // for -device cuda
	_ "github.com/tenon/tenon/ops/opencl" // for -device opencl
	"github.com/tenon/tenon/tensor"
	"github.com/tenon/tenon/tensor/safetensors"
)

// Settings say where a model runs, and where its files are.
type Settings struct {
	Device *device.Device
	DType  tensor.DType
	Folder string // if it is empty, files are downloaded
}

// Main parses the command line, and calls run with the arguments that are not flags.
func Main(usage string, run func(out io.Writer, s Settings, args []string) error) {
	s := Settings{DType: tensor.F32}
	deviceName := flag.String("device", "", "run on this `device`, such as cpu, cuda:0 or opencl:0 (default: the best)")
	flag.StringVar(&s.Folder, "weights", "", "read the model's files from this `folder`, and download nothing")
	flag.Func("dtype", "compute in this `dtype`: float32 (the default), float16, bfloat16 or float64", func(name string) (err error) {
		if s.DType, err = tensor.ParseDType(name); err != nil || !tensor.FloatTypes.Has(s.DType) {
			return errors.New("want float32, float16, bfloat16 or float64")
		}
		return nil
	})
	flag.Usage = func() {
		fmt.Fprintln(flag.CommandLine.Output(), "usage:", usage)
		fmt.Fprintln(flag.CommandLine.Output(), "Flags may come anywhere. Put -- before arguments that start with a dash.")
		flag.PrintDefaults()
	}
	args := parse(flag.CommandLine, os.Args[1:])
	if len(args) == 0 {
		flag.Usage()
		os.Exit(2)
	}
	var err error
	if *deviceName == "" {
		s.Device = device.Best()
	} else {
		s.Device, err = device.Open(*deviceName)
	}
	if err == nil {
		err = run(os.Stdout, s, args)
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", filepath.Base(os.Args[0]), err)
		os.Exit(1)
	}
}

// parse takes flags from anywhere before a "--", and returns the other arguments.
func parse(flags *flag.FlagSet, args []string) (others []string) {
	for {
		_ = flags.Parse(args) // it exits on an error
		left := flags.Args()
		if taken := len(args) - len(left); len(left) == 0 || taken > 0 && args[taken-1] == "--" {
			return append(others, left...)
		}
		others, args = append(others, left[0]), left[1:]
	}
}

// Path returns where one of a repository's files is.
func (s Settings) Path(repository, name string) (string, error) {
	if s.Folder != "" {
		return filepath.Join(s.Folder, name), nil
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM) // so that they leave no part of a file
	defer stop()
	return hub.Fetch(ctx, repository, name, os.Stderr)
}

// Load reads a repository's weights, and gives them to a model's constructor.
func Load[M any](s Settings, repository string, build func(map[string]*tensor.Tensor, *device.Device, tensor.DType) (*M, error)) (*M, error) {
	path, err := s.Path(repository, "model.safetensors")
	if err != nil {
		return nil, err
	}
	file, err := safetensors.Load(path)
	if errors.Is(err, tensor.ErrArgument) && s.Folder == "" {
		return nil, fmt.Errorf("%w; delete it, and the next run downloads it again", err)
	} else if err != nil {
		return nil, err
	}
	model, err := build(file, s.Device, s.DType)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return model, nil
}
