// Package imageconv converts between images and tensors.
//
// A picture is a tensor of shape [height, width, channels], as in NumPy and Pillow. It has 1 channel (gray),
// 3 (red, green, blue) or 4 (those and alpha), and its colors are not premultiplied by alpha. Values run from
// 0 to 255 in uint8, to 65535 in uint16, and to 1 in the float dtypes. Permute(2, 0, 1) puts the channels first.
//
// Both directions copy.
package imageconv

import (
	"fmt"
	"image"
	"runtime"
	"unsafe"

	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/core/view"
	"github.com/tenon/tenon/tensor"
)

const pixelTypes = 1<<tensor.U8 | 1<<tensor.U16 | tensor.FloatTypes

func isChannelCount(n int) bool { return n == 1 || n == 3 || n == 4 }

// ToTensor returns the pixels within img's bounds as a host tensor of uint8, uint16 or a float dtype.
//
// The caller chooses the channels, so that a program gets one shape whatever a file held. Gray is repeated to make
// color, and color becomes gray as in color.GrayModel. With fewer than 4 channels alpha is dropped, not blended with
// a background, except that the one channel of an image.Alpha or image.Alpha16 is its alpha.
func ToTensor(img image.Image, dt tensor.DType, channels int) (t *tensor.Tensor, err error) {
	switch {
	case img == nil:
		return nil, errs.Argumentf("imageconv.ToTensor: the image is nil")
	case !pixelTypes.Has(dt):
		return nil, errs.Argumentf("imageconv.ToTensor: the dtype is %v, want one of %v", dt, pixelTypes)
	case !isChannelCount(channels):
		return nil, errs.Argumentf("imageconv.ToTensor: channels is %d, want 1, 3 or 4", channels)
	}
	// An image's fields are public, so it can be a nil pointer or have fewer pixels than its bounds say.
	defer func() {
		if r := recover(); r != nil {
			if _, ok := r.(runtime.Error); !ok {
				panic(r)
			}
			t, err = nil, errs.Argumentf("imageconv.ToTensor: the %T is malformed: %v", img, r)
		}
	}()
	if t, err = tensor.Zeros(dt, max(img.Bounds().Dy(), 0), max(img.Bounds().Dx(), 0), channels); err != nil {
		return nil, fmt.Errorf("imageconv.ToTensor: %w", err)
	}
	if t.Len() == 0 {
		return t, nil
	}
	if channels == 1 {
		img = maskAsGray(img)
	}
	switch dt {
	case tensor.U8:
		fill(t, img, func(v uint16) uint8 { return uint8(v >> 8) })
	case tensor.U16:
		fill(t, img, func(v uint16) uint16 { return v })
	case tensor.F16:
		fill(t, img, func(v uint16) tensor.Float16 { return tensor.NewFloat16(float64(v) / 0xffff) })
	case tensor.BF16:
		fill(t, img, func(v uint16) tensor.BFloat16 { return tensor.NewBFloat16(float64(v) / 0xffff) })
	case tensor.F32:
		fill(t, img, func(v uint16) float32 { return float32(v) / 0xffff })
	case tensor.F64:
		fill(t, img, func(v uint16) float64 { return float64(v) / 0xffff })
	}
	return t, nil
}

func maskAsGray(img image.Image) image.Image {
	switch mask := img.(type) {
	case *image.Alpha:
		return (*image.Gray)(mask)
	case *image.Alpha16:
		return (*image.Gray16)(mask)
	}
	return img
}

// fill writes img to t. Convert takes a sample of 16 bits.
func fill[T tensor.Element](t *tensor.Tensor, img image.Image, convert func(uint16) T) {
	// Unlike tensor.Data, this leaves the memory free to be recycled.
	data := unsafe.Slice((*T)((*view.Handle)(t).View().Data), t.Len())
	bounds, channels := img.Bounds(), t.Dim(2)
	rowLength := bounds.Dx() * channels
	if readRow := rowReader(img); readRow != nil {
		var table [256]T
		for v := range table {
			table[v] = convert(uint16(v) * 0x101)
		}
		for y := range bounds.Dy() {
			storeRow(data[y*rowLength:][:rowLength], readRow(bounds.Min.Y+y), channels, &table, convert)
		}
		return
	}
	at := pixelReader(img)
	for y := range bounds.Dy() {
		for x := range bounds.Dx() {
			c := at(bounds.Min.X+x, bounds.Min.Y+y)
			samples := [4]uint16{c.R, c.G, c.B, c.A}
			if channels == 1 {
				samples[0] = luma(c.R, c.G, c.B)
			}
			for i, v := range samples[:channels] {
				data[y*rowLength+x*channels+i] = convert(v)
			}
		}
	}
}

func storeRow[T any](dst []T, rgba []uint8, channels int, table *[256]T, convert func(uint16) T) {
	switch channels {
	case 1:
		for x := range dst {
			p := rgba[4*x:][:3]
			if p[0] == p[1] && p[1] == p[2] {
				dst[x] = table[p[0]]
			} else {
				dst[x] = convert(luma(uint16(p[0])*0x101, uint16(p[1])*0x101, uint16(p[2])*0x101))
			}
		}
	case 3:
		for ; len(dst) >= 3 && len(rgba) >= 4; dst, rgba = dst[3:], rgba[4:] {
			dst[0], dst[1], dst[2] = table[rgba[0]], table[rgba[1]], table[rgba[2]]
		}
	case 4:
		for i, v := range rgba {
			dst[i] = table[v]
		}
	}
}

// luma weighs the colors by 0.299, 0.587 and 0.114, in units of 2⁻¹⁶.
func luma(r, g, b uint16) uint16 {
	return uint16((19595*uint32(r) + 38470*uint32(g) + 7471*uint32(b) + 1<<15) >> 16)
}
