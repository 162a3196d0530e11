package cuda_test

import (
	"fmt"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/ops"
	_ "github.com/tenon/tenon/ops/cuda"
	"github.com/tenon/tenon/tensor"
)

// The same program runs on a GPU if there is one, and otherwise on the host.
func Example() {
	var s tensor.Scope
	defer s.Close()
	x := s.Track(tensor.Vector([]float32{1, 2, 3}).To(device.Best()))
	y := s.Track(ops.Mul(x, x))
	fmt.Println(y, s.Err())
	// Output: [1. 4. 9.] <nil>
}
