package gpu

import (
	"slices"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/gpu/elementwise"
	"github.com/tenon/tenon/internal/gpu/gemm"
	"github.com/tenon/tenon/internal/kernels/table"
	"github.com/tenon/tenon/tensor"
)

// RegisterLibrary adds a vendor's library as a kernel for MatMul and Linear, above Tenon's own.
func RegisterLibrary(platform, name string, library gemm.Library) {
	multiplier{
		name: name, priority: 2 * priority, types: tensor.FloatTypes,
		accepts: library.Accepts,
		run:     func(c *dispatch.Call, p gemm.Product) error { return multiplyIn(library, c, p) },
	}.register(platform)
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
	stream, engine := c.Stream(), productEngine(c, false)
	done, err := library.Multiply(stream.Device().Driver(), stream.Driver(), engine.Scratch, p)
	switch {
	case err != nil:
		return err
	case !done: // what the library can take depends on addresses, which are not known until now
		engine.TensorCores = gemm.HalfTypes.Has(p.DType) && slices.Contains(engine.Queue.DeviceInfo().Features, "sm_80")
		return engine.Multiply(&p)
	case p.Activation == gpu.NoActivation:
		return nil
	}
	var m elementwise.Map
	out := c.Output(0)
	m.Output(operand(out))
	m.Input(operand(out))
	return m.Run(engine.Queue, activationMaps[p.Activation], p.DType, arena(c))
}
