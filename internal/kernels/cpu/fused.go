package cpu

import (
	"fmt"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/cpu/elementwise"
	"github.com/tenon/tenon/internal/kernels/fused"
	simd "github.com/tenon/tenon/internal/simd/elementwise"
)

func init() {
	for _, tier := range isa.Built() {
		k := kernel[fused.Chain](tier, nil)
		k.InPlace, k.Accepts = []string{"inputs"}, hasLoops
		k.Prepare = func(c *dispatch.Call, p *fused.Chain) (func(*dispatch.Call) error, error) {
			return prepareChain(tier, c, p), nil
		}
		dispatch.Register(fused.Elementwise, k)
	}
}

func hasLoops(_ *dispatch.Call, p *fused.Chain) error {
	for _, node := range p.Nodes {
		if simd.Find(node.Row.Name, node.Row.Result) == nil {
			return fmt.Errorf("%s has no loops", node.Row.Name)
		}
	}
	return nil
}

func prepareChain(tier isa.Tier, c *dispatch.Call, p *fused.Chain) func(*dispatch.Call) error {
	var arrays []elementwise.Array
	add := func(o *dispatch.Operand) {
		arrays = append(arrays, elementwise.Array{Width: o.DType().Size(), Shape: o.Shape(), Strides: o.Strides()})
	}
	inputs, outputs := c.NumInputs(), c.NumOutputs()
	for i := range inputs {
		add(c.Input(i))
	}
	for i := range outputs {
		add(c.Output(i))
	}
	nodes := make([]elementwise.Node, len(p.Nodes))
	for i, node := range p.Nodes {
		nodes[i] = elementwise.Node{Op: simd.Find(node.Row.Name, node.Row.Result), DType: node.DType, Args: node.Args}
	}
	chain := elementwise.NewChain(tier, arrays, nodes, p.Outputs)
	return func(c *dispatch.Call) error {
		for i := range inputs {
			chain.Data[i] = c.Input(i).Pointer()
		}
		for i := range outputs {
			chain.Data[inputs+i] = c.Output(i).Pointer()
		}
		chain.Run()
		return nil
	}
}
