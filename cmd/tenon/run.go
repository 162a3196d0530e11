package main

import (
	"github.com/urfave/cli/v3"

	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

var runCommand = &command{
	name:      "run",
	arguments: "op input... [attribute=value...]",
	summary:   "run an op on tensor files, and print or save the result",
	help: `Run an op, and print its outputs or save them. Large ones are printed in part, unless -json is given.

  tenon run Slice x.npy begin=1,2 size=2,-1
  tenon run -device best -o y.npy Linear x.npy model.safetensors:fc.weight activation=relu
  tenon run -o top.npz TopK x.npy axis=-1 k=5

` + callHelp,
	flags: func() []cli.Flag {
		return append(callFlags(),
			&cli.StringSliceFlag{Name: "o", Usage: "save to this `file`: a .npy for each output in turn, or one .npz or .safetensors for all"})
	},
	action: runOp,
}

type tensorResult struct {
	Name   string `json:"name"`
	DType  string `json:"dtype"`
	Shape  []int  `json:"shape"`
	File   string `json:"file,omitempty"`
	Values any    `json:"values,omitzero"`
}

func (c *call) describeOutputs(outputs []*tensor.Tensor) []tensorResult {
	results := make([]tensorResult, len(outputs))
	for i, t := range outputs {
		results[i] = tensorResult{Name: c.outputName(i), DType: t.DType().String(), Shape: list(t.Shape())}
	}
	return results
}

func runOp(out *output, flags *cli.Command, args []string) error {
	paths := flags.StringSlice("o")
	if err := checkOutputPaths(paths); err != nil {
		return err
	}
	var c call
	defer c.close()
	if err := c.parse(flags, args); err != nil {
		return err
	}
	outputs, err := ops.Call(c.op.Name, c.inputs, c.attrs, c.options...)
	if c.scope.TrackAll(outputs, err); err != nil {
		return err
	}
	if err := c.device.Stream().Sync(); err != nil {
		return err
	}
	results := c.describeOutputs(outputs)
	if len(paths) > 0 {
		if err := save(paths, outputs, results); err != nil {
			return err
		}
	}
	for i, t := range outputs {
		switch r := &results[i]; {
		case r.File != "":
			out.printf("%s: %s%v, saved in %s\n", r.Name, r.DType, r.Shape, r.File)
		case out.json:
			var err error
			if r.Values, err = jsonValues(t); err != nil {
				return err
			}
		default:
			out.printf("%s: %+v\n", r.Name, t)
		}
	}
	out.result(map[string]any{"op": c.op.Name, "device": c.device.Name(), "outputs": results})
	return nil
}
