package main

import (
	"errors"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/tenon/tenon/ops"
)

var explainCommand = &command{
	name:      "explain",
	arguments: "op input... [attribute=value...]",
	summary:   "say which kernel a call would use, and why",
	help: `Say, without running it, which kernel a call would use, why each other one loses, and what would be copied.

  tenon explain MatMul 'float16[64,128]' 'float16[128,32]'
  tenon explain -device opencl Slice 'int32[4]@cpu' begin=1, size=2,

` + callHelp + "\nHere an input can also be just a dtype and a shape, which counts as a file.",
	flags:  callFlags,
	action: explain,
}

type explainResult struct {
	Op         string            `json:"op"`
	Device     string            `json:"device"`
	Kernel     string            `json:"kernel"`
	Fallback   bool              `json:"fallback"`
	Outputs    []tensorResult    `json:"outputs"`
	Candidates []candidateResult `json:"candidates"`
	Copies     []string          `json:"copies"`
}

type candidateResult struct {
	Name       string `json:"name"`
	Platform   string `json:"platform"`
	Priority   int    `json:"priority"`
	Eligible   bool   `json:"eligible"`
	BytesMoved int    `json:"bytes_moved"`
	Reason     string `json:"reason"`
}

func explain(out *output, flags *cli.Command, args []string) error {
	c := call{takesShapes: true}
	defer c.close()
	if err := c.parse(flags, args); err != nil {
		return err
	}
	report, err := ops.Explain(c.op.Name, c.inputs, c.attrs, c.options...)
	if report == nil {
		return err
	}
	result := explainResult{
		Op: report.Op, Device: report.Device.Name(), Kernel: report.Kernel, Fallback: report.Fallback,
		Outputs: c.describeOutputs(report.Outputs), Candidates: []candidateResult{}, Copies: list(report.Copies),
	}
	for _, k := range report.Candidates {
		result.Candidates = append(result.Candidates, candidateResult(k))
	}
	out.printf("%v\n", report)
	out.result(result)
	if err != nil {
		gist, _, _ := strings.Cut(err.Error(), ":\n") // the report has listed the kernels already
		return errors.New(gist)
	}
	return nil
}
