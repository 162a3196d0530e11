package imageconv

import (
	"encoding/binary"
	"fmt"
	"image"
	"slices"

	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/core/hostmem"
	"github.com/tenon/tenon/internal/core/view"
	"github.com/tenon/tenon/tensor"
)

// ToImage returns a picture of t, from any device or view. A tensor of shape [height, width] is gray.
//
// With 1, 3 and 4 channels it is an *image.Gray, an opaque *image.RGBA and an *image.NRGBA, or from uint16 their
// 16-bit kin. Floats are clamped to between 0 and 1 and rounded to 8 bits, and NaN is 0.
func ToImage(t *tensor.Tensor) (image.Image, error) {
	img, err := toImage(t)
	if err != nil {
		return nil, fmt.Errorf("imageconv.ToImage: %w", err)
	}
	return img, nil
}

func toImage(t *tensor.Tensor) (image.Image, error) {
	if err := (*view.Handle)(t).Problem("the tensor"); err != nil {
		return nil, err
	}
	channels := t.Dim(2)
	switch {
	case t.Rank() == 2:
		channels = 1
	case t.Rank() != 3:
		return nil, errs.Argumentf("the shape is %v, want [height width] or [height width channels]", t.Shape())
	case !isChannelCount(channels):
		return nil, errs.Argumentf("shape %v ends in %d channels, want 1, 3 or 4; if the channels are first, use Permute(1, 2, 0)", t.Shape(), channels)
	}
	pix, err := samples(t)
	if err == nil && channels == 3 {
		pix, err = withAlpha(pix, t.Len()/3)
	}
	if err != nil {
		return nil, err
	}
	bounds := image.Rect(0, 0, t.Dim(1), t.Dim(0))
	switch deep := t.DType() == tensor.U16; {
	case deep && channels == 1:
		return &image.Gray16{Pix: pix, Stride: 2 * bounds.Dx(), Rect: bounds}, nil
	case deep && channels == 3:
		return &image.RGBA64{Pix: pix, Stride: 8 * bounds.Dx(), Rect: bounds}, nil
	case deep:
		return &image.NRGBA64{Pix: pix, Stride: 8 * bounds.Dx(), Rect: bounds}, nil
	case channels == 1:
		return &image.Gray{Pix: pix, Stride: bounds.Dx(), Rect: bounds}, nil
	case channels == 3:
		return &image.RGBA{Pix: pix, Stride: 4 * bounds.Dx(), Rect: bounds}, nil
	}
	return &image.NRGBA{Pix: pix, Stride: 4 * bounds.Dx(), Rect: bounds}, nil
}

// samples returns t's elements as package image stores them.
func samples(t *tensor.Tensor) ([]uint8, error) {
	switch t.DType() {
	case tensor.U8:
		return t.Bytes()
	case tensor.U16:
		pix, err := t.Bytes()
		for sample := range slices.Chunk(pix, 2) {
			binary.BigEndian.PutUint16(sample, binary.NativeEndian.Uint16(sample))
		}
		return pix, err
	case tensor.F16:
		return quantize(t, func(v tensor.Float16) float64 { return float64(v.Float32()) })
	case tensor.BF16:
		return quantize(t, func(v tensor.BFloat16) float64 { return float64(v.Float32()) })
	case tensor.F32:
		return quantize(t, func(v float32) float64 { return float64(v) })
	case tensor.F64:
		return quantize(t, func(v float64) float64 { return v })
	}
	advice := ""
	if tensor.IntTypes.Has(t.DType()) {
		advice = "; convert it to uint8 or uint16 with ops.Cast"
	} else if tensor.PackedTypes.Has(t.DType()) {
		advice = "; convert it to a float with ops.Cast"
	}
	return nil, errs.Argumentf("the dtype is %v, want one of %v%s", t.DType(), pixelTypes, advice)
}

func quantize[T tensor.Element](t *tensor.Tensor, widen func(T) float64) ([]uint8, error) {
	values, err := tensor.Values[T](t)
	if err != nil {
		return nil, err
	}
	pix, err := hostmem.Make[uint8](len(values))
	if err != nil {
		return nil, err
	}
	for i, element := range values {
		if v := widen(element); v > 0 {
			pix[i] = uint8(min(v, 1)*0xff + 0.5)
		}
	}
	return pix, nil
}

// withAlpha adds an opaque alpha to each pixel.
func withAlpha(rgb []uint8, pixels int) ([]uint8, error) {
	rgba, err := hostmem.Make[uint8](len(rgb) / 3 * 4)
	if err != nil || pixels == 0 {
		return nil, err
	}
	from, to := len(rgb)/pixels, len(rgba)/pixels
	for i := range pixels {
		pixel := rgba[i*to:][:to]
		copy(pixel, rgb[i*from:][:from])
		pixel[from], pixel[to-1] = 0xff, 0xff // one byte or two
	}
	return rgba, nil
}
