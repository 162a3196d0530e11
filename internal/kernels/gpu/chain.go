package gpu

import (
	"fmt"
	"slices"
	"unsafe"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/core/numeric"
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
		Accepts:        func(c *dispatch.Call, p *fused.Chain) error { return acceptsChain(c, p, argumentBytes) },
		Prepare:        prepareChain,
	})
}

func acceptsChain(c *dispatch.Call, p *fused.Chain, argumentBytes int) error {
	for _, n := range p.Nodes {
		switch op := elementwise.Find(n.Row.Name, n.Row.Result); {
		case op == nil || !op.DTypes.Has(n.DType):
			return fmt.Errorf("%s has no formula for %v", n.Row.Name, n.DType)
		case op.FP64DTypes.Has(n.DType) && !slices.Contains(queue(c).DeviceInfo().Features, "fp64"):
			return fmt.Errorf("%s of %v needs the feature fp64", n.Row.Name, n.DType)
		}
	}
	var pointers, valueWords, axes int
	for k := range c.NumInputs() + c.NumOutputs() {
		if goesByValue(c, k) {
			valueWords += numeric.CeilDiv(c.Input(k).DType().Size(), 4)
		} else {
			pointers++
		}
	}
	for _, dim := range c.Output(0).Shape() {
		if dim > 1 {
			axes++
		}
	}
	if size := elementwise.ChainArgumentBytes(pointers, valueWords, axes); size > argumentBytes {
		return fmt.Errorf("its operands need %d bytes of arguments, and a kernel takes %d", size, argumentBytes)
	}
	return nil
}

func goesByValue(c *dispatch.Call, k int) bool {
	return k < c.NumInputs() && c.Input(k).OnHost() && c.Input(k).Rank() == 0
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
		if goesByValue(c, k) {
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
		return chain.Run(queue(c), arena(c))
	}, err
}
