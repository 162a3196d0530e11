package plan_test

import (
	"fmt"
	"log"

	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/ops/plan"
	"github.com/tenon/tenon/tensor"
)

// Gradient descent with momentum. The state and the rate are arguments, so each run sees their present values.
func Example() {
	step := func(args []*tensor.Tensor) ([]*tensor.Tensor, error) {
		weights, velocity, gradient, rate := args[0], args[1], args[2], args[3]
		var s tensor.Scope
		defer s.Close()
		s.Track(ops.Add(s.Track(ops.Mul(velocity, tensor.Scalar[float32](0.9))), gradient, ops.Into(velocity)))
		s.Track(ops.Sub(weights, s.Track(ops.Mul(velocity, rate)), ops.Into(weights)))
		return nil, s.Err()
	}
	weights, velocity, gradient := tensor.Vector([]float32{1, 2}), tensor.Vector([]float32{0, 0}), tensor.Vector([]float32{1, -1})
	p, err := plan.New(step, weights, velocity, gradient, tensor.Scalar[float32](0))
	if err != nil {
		log.Fatal(err)
	}
	defer p.Close()
	for _, rate := range []float32{0.1, 0.01} {
		if _, err := p.Run([]*tensor.Tensor{weights, velocity, gradient, tensor.Scalar(rate)}); err != nil {
			log.Panic(err)
		}
		fmt.Printf("%.3f\n", weights)
	}
	// Output:
	// [0.900 2.100]
	// [0.881 2.119]
}
