package gpu

import (
	"errors"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/gpu/elementwise"
	"github.com/tenon/tenon/internal/gpu/gemm"
	"github.com/tenon/tenon/internal/kernels/table"
	"github.com/tenon/tenon/tensor"
)

const libraryPriority = 2 * priority

// RegisterLibrary adds a vendor's library as a kernel for MatMul and Linear, above Tenon's own.
func RegisterLibrary(platform, name string, library gemm.Library) {
	multiplier{
		name: name, priority: libraryPriority, types: tensor.FloatTypes,
		accepts: func(c *dispatch.Call, p gemm.Product) error {
			if err := locateOperands(c, &p); err != nil {
				return err
			}
			return library.Accepts(c.Stream().Device().Driver(), p)
		},
		run: func(c *dispatch.Call, p gemm.Product) error { return multiplyIn(library, c, p) },
	}.register(platform)
}

var errCopiedView = errors.New("an operand is a strided view that is copied first, which changes its layout")

// locateOperands gives p the memory and the origins that Run will see. The dispatcher copies an operand that is on another
// device, and one side of an overlap. Only a dense operand keeps its strides then, and it ends up at least as well aligned.
func locateOperands(c *dispatch.Call, p *gemm.Product) error {
	out, d := c.Output(0), c.Stream().Device()
	locate := func(o *dispatch.Operand, memory *driver.Memory, origin *int) (keepsLayout bool) {
		if o.OnHost() || o.Buffer() != nil && o.Buffer().Device() != d {
			*origin = 0
			return o.Dense()
		}
		*memory = memoryOf(o)
		return o == out || o.Dense() && out.Dense() || !spansMeet(o, out)
	}
	ok := c.NumInputs() < 3 || c.Input(2) == nil || locate(c.Input(2), &p.Bias.Memory, &p.BiasOrigin)
	for i, o := range [...]*dispatch.Operand{gemm.Out: out, gemm.A: c.Input(0), gemm.B: c.Input(1)} {
		ok = ok && locate(o, &p.Matrices[i].Memory, &p.Batch.Offsets[i])
	}
	if !ok {
		return errCopiedView
	}
	return nil
}

// spansMeet reports whether the ranges of addresses of two operands on one device intersect.
func spansMeet(a, b *dispatch.Operand) bool {
	span := func(o *dispatch.Operand) (start, end int64) {
		memory, ok := memoryOf(o).(driver.Addressed)
		if !ok {
			return 0, 0
		}
		low, high := o.Offset(), o.Offset()+1
		for axis, dim := range o.Shape() {
			reach := (dim - 1) * o.Strides()[axis]
			low, high = low+min(reach, 0), high+max(reach, 0)
		}
		_, address := memory.Address()
		return int64(address) + int64(low*o.DType().Size()), int64(address) + int64(high*o.DType().Size())
	}
	startA, endA := span(a)
	startB, endB := span(b)
	return startA < endB && startB < endA
}

// A library's own activations are approximate, or lose NaNs, so these follow its product.
var activationMaps = func() map[gpu.Activation]*elementwise.Op {
	maps := map[gpu.Activation]*elementwise.Op{}
	for _, row := range table.Activations {
		maps[gpu.ActivationNamed(row.Activation)] = elementwise.Find(row.Name, row.Result)
	}
	return maps
}()

func multiplyIn(library gemm.Library, c *dispatch.Call, p gemm.Product) error {
	stream := c.Stream()
	if err := library.Multiply(stream.Device().Driver(), stream.Driver(), arena(c), p); err != nil || p.Activation == gpu.NoActivation {
		return err
	}
	var m elementwise.Map
	out := c.Output(0)
	m.Output(operand(out))
	m.Input(operand(out))
	return m.Run(queue(c), activationMaps[p.Activation], p.DType, arena(c))
}
