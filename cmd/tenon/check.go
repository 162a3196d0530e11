package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/platform/cublaslt"
	"github.com/tenon/tenon/ops/opstest"
	"github.com/tenon/tenon/tensor"
)

var checkCommand = &command{
	name:      "check",
	arguments: "[case-file or folder...]",
	summary:   "test a device with the conformance suite, or with case files",
	help: `Test every kernel that a device can run against the reference kernels, on generated calls. Given case files
(.jsonl or .jsonl.gz), or folders of them, run their calls instead. The exit status is 1 if anything fails.

  tenon check -device best -quick
  tenon check -device opencl -ops Slice,Sum -dtypes float32
  tenon check cases/

OpenCL compiles each program on first use, so a first full check there can take many minutes.`,
	flags: func() []cli.Flag {
		return []cli.Flag{
			deviceFlag(),
			&cli.StringFlag{Name: "ops", Usage: "check only the ops with these `names`, with commas between"},
			&cli.StringFlag{Name: "kernels", Usage: "check only the kernels with these `names`; with case files, one"},
			&cli.StringFlag{Name: "dtypes", Usage: "check only the dtypes with these `names`"},
			&cli.UintFlag{Name: "calls", Usage: "generate this many calls for each op and dtype", DefaultText: "32"},
			&cli.BoolFlag{Name: "quick", Usage: "generate just one small call of each kind"},
			&cli.StringFlag{Name: "only", Usage: "run the one `case` that a fault names"},
		}
	},
	action: runCheck,
}

// A checker has what the flags select, and the results so far.
type checker struct {
	out     *output
	device  *device.Device
	ops     []dispatch.OpInfo
	kernels []string
	types   tensor.TypeSet

	results []checkResult
}

// A checkResult is that of one op in the suite, or of one file.
type checkResult struct {
	Name      string   `json:"name"`
	Cases     int      `json:"cases,omitempty"`
	Fallbacks int      `json:"fallbacks,omitempty"`
	Faults    []string `json:"faults"`
}

func runCheck(out *output, flags *cli.Command, paths []string) error {
	c, err := newChecker(out, flags)
	if err != nil {
		return err
	}
	if c.device.Info().Platform == "cuda" {
		restore, _ := cublaslt.Eager() // or these would decline such small calls; the library may well be absent
		defer gpu.ForceHopper()()
		defer restore()
	}
	noun, calls := "op", int(flags.Uint("calls"))
	if flags.Bool("quick") {
		calls = cmp.Or(calls, opstest.Quick)
	}
	switch {
	case len(paths) > 0 && (calls > 0 || flags.String("only") != ""):
		return usagef("-calls, -quick and -only are for the conformance suite, not for case files")
	case len(paths) > 0:
		noun, err = "file", c.runFiles(paths)
	case flags.String("only") != "":
		noun, err = "case", c.runCase(flags.String("only"))
	default:
		c.runOps(calls)
	}
	if err != nil {
		return err
	}
	if len(c.results) == 0 {
		return fmt.Errorf("the flags leave nothing to check on %v", c.device)
	}
	failed := 0
	for _, r := range c.results {
		failed += min(len(r.Faults), 1)
	}
	out.result(map[string]any{"device": c.device.Name(), "passed": len(c.results) - failed, "failed": failed, "results": c.results})
	if failed > 0 {
		return fmt.Errorf("%d of %s failed on %v", failed, count(len(c.results), noun), c.device)
	}
	out.printf("%s passed on %v\n", count(len(c.results), noun), c.device)
	return nil
}

func newChecker(out *output, flags *cli.Command) (*checker, error) {
	c := &checker{out: out}
	var err error
	if c.ops, err = findAll(flags.String("ops"), findOp); err != nil {
		return nil, err
	}
	dtypes, err := findAll(flags.String("dtypes"), findDType)
	if err != nil {
		return nil, err
	}
	c.types = tensor.SetOf(dtypes...)
	if c.device, err = openDevice(flags.String("device")); err != nil {
		return nil, err
	}
	c.kernels, err = findAll(flags.String("kernels"), func(name string) (string, error) { return findKernel(name, c.device, c.selectedOps()...) })
	return c, err
}

// selectsAny goes by the type variables that opstest narrows.
func (c *checker) selectsAny(types dispatch.Types) bool {
	return (cmp.Or(types["T"], types["to"])|types["Weight"]|types["to"]&tensor.PackedTypes)&cmp.Or(c.types, everyType) != 0
}

func (c *checker) selectedOps() []dispatch.OpInfo {
	if len(c.ops) == 0 {
		return dispatch.Ops()
	}
	return c.ops
}

// runOps checks one op at a time, so that each result shows as it comes.
func (c *checker) runOps(calls int) {
	info := c.device.Info()
	for _, op := range c.selectedOps() {
		config := opstest.Config{Ops: []string{op.Name}, Types: c.types, Cases: calls}
		for _, k := range kernelsOn(info.Platform, info.Features, op) {
			if slices.Contains(c.kernels, k.Name) && c.selectsAny(k.Types) {
				config.Kernels = append(config.Kernels, k.Name)
			}
		}
		if c.selectsAny(op.Types) && (len(c.kernels) == 0 || len(config.Kernels) > 0) {
			c.addFaults(op.Name, opstest.TestDevice(c.device, config))
		}
	}
}

func (c *checker) runCase(name string) error {
	err := opstest.TestDevice(c.device, opstest.Config{Only: name})
	if errors.Is(err, tensor.ErrArgument) {
		return usagef("%v has no case %q; want op/dtype/number@kernel, as a fault prints it", c.device, name)
	}
	c.addFaults(name, err)
	return nil
}

func (c *checker) addFaults(name string, faults error) {
	asFlag := strings.NewReplacer(`opstest.Config{Only: "`, "tenon check -device "+c.device.Name()+" -only ", `"}`, "")
	result := checkResult{Name: name}
	for _, fault := range causes(faults) {
		result.Faults = append(result.Faults, asFlag.Replace(fault.Error()))
	}
	c.add(result)
}

func (c *checker) add(r checkResult) {
	const mostShown = 20
	r.Faults = list(r.Faults)
	c.results = append(c.results, r)
	verdict, detail := "ok", ""
	if r.Cases > 0 {
		detail = ": " + count(r.Cases, "case")
	}
	if r.Fallbacks > 0 {
		detail += fmt.Sprintf(", %d by fallback to the host", r.Fallbacks)
	}
	if len(r.Faults) > 0 {
		verdict = "FAIL"
	}
	c.out.printf("%-5s%s%s\n", verdict, r.Name, detail)
	for _, fault := range r.Faults[:min(len(r.Faults), mostShown)] {
		c.out.printf("     %s\n", fault)
	}
	if len(r.Faults) > mostShown {
		c.out.printf("     and %d more, which -json lists\n", len(r.Faults)-mostShown)
	}
}
