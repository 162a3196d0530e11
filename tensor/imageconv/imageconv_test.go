package imageconv_test

import (
	"fmt"
	"image"
	"image/color"
	"image/color/palette"
	"image/draw"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/internal/testkit/fake"
	"github.com/tenon/tenon/tensor"
	"github.com/tenon/tenon/tensor/imageconv"
)

// foreign hides an image's type.
type foreign struct{ image.Image }

// standardImages returns a random picture of every standard type.
func standardImages(bounds image.Rectangle) map[string]image.Image {
	random := rand.NewChaCha8([32]byte{})
	images := map[string]image.Image{}
	for _, img := range []draw.Image{
		image.NewRGBA(bounds), image.NewRGBA64(bounds), image.NewNRGBA(bounds), image.NewNRGBA64(bounds), image.NewGray(bounds),
		image.NewGray16(bounds), image.NewCMYK(bounds), image.NewAlpha(bounds), image.NewAlpha16(bounds), image.NewPaletted(bounds, palette.WebSafe),
	} {
		for y := bounds.Min.Y; y < bounds.Max.Y; y++ {
			for x := bounds.Min.X; x < bounds.Max.X; x++ {
				v := random.Uint64()
				img.Set(x, y, color.NRGBA64{uint16(v), uint16(v >> 16), uint16(v >> 32), []uint16{0, 0xffff, uint16(v >> 48)}[v%3]})
			}
		}
		images[fmt.Sprintf("%T", img)] = img
	}
	for ratio := range image.YCbCrSubsampleRatio410 + 1 {
		img := image.NewNYCbCrA(bounds, ratio)
		for _, plane := range [][]uint8{img.Y, img.Cb, img.Cr, img.A} {
			check.Must(random.Read(plane))
		}
		images[ratio.String()], images[ratio.String()+" with alpha"] = &img.YCbCr, img
	}
	return images
}

// straight is what package color makes of a pixel, short of premultiplying what never was.
func straight(c color.Color) color.NRGBA {
	switch c := c.(type) {
	case color.NRGBA64:
		return color.NRGBA{uint8(c.R >> 8), uint8(c.G >> 8), uint8(c.B >> 8), uint8(c.A >> 8)}
	case color.NYCbCrA:
		r, g, b := color.YCbCrToRGB(c.Y, c.Cb, c.Cr)
		return color.NRGBA{r, g, b, c.A}
	}
	return color.NRGBAModel.Convert(c).(color.NRGBA)
}

func TestEveryStandardImageAtAnyOrigin(t *testing.T) {
	for _, bounds := range []image.Rectangle{image.Rect(0, 0, 9, 6), image.Rect(3, 5, 14, 12), image.Rect(-7, -3, 6, 4)} {
		for name, whole := range standardImages(bounds) {
			part := whole.(interface {
				SubImage(image.Rectangle) image.Image
			}).SubImage(bounds.Inset(1))
			for _, img := range []image.Image{whole, part} {
				t.Run(fmt.Sprint(name, img.Bounds()), func(t *testing.T) { checkPixels(t, img) })
			}
			if _, isStraightYCbCr := whole.(*image.NYCbCrA); !isStraightYCbCr {
				t.Run("foreign "+name, func(t *testing.T) { checkPixels(t, foreign{part}) })
			}
		}
	}
}

func checkPixels(t *testing.T, img image.Image) {
	var rgba, rgb []uint8
	bounds := img.Bounds()
	for y := bounds.Min.Y; y < bounds.Max.Y; y++ {
		for x := bounds.Min.X; x < bounds.Max.X; x++ {
			c := straight(img.At(x, y))
			rgba, rgb = append(rgba, c.R, c.G, c.B, c.A), append(rgb, c.R, c.G, c.B)
		}
	}
	x := check.Must(imageconv.ToTensor(img, tensor.U8, 4))
	check.Shape(t, x, bounds.Dy(), bounds.Dx(), 4)
	check.Values(t, x, rgba...)
	check.Values(t, check.Must(imageconv.ToTensor(img, tensor.U8, 3)), rgb...)
}

func TestRanges(t *testing.T) {
	shallow := &image.Gray{Pix: []uint8{0, 51, 255}, Stride: 3, Rect: image.Rect(0, 0, 3, 1)}
	check.Values[uint16](t, check.Must(imageconv.ToTensor(shallow, tensor.U16, 1)), 0, 0x3333, 0xffff)
	check.Values[float32](t, check.Must(imageconv.ToTensor(shallow, tensor.F32, 1)), 0, 0.2, 1)
	check.Values[float64](t, check.Must(imageconv.ToTensor(shallow, tensor.F64, 1)), 0, 0.2, 1)
	check.Values(t, check.Must(imageconv.ToTensor(shallow, tensor.F16, 1)), 0, tensor.NewFloat16(0.2), tensor.NewFloat16(1))
	check.Values(t, check.Must(imageconv.ToTensor(shallow, tensor.BF16, 1)), 0, tensor.NewBFloat16(0.2), tensor.NewBFloat16(1))
	deep := &image.Gray16{Pix: []uint8{0x12, 0x34}, Stride: 2, Rect: image.Rect(0, 0, 1, 1)}
	check.Values[uint16](t, check.Must(imageconv.ToTensor(deep, tensor.U16, 4)), 0x1234, 0x1234, 0x1234, 0xffff)
	check.Values[float32](t, check.Must(imageconv.ToTensor(deep, tensor.F32, 1)), float32(0x1234)/0xffff)
}

