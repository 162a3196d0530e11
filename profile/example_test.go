package profile_test

import (
	"bytes"
	"fmt"
	"log"

	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/profile"
	"github.com/tenon/tenon/tensor"
)

func ExampleStart() {
	p := profile.Start(nil)

	var s tensor.Scope
	x := s.Track(tensor.Zeros(tensor.F32, 64, 64))
	for range 3 {
		x = s.Track(ops.MatMul(x, x))
	}
	s.Close()

	summary, err := p.Stop()
	if err != nil {
		log.Fatal(err)
	}
	// fmt.Print(summary) would give the table, with times.
	for _, row := range summary.Rows {
		fmt.Println(row.Op, row.Kind, row.Device, row.Calls)
	}
	// Output: MatMul kernel cpu 3
}

func ExampleRead() {
	var trace bytes.Buffer // or a file, for Perfetto to open
	p := profile.Start(&trace)
	if _, err := ops.Exp(tensor.Vector([]float32{1, 2})); err != nil {
		log.Fatal(err)
	}
	if _, err := p.Stop(); err != nil {
		log.Fatal(err)
	}

	summary, err := profile.Read(&trace)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(summary.Rows[0].Op, summary.Rows[0].Calls)
	// Output: Exp 1
}
