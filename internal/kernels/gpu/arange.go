package gpu

import (
	"encoding/binary"
	"unsafe"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/gpu/movement"
	"github.com/tenon/tenon/ops/opdef"
	"github.com/tenon/tenon/tensor"
)

func registerArange(platform string) {
	registerWithFP64(opdef.Arange, dispatch.Kernel[opdef.ArangeParams]{
		Name: platform + "/arange", Platform: platform, Priority: priority, Strided: true, ScalarsByValue: true,
		Run: func(c *dispatch.Call, _ *opdef.ArangeParams) error {
			return movement.Arange(queue(c), operand(c.Output(0)), scalar(c.Input(0)), scalar(c.Input(1)))
		},
	}, tensor.RealTypes)
}

func scalar(o *dispatch.Operand) movement.Scalar {
	if !o.OnHost() {
		return movement.Scalar{Operand: operand(o)}
	}
	var bits [8]byte
	copy(bits[:], unsafe.Slice((*byte)(o.Pointer()), o.DType().Size()))
	return movement.Scalar{Bits: binary.LittleEndian.Uint64(bits[:])}
}
