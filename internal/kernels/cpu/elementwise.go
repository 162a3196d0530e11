package cpu

import (
	"slices"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/core/loop"
	"github.com/tenon/tenon/internal/cpu/elementwise"
	"github.com/tenon/tenon/internal/kernels/table"
	simd "github.com/tenon/tenon/internal/simd/elementwise"
	"github.com/tenon/tenon/ops/opdef"
)

func init() {
	registerElementwise[opdef.ElementwiseParams]()
	registerElementwise[opdef.GELUParams]()
	registerElementwise[opdef.CastParams]()
}

// registerElementwise registers the table's ops whose parameters are a P.
func registerElementwise[P any]() {
	tiers := isa.Built()
	for op, def := range table.OpsWith[P]() {
		loops := make([]*simd.Op, len(op.Rows))
		for i := range loops {
			loops[i] = simd.Find(op.Rows[i].Name, op.Rows[i].Result)
		}
		if slices.Contains(loops, nil) {
			continue // a new op runs on the reference kernel until it has its loops
		}
		for _, tier := range tiers {
			k := kernel(tier, mapper[P](tier, op, loops))
			k.InPlace, k.Extensions, k.Types = op.Inputs, op.Extensions, dispatch.Types{"T": op.Rows[0].Types}
			if cast, ok := any(&k).(*dispatch.Kernel[opdef.CastParams]); ok {
				dequantizing(tier, cast)
			}
			dispatch.Register(def, k)
		}
	}
}

// activationNamed returns the loops of an activation of Linear or Conv2D, or nil for "none".
func activationNamed(name string) *simd.Op {
	if row := table.Activation(name); row != nil {
		return simd.Find(row.Name, row.Result)
	}
	return nil
}

// mapper returns the function that computes an op, given the loops of each of its rows.
// It must not be inlined, because the compiler inlines nothing into the closures of an inlined function.
//
//go:noinline
func mapper[P any](tier isa.Tier, op *table.Op, loops []*simd.Op) func(*dispatch.Call, *P) error {
	type form struct {
		loops              *simd.Op
		second, last, args int
	}
	forms, choose := make([]form, len(loops)), table.Chooser[P](op)
	for i := range forms {
		args := op.Rows[i].Inputs()
		forms[i] = form{loops[i], args[min(1, len(args)-1)], args[len(args)-1], len(args)}
	}
	return func(c *dispatch.Call, p *P) error {
		f := &forms[0]
		if choose != nil {
			f = &forms[choose(p)]
		}
		out, x, y, z := c.Output(0), c.Input(0), c.Input(f.second), c.Input(f.last)
		k, n := &f.loops[z.DType()], out.Len()
		if out.Dense() && x.Dense() && y.Dense() && z.Dense() && x.Len() == n && y.Len() == n && z.Len() == n && elementwise.Small(k, n) {
			k.Routine(tier)(out.Pointer(), x.Pointer(), y.Pointer(), z.Pointer(), n, false)
		} else {
			mapViews(tier, k, []*dispatch.Operand{out, x, y, z}[:1+f.args])
		}
		return nil
	}
}

func mapViews(tier isa.Tier, k *simd.Kernel, operands []*dispatch.Operand) {
	var nest loop.Nest
	var data elementwise.Pointers
	nest.Reset(operands[0].Shape())
	for i, o := range operands {
		nest.Add(o.Shape(), o.Strides(), 0)
		data[i] = o.Pointer()
	}
	elementwise.Map(tier, k, &nest, &data)
}
