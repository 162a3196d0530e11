package main

import (
	"fmt"
	"log"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/ops"
	_ "github.com/tenon/tenon/ops/cuda" // optional: without it the binary is static
	"github.com/tenon/tenon/tensor"
)

func main() {
	var s tensor.Scope // one error check and one release for all that follows
	defer s.Close()
	x := s.Track(tensor.FromSlice([]float32{1, 2, 3, 4, 5, 6}, 2, 3))
	x = s.Track(x.To(device.Best())) // a GPU if there is one
	y := s.Track(ops.Slice(x, []int{0, 1}, []int{2, -1}))
	p := s.Track(ops.Softmax(y, -1))
	if err := s.Err(); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.2f\n", p)
}
