package ops_test

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/testkit/cases"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/ops/plan"
	"github.com/tenon/tenon/tensor"
)

// TestSharedCases runs calls whose results come from TensorFlow, NumPy, PyTorch and ONNX.
// The files are not part of the project: they are in ../shared beside it, or where TENON_SHARED says.
func TestSharedCases(t *testing.T) {
	folder := cmp.Or(os.Getenv("TENON_SHARED"), filepath.Join("..", "..", "shared"))
	files := check.Must(filepath.Glob(filepath.Join(folder, "cases", "*.jsonl.gz")))
	if len(files) == 0 {
		t.Skipf("there are no case files in %s", folder)
	}
	for _, name := range []string{"corrected", "packed", "decoder", "general"} {
		files = append(files, filepath.Join(folder, "next", "cases", name+".jsonl.gz"))
	}
	for _, file := range files {
		name := strings.TrimSuffix(filepath.Base(file), ".jsonl.gz")
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			all := check.Must(cases.Load(file))
			eachTarget(t, func(t *testing.T, g target) {
				t.Run("eager", func(t *testing.T) { runCases(t, g, all, false) })
				t.Run("plan", func(t *testing.T) { runCases(t, g, all, true) })
			})
		})
	}
}

var onlyOps = flag.String("ops", "", "run only the shared cases of these ops, with commas between")

// callByPlan makes the inputs a plan's arguments, except for the indices that an output's shape depends on.
func callByPlan(c *cases.Case, inputs, dsts []*tensor.Tensor, options []ops.Option) ([]*tensor.Tensor, error) {
	var args []*tensor.Tensor
	record := func(isArgument func(i int) bool) (*plan.Plan, error) {
		args = nil
		for i, x := range inputs {
			if x != nil && isArgument(i) {
				args = append(args, x)
			}
		}
		return plan.New(func(standIns []*tensor.Tensor) ([]*tensor.Tensor, error) {
			operands := slices.Clone(inputs)
			for i, x := range inputs {
				if x != nil && isArgument(i) {
					operands[i], standIns = standIns[0], standIns[1:]
				}
			}
			return ops.Call(c.Op, operands, c.Attrs, options...)
		}, args...)
	}
	p, err := record(func(int) bool { return true })
	if err != nil && strings.Contains(err.Error(), "needs its values") {
		p, err = record(func(i int) bool { return i == 0 || !tensor.IndexTypes.Has(inputs[i].DType()) })
	}
	if err != nil {
		return nil, err
	}
	var into ops.Option
	if dsts != nil {
		into = ops.Into(dsts...)
	}
	results, err := p.Run(args, into)
	return results, errors.Join(err, p.Close())
}

// hasKernelsApart reports whether a case converts a packed dtype, or is a product of mixed dtypes or int8.
// A tier may have several kernels for those, under any names, or none.
func hasKernelsApart(c *cases.Case) bool {
	switch c.Op {
	case "Cast":
		from, _ := tensor.ParseDType(c.Inputs[0].DType)
		to, _ := tensor.ParseDType(fmt.Sprint(c.Attrs["to"]))
		return tensor.SetOf(from, to)&tensor.PackedTypes != 0
	case "Linear":
		return c.Inputs[0].DType != c.Inputs[1].DType
	}
	return c.Op == "MatMul" && c.Inputs[0].DType == "int8"
}

// runnersOfTier returns a runner for each kernel that takes a case, and whose priority is in the hundred of g's tier.
func (g target) runnersOfTier(c *cases.Case) (runners []*cases.Runner) {
	inputs := make([]*tensor.Tensor, len(c.Inputs))
	for i, array := range c.Inputs {
		inputs[i] = check.Must(array.Tensor())
	}
	report, err := ops.Explain(c.Op, inputs, c.Attrs)
	if err != nil { // the host target tests the refusal
		return nil
	}
	for _, k := range report.Candidates {
		if k.Eligible && k.Priority >= 100 && isa.Tier(k.Priority/100-1).String() == g.name {
			runners = append(runners, cases.NewRunner(g.device, ops.Kernel(k.Name)))
		}
	}
	return runners
}

func runCases(t *testing.T, g target, all []cases.Case, byPlan bool) {
	failures, ran, runner := 0, 0, cases.NewRunner(g.device, g.force)
	for i := range all {
		c := &all[i]
		if byPlan && c.Op == "NonZero" { // its output's shape depends on its input's values
			continue
		}
		if *onlyOps != "" && !slices.Contains(strings.Split(*onlyOps, ","), c.Op) {
			continue
		}
		ran++
		runner := runner
		if c.Op == "MatMul" || c.Op == "Linear" {
			runner = cases.NewRunner(g.device, g.products(check.Must(tensor.ParseDType(c.Inputs[0].DType))))
		}
		runners := []*cases.Runner{runner}
		if g.isTier() && hasKernelsApart(c) {
			runners = g.runnersOfTier(c)
		}
		var fellBack bool
		var err error
		for _, runner := range runners {
			if byPlan {
				runner.Call = callByPlan
			}
			if fellBack, err = runner.Run(c, i); err != nil {
				break
			}
		}
		if fellBack && g.isGPU() && !strings.HasPrefix(c.Inputs[0].DType, "complex") {
			err = errors.Join(err, fmt.Errorf("%s fell back to the host", c.Name))
		}
		if err != nil {
			t.Error(err)
			if failures++; failures == 20 {
				t.Fatal("too many failures")
			}
		}
	}
	t.Logf("%d cases on %v", ran, g.device)
}
