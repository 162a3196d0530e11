package gpu

import (
	"slices"
	"unsafe"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/gpu/elementwise"
	"github.com/tenon/tenon/internal/kernels/fused"
)

// registerChain adds the kernel for a plan's chains of elementwise ops.
func registerChain(platform string) {
	argumentBytes := 1024 // the least that OpenCL promises
	if platform == "cuda" {
		argumentBytes = 4096
	}
	registerKernel(fused.Elementwise, dispatch.Kernel[fused.Chain]{
		Name:           platform + "/chain",
		Platform:       platform,
		Priority:       priority,
		Strided:        true,
		InPlace:        []string{"inputs"},
		ScalarsByValue: true,
		Accepts: func(c *dispatch.Call, p *fused.Chain) error {
			return chainOf(c, p).Check(queue(c).DeviceInfo(), argumentBytes)
		},
		Prepare: prepareChain,
	})
}

// chainOperand returns an input, or after those an output.
func chainOperand(c *dispatch.Call, k int) *dispatch.Operand {
	if k < c.NumInputs() {
		return c.Input(k)
	}
	return c.Output(k - c.NumInputs())
}

// chainOf reads only the layouts of the operands, which may have no memory yet.
func chainOf(c *dispatch.Call, p *fused.Chain) *elementwise.Chain {
	chain := &elementwise.Chain{Outputs: p.Outputs, Operands: make([]elementwise.ChainOperand, c.NumInputs()+c.NumOutputs())}
	for _, n := range p.Nodes {
		chain.Steps = append(chain.Steps, elementwise.Step{Op: elementwise.Find(n.Row.Name, n.Row.Result), DType: n.DType, Args: n.Args})
	}
	for k := range chain.Operands {
		o, own := chainOperand(c, k), &chain.Operands[k]
		own.Operand = gpu.Operand{Shape: slices.Clone(o.Shape()), DType: o.DType()}
		own.Offset, own.Strides = o.Offset(), slices.Clone(o.Strides())
		if k < c.NumInputs() && o.OnHost() && o.Rank() == 0 {
			own.Value = make([]byte, o.DType().Size())
		}
	}
	return chain
}

func prepareChain(c *dispatch.Call, p *fused.Chain) (func(*dispatch.Call) error, error) {
	chain, err := chainOf(c, p).Prepare(queue(c))
	return func(c *dispatch.Call) error {
		for k := range chain.Operands {
			if o, own := chainOperand(c, k), &chain.Operands[k]; own.Value != nil {
				copy(own.Value, unsafe.Slice((*byte)(o.Pointer()), len(own.Value)))
			} else {
				own.Memory, own.Offset = memoryOf(o), o.Offset()
			}
		}
		return chain.Run(queue(c))
	}, err
}
