// Manual joins the fragments of blas.md, extending.md, files.md and profiling.md. It reads the files that write made.
package main

import (
	"errors"
	"fmt"
	"image"
	"log"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/mat"

	"github.com/tenon/tenon/blas"
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/ops/opdef"
	"github.com/tenon/tenon/profile"
	"github.com/tenon/tenon/tensor"
	"github.com/tenon/tenon/tensor/imageconv"
	"github.com/tenon/tenon/tensor/npy"
	"github.com/tenon/tenon/tensor/safetensors"
)

func init() { blas64.Use(blas.Implementation{}) }

type Params struct {
	Slope float64 `attr:"slope"`
}

var Op = dispatch.Define(dispatch.Definition[Params]{
	Name:    "example.LeakyReLU",
	Inputs:  []dispatch.Argument{{Name: "input", Type: "T"}},
	Outputs: []dispatch.Argument{{Name: "output", Type: "T"}},
	Types:   dispatch.Types{"T": tensor.SetOf(tensor.F32, tensor.F64)},
	Check: func(c *dispatch.Check, p *Params) error {
		c.AddOutput(c.Input(0).Shape()...)
		return nil
	},
})

func ReLU(x *tensor.Tensor, slope float64, opts ...dispatch.Option) (*tensor.Tensor, error) {
	r := Op.NewRequest()
	r.Params.Slope = slope
	r.Input(x)
	return r.Run(opts)
}

func leaky(c *dispatch.Call, p *Params) error {
	for i, x := range dispatch.Data[float32](c.Input(0)) {
		dispatch.Data[float32](c.Output(0))[i] = max(x, x*float32(p.Slope))
	}
	return nil
}

var errPartial = errors.New("it sums only over all axes")

func sum(c *dispatch.Call, _ *opdef.ReduceParams) error {
	var total uint8
	for _, v := range dispatch.Data[uint8](c.Input(0)) {
		total += v
	}
	dispatch.Data[uint8](c.Output(0))[0] = total
	return nil
}

func extending() {
	dispatch.Register(Op, dispatch.Kernel[Params]{Name: "reference", Platform: "cpu", Run: leaky})
	dispatch.Register(opdef.Sum, dispatch.Kernel[opdef.ReduceParams]{
		Name:     "example/bytesum",
		Platform: "cpu",
		Priority: 1000,
		Types:    dispatch.Types{"T": tensor.SetOf(tensor.U8)},
		Accepts: func(c *dispatch.Call, _ *opdef.ReduceParams) error {
			if c.Output(0).Len() != 1 {
				return errPartial // the next kernel gets the call
			}
			return nil
		},
		Run: sum,
	})
	fmt.Println(must(ReLU(tensor.Vector([]float32{-4, 3}), 0.25)))
	fmt.Println(must(ops.Sum(tensor.Vector([]uint8{20, 10}))))
}

func files() {
	weights := must(safetensors.Load("model.safetensors"))
	file := must(safetensors.Open("model.safetensors"))
	defer file.Close()
	fmt.Println(file.Names(), file.Metadata())
	fmt.Println(must(file.Tensor("fc.weight")).Shape())
	fmt.Println(safetensors.Save("copy.safetensors", weights, map[string]string{"format": "pt"}))

	fmt.Println(len(must(npy.LoadArchive("set.npz"))), len(must(npy.LoadArrays("set.npz"))), len(must(npy.LoadArrays("set.npz", "x", "y"))))

	x := must(imageconv.ToTensor(image.NewRGBA(image.Rect(0, 0, 5, 4)), tensor.F32, 3))
	fmt.Println(must(x.Permute(2, 0, 1)).Shape())
}

func main() {
	var product mat.Dense
	a := mat.NewDense(16, 16, nil)
	a.Apply(func(i, j int, _ float64) float64 { return float64(i + j) }, a)
	product.Mul(a, a)
	fmt.Println(product.At(0, 0))

	files()

	p := profile.Start(nil)
	extending()
	fmt.Print(must(p.Stop()))
}

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}
