package imageconv_test

import (
	"fmt"
	"image"
	"image/color"
	"log"

	"github.com/tenon/tenon/tensor"
	"github.com/tenon/tenon/tensor/imageconv"
)

// A vision model wants floats with the channels first.
func ExampleToTensor() {
	img := image.NewRGBA(image.Rect(0, 0, 2, 1)) // or the result of image.Decode
	img.Set(0, 0, color.RGBA{R: 255, G: 51, A: 255})
	img.Set(1, 0, color.White)

	var s tensor.Scope
	x := s.Track(imageconv.ToTensor(img, tensor.F32, 3))
	x = s.Track(x.Permute(2, 0, 1))
	if err := s.Err(); err != nil {
		log.Fatal(err)
	}
	values, err := tensor.Values[float32](x)
	fmt.Println(x.Shape(), values, err)
	// Output: [3 1 2] [1 1 0.2 1 0 1] <nil>
}

func ExampleToImage() {
	heat, err := tensor.FromSlice([]float32{0, 0.25, 0.5, 1}, 2, 2)
	if err != nil {
		log.Fatal(err)
	}
	img, err := imageconv.ToImage(heat) // ready for png.Encode
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%T %v %v\n", img, img.Bounds(), img.At(1, 0))
	// Output: *image.Gray (0,0)-(2,2) {64}
}
