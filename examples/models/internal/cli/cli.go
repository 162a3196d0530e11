// Package cli has the flags that all commands take, and what follows from them.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/urfave/cli/v3"

	"example.com/models/hub"

	"github.com/tenon/tenon/device"
	_ "github.com/tenon/tenon/ops/cuda"   // for -device cuda
	_ "github.com/tenon/tenon/ops/opencl" // for -device opencl
	_ "github.com/tenon/tenon/ops/sycl"   // for -device sycl
	"github.com/tenon/tenon/tensor"
	"github.com/tenon/tenon/tensor/safetensors"
)

// Settings say where a model runs, and where its files are.
type Settings struct {
	Device  *device.Device
	DType   tensor.DType
	Folder  string // if it is empty, files are downloaded
	Weights string // the name of the weights in Folder, if it is not the usual one
}

// Extras are what a command adds to the usual flags.
type Extras struct {
	Flags       []cli.Flag
	NoArguments *bool                             // a flag with which it needs no argument
	DType       func(*device.Device) tensor.DType // the default, if that is not always float32
}

// Main parses the command line, and calls run with the arguments that are not flags.
func Main(usage string, run func(out io.Writer, s Settings, args []string) error) {
	MainWith(usage, Extras{}, run)
}

// MainWith is Main for a command with flags of its own.
func MainWith(usage string, extras Extras, run func(out io.Writer, s Settings, args []string) error) {
	if err := command(usage, extras, run).Run(context.Background(), os.Args); err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", filepath.Base(os.Args[0]), err)
		os.Exit(1)
	}
}

func command(usage string, extras Extras, run func(out io.Writer, s Settings, args []string) error) *cli.Command {
	misused := func(_ context.Context, _ *cli.Command, err error, _ bool) error {
		return cli.Exit(fmt.Sprintf("%v\nusage: %s; -help lists the flags", err, usage), 2)
	}
	dtype := &cli.StringFlag{Name: "dtype", Usage: "compute in this `dtype`: float32, float16, bfloat16 or float64", Value: "float32"}
	if extras.DType != nil {
		dtype.DefaultText = "the device's fastest"
	}
	return &cli.Command{
		Usage: "an example of Tenon", UsageText: usage, HideHelpCommand: true, OnUsageError: misused,
		Description:     "Flags may come anywhere. Put -- before arguments that start with a dash.",
		CommandNotFound: func(_ context.Context, c *cli.Command, _ string) { _ = cli.ShowRootCommandHelp(c) }, // -help beside arguments
		Flags: append([]cli.Flag{
			&cli.StringFlag{Name: "device", Usage: "run on this `device`, such as cpu, cuda:0 or opencl:0", DefaultText: "the best"},
			&cli.StringFlag{Name: "weights", Usage: "read the model's files from this `folder`, or from beside this file of weights or sharded index, and download nothing"},
			dtype,
		}, extras.Flags...),
		Action: func(ctx context.Context, c *cli.Command) (err error) {
			s := Settings{Folder: c.String("weights")}
			if info, err := os.Stat(s.Folder); err == nil && !info.IsDir() {
				s.Folder, s.Weights = filepath.Dir(s.Folder), filepath.Base(s.Folder)
			} else if err != nil && s.Folder != "" {
				return err
			}
			if s.DType, err = tensor.ParseDType(c.String("dtype")); err != nil || !tensor.FloatTypes.Has(s.DType) {
				return misused(ctx, c, errors.New("-dtype wants float32, float16, bfloat16 or float64"), false)
			}
			if !c.Args().Present() && (extras.NoArguments == nil || !*extras.NoArguments) {
				return misused(ctx, c, errors.New("it needs an argument"), false)
			}
			if name := c.String("device"); name == "" {
				s.Device = device.Best()
			} else if s.Device, err = device.Open(name); err != nil {
				return err
			}
			if extras.DType != nil && !dtype.IsSet() {
				s.DType = extras.DType(s.Device)
			}
			return run(os.Stdout, s, c.Args().Slice())
		},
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

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// WeightsPath returns where a repository's weights are, or the index of their shards.
func (s Settings) WeightsPath(repository string) (string, error) {
	path, err := s.Path(repository, cmp.Or(s.Weights, "model.safetensors"))
	if index := path + ".index.json"; err == nil && !exists(path) && exists(index) {
		return index, nil
	}
	return path, err
}

// Advise adds to the error of a damaged download how to mend it.
func (s Settings) Advise(err error) error {
	if errors.Is(err, tensor.ErrArgument) && s.Folder == "" {
		return fmt.Errorf("%w; delete it, and the next run downloads it again", err)
	}
	return err
}

// Load reads a repository's weights, and gives them to a model's constructor.
func Load[M any](s Settings, repository string, build func(map[string]*tensor.Tensor, *device.Device, tensor.DType) (*M, error)) (*M, error) {
	path, err := s.WeightsPath(repository)
	if err != nil {
		return nil, err
	}
	file, err := safetensors.Load(path)
	if err != nil {
		return nil, s.Advise(err)
	}
	model, err := build(file, s.Device, s.DType)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return model, nil
}
