package ops_test

import (
	"bytes"
	"cmp"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/cases"
	"github.com/tenon/tenon/internal/check"
	"github.com/tenon/tenon/ops"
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
	for _, file := range files {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".jsonl.gz"), func(t *testing.T) {
			t.Parallel()
			all := check.Must(cases.Load(file))
			eachTarget(t, func(t *testing.T, g target) { runCases(t, g, all) })
		})
	}
}

var onlyOps = flag.String("ops", "", "run only the shared cases of these ops, with commas between")

// A variant is one way to hand a case its operands.
type variant struct {
	name                  string
	views, into, hostInts bool
}

var variants = []variant{
	{name: "dense"},
	{name: "views", views: true},
	{name: "into a view", into: true, hostInts: true},
}

func runCases(t *testing.T, g target, all []cases.Case) {
	failures, ran, registry := 0, 0, dispatch.NewRegistry()
	for i := range all {
		if *onlyOps != "" && !slices.Contains(strings.Split(*onlyOps, ","), all[i].Op) {
			continue
		}
		ran++
		for _, v := range variants {
			if err := runCase(g, registry, &all[i], v, i); err != nil {
				t.Errorf("%s, %s: %v", all[i].Name, v.name, err)
				if failures++; failures == 20 {
					t.Fatal("too many failures")
				}
			}
		}
	}
	t.Logf("%d cases in %d variants on %v", ran, len(variants), g.device)
}

func runCase(g target, registry *dispatch.Registry, c *cases.Case, v variant, seed int) error {
	var s tensor.Scope
	defer s.Close()
	inputs := make([]*tensor.Tensor, len(c.Inputs))
	for i, array := range c.Inputs {
		x := s.Track(array.Tensor())
		switch {
		case x == nil, v.hostInts && i > 0 && tensor.IndexTypes.Has(x.DType()):
			inputs[i] = x
		case v.views:
			view, _ := scatter(&s, g, x, seed+i)
			inputs[i] = view
		default:
			inputs[i] = s.Track(x.To(g.device))
		}
	}
	var dsts, wholes []*tensor.Tensor
	opts := []ops.Option{g.force, ops.On(g.device.Stream())}
	if g.isGPU() {
		opts = append(opts, dispatch.Using(registry)) // to count fallbacks apart from other tests
	}
	if v.into && c.Error == "" {
		for i, array := range c.Outputs {
			view, whole := scatter(&s, g, filler(s.Track(array.Tensor())), seed+i)
			dsts, wholes = append(dsts, view), append(wholes, whole)
		}
		opts = append(opts, ops.Into(dsts...))
	}
	if s.Err() != nil {
		return s.Err()
	}

	fallbacks := registry.Counts().Fallbacks
	outputs, err := ops.Call(c.Op, inputs, c.Attrs, opts...)
	if g.isGPU() && registry.Counts().Fallbacks > fallbacks && !tensor.ComplexTypes.Has(inputs[0].DType()) {
		return errors.New("fell back to the host")
	}
	if err := c.Judge(s.TrackAll(outputs, err), err); err != nil {
		return err
	}
	for i, output := range outputs {
		if output.Device() != g.device {
			return fmt.Errorf("output %d is on %v", i, output.Device())
		}
	}
	for i, dst := range dsts {
		check.Must(ops.Copy(filler(dst), ops.Into(dst)))
		if !bytes.Equal(check.Must(wholes[i].Bytes()), check.Must(filler(wholes[i]).Bytes())) {
			return fmt.Errorf("memory outside destination %d was written", i)
		}
	}
	return nil
}

// filler returns a host tensor like x whose bytes are all 1, which is valid in every dtype and unlikely as a result.
func filler(x *tensor.Tensor) *tensor.Tensor {
	return check.Must(tensor.FromBytes(x.DType(), bytes.Repeat([]byte{1}, x.Len()*x.DType().Size()), x.Shape()...))
}

// scatter returns a view with x's values, in a larger tensor of filler on the target.
// The seed picks an axis to step, one to flip, and two to exchange.
func scatter(s *tensor.Scope, g target, x *tensor.Tensor, seed int) (view, whole *tensor.Tensor) {
	rank := x.Rank()
	shape, order := []int{3}, []int{0}
	if rank > 0 {
		shape, order = x.Shape(), make([]int, rank)
		for axis := range order {
			order[axis] = axis
		}
		shape[seed%rank] *= 1 + seed/rank%3
		shape[rank-1] += 3
		a, b := seed/2%rank, seed/5%rank
		shape[a], shape[b], order[a], order[b] = shape[b], shape[a], b, a
	}
	carve := func(whole *tensor.Tensor) *tensor.Tensor {
		if rank == 0 {
			return s.Track(whole.Select(0, 1))
		}
		view := s.Track(whole.Permute(order...))
		view = s.Track(view.Narrow(-1, 1, view.Dim(-1)-3))
		view = s.Track(view.Step(seed%rank, 1+seed/rank%3))
		if seed%3 == 0 {
			view = s.Track(view.Flip(seed / 3 % rank))
		}
		return view
	}
	onHost := filler(s.Track(tensor.Spec(g.device, x.DType(), shape...)))
	s.Track(ops.Copy(x, ops.Into(carve(onHost))))
	whole = s.Track(onHost.To(g.device))
	return carve(whole), whole
}