func TestAlphaAndGray(t *testing.T) {
	one := image.Rect(0, 0, 1, 1)
	for _, c := range []struct {
		img  image.Image
		want []uint8
	}{
		{&image.RGBA{Pix: []uint8{64, 0, 128, 128}, Stride: 4, Rect: one}, []uint8{127, 0, 255, 128}},
		{&image.RGBA{Pix: []uint8{200, 0, 0, 100}, Stride: 4, Rect: one}, []uint8{255, 0, 0}},
		{&image.NRGBA{Pix: []uint8{1, 2, 3, 0}, Stride: 4, Rect: one}, []uint8{1, 2, 3}},
		{&image.Paletted{Pix: []uint8{0}, Stride: 1, Rect: one, Palette: color.Palette{color.NRGBA{9, 8, 7, 1}}}, []uint8{9, 8, 7, 1}},
		{&image.NRGBA{Pix: []uint8{255, 0, 0, 9}, Stride: 4, Rect: one}, []uint8{76}},
		{foreign{&image.NRGBA{Pix: []uint8{0, 255, 0, 9}, Stride: 4, Rect: one}}, []uint8{150}},
		{&image.Alpha{Pix: []uint8{77}, Stride: 1, Rect: one}, []uint8{77}},
		{&image.Alpha16{Pix: []uint8{77, 1}, Stride: 2, Rect: one}, []uint8{77}},
	} {
		check.Values(t, check.Must(imageconv.ToTensor(c.img, tensor.U8, len(c.want))), c.want...)
	}
}

func TestRoundTripFromAViewOnADevice(t *testing.T) {
	d, _ := fake.New(t, fake.Full)
	source := standardImages(image.Rect(0, 0, 5, 3))["*image.NRGBA64"]
	for channels, types := range map[int][2]string{1: {"Gray", "Gray16"}, 3: {"RGBA", "RGBA64"}, 4: {"NRGBA", "NRGBA64"}} {
		for i, dt := range []tensor.DType{tensor.U8, tensor.U16} {
			x := check.Must(check.Must(check.Must(imageconv.ToTensor(source, dt, channels)).To(d)).Permute(1, 0, 2))
			img := check.Must(imageconv.ToImage(x))
			check.Equal(t, "opaque", img.(interface{ Opaque() bool }).Opaque(), channels != 4)
			check.Equal(t, "the picture", fmt.Sprintf("%T %v", img, img.Bounds()), "*image."+types[i]+" (0,0)-(3,5)")
			check.Equal(t, "the pixels", string(check.Must(check.Must(imageconv.ToTensor(img, dt, channels)).Bytes())), string(check.Must(x.Bytes())))
		}
	}
}

func TestFloatsRoundAndClamp(t *testing.T) {
	x := check.Must(tensor.FromSlice([]float64{-1, 0.5, 0.999, 7, math.NaN(), math.Inf(1)}, 2, 3))
	check.Equal(t, "the pixels", string(check.Must(imageconv.ToImage(x)).(*image.Gray).Pix), "\x00\x80\xff\xff\x00\xff")
	levels := check.Must(imageconv.ToImage(check.Iota[uint8](16, 16))).(*image.Gray)
	for _, dt := range tensor.FloatTypes.List() {
		again := check.Must(imageconv.ToImage(check.Must(imageconv.ToTensor(levels, dt, 1))))
		check.Equal(t, dt.String(), string(again.(*image.Gray).Pix), string(levels.Pix))
	}
}

func TestEmpty(t *testing.T) {
	x := check.Must(imageconv.ToTensor(image.NewRGBA(image.Rect(0, 0, 4, 0)), tensor.F32, 3))
	check.Shape(t, x, 0, 4, 3)
	check.Equal(t, "the bounds", check.Must(imageconv.ToImage(x)).Bounds(), image.Rect(0, 0, 4, 0))
}

func TestRefusals(t *testing.T) {
	gray := image.NewGray(image.Rect(0, 0, 2, 2))
	for cause, err := range map[string]error{
		"image is nil":             check.ErrOf(imageconv.ToTensor(nil, tensor.U8, 3)),
		"*image.RGBA is malformed": check.ErrOf(imageconv.ToTensor((*image.RGBA)(nil), tensor.U8, 3)),
		"*image.Gray is malformed": check.ErrOf(imageconv.ToTensor(&image.Gray{Rect: gray.Rect}, tensor.U8, 3)),
		"too large":                check.ErrOf(imageconv.ToTensor(image.Black, tensor.F32, 3)),
		"dtype is int32":           check.ErrOf(imageconv.ToTensor(gray, tensor.I32, 3)),
		"channels is 2":            check.ErrOf(imageconv.ToTensor(gray, tensor.U8, 2)),
		"tensor is nil":            check.ErrOf(imageconv.ToImage(nil)),
		"Permute(1, 2, 0)":         check.ErrOf(imageconv.ToImage(check.Iota[uint8](3, 8, 8))),
		"shape is [1 8 8 3]":       check.ErrOf(imageconv.ToImage(check.Iota[uint8](1, 8, 8, 3))),
		"ops.Cast":                 check.ErrOf(imageconv.ToImage(check.Iota[int64](2, 2))),
	} {
		check.Fails(t, err, tensor.ErrArgument, "imageconv.", cause)
	}
}

func BenchmarkToTensor(b *testing.B) {
	images := standardImages(image.Rect(0, 0, 640, 480))
	for _, name := range []string{"*image.RGBA", "*image.NRGBA", "*image.Gray", "YCbCrSubsampleRatio420", "*image.RGBA64"} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				check.Must(imageconv.ToTensor(images[name], tensor.F32, 3)).Release()
			}
		})
	}
}
