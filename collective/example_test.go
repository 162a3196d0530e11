package collective_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/tenon/tenon/collective"
	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

// Each rank has gradients from its part of a batch, and all get their mean. The program also runs alone, as it does here.
func Example() {
	group, err := collective.Open(device.Host())
	if err != nil {
		log.Fatal(err)
	}
	defer group.Close()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()

	var s tensor.Scope
	defer s.Close()
	gradients := tensor.Vector([]float32{1, 2, float32(group.Rank())})
	sum := s.Track(group.AllReduce(ctx, gradients, collective.Sum))
	mean := s.Track(ops.Div(sum, tensor.Scalar(float32(group.Size()))))
	fmt.Println(mean, s.Err())
	// Output: [1. 2. 0.] <nil>
}
