package imageconv

import (
	"image"
	"image/color"
)

// rowReader returns a function that gives a row of img in the layout of an image.NRGBA, valid until its next call.
// It returns nil unless img is of a standard type with 8 bits a sample.
func rowReader(img image.Image) func(y int) []uint8 {
	left, width := img.Bounds().Min.X, img.Bounds().Dx()
	row := make([]uint8, 4*width)
	switch img := img.(type) {
	case *image.NRGBA:
		return func(y int) []uint8 { return img.Pix[img.PixOffset(left, y):][:4*width] }
	case *image.RGBA:
		return func(y int) []uint8 {
			copy(row, img.Pix[img.PixOffset(left, y):][:4*width])
			for p := row; len(p) >= 4; p = p[4:] {
				if a := uint32(p[3]); a != 0xff {
					for i, v := range p[:3] {
						p[i] = uint8(unmultiply(uint32(v), a) >> 8)
					}
				}
			}
			return row
		}
	case *image.Gray:
		return func(y int) []uint8 {
			for x, v := range img.Pix[img.PixOffset(left, y):][:width] {
				*(*[4]uint8)(row[4*x:]) = [4]uint8{v, v, v, 0xff}
			}
			return row
		}
	case *image.Paletted:
		var palette [256][4]uint8
		for i, entry := range img.Palette[:min(len(img.Palette), len(palette))] {
			c := straight(entry)
			palette[i] = [4]uint8{uint8(c.R >> 8), uint8(c.G >> 8), uint8(c.B >> 8), uint8(c.A >> 8)}
		}
		return func(y int) []uint8 {
			for x, index := range img.Pix[img.PixOffset(left, y):][:width] {
				*(*[4]uint8)(row[4*x:]) = palette[:min(len(img.Palette), len(palette))][index]
			}
			return row
		}
	case *image.YCbCr:
		return ycbcrReader(img, row)
	case *image.NYCbCrA:
		readColors := ycbcrReader(&img.YCbCr, row)
		return func(y int) []uint8 {
			readColors(y)
			for x, a := range img.A[img.AOffset(left, y):][:width] {
				row[4*x+3] = a
			}
			return row
		}
	}
	return nil
}

func ycbcrReader(img *image.YCbCr, row []uint8) func(y int) []uint8 {
	corner := img.Rect.Min
	chromaColumns := make([]int, img.Rect.Dx()) // the same in every row, at any subsampling
	for x := range chromaColumns {
		chromaColumns[x] = img.COffset(corner.X+x, corner.Y)
	}
	return func(y int) []uint8 {
		start := img.COffset(corner.X, y)
		lumas, cb, cr := img.Y[img.YOffset(corner.X, y):][:len(chromaColumns)], img.Cb[start:], img.Cr[start:]
		for x, column := range chromaColumns {
			p := row[4*x:][:4]
			p[0], p[1], p[2] = color.YCbCrToRGB(lumas[x], cb[column], cr[column])
			p[3] = 0xff
		}
		return row
	}
}

// pixelReader returns a function that gives a pixel of any image. For the standard types it does not allocate.
func pixelReader(img image.Image) func(x, y int) color.NRGBA64 {
	switch img := img.(type) {
	case *image.NRGBA64:
		return img.NRGBA64At
	case *image.RGBA64, *image.Gray16, *image.CMYK, *image.Alpha, *image.Alpha16:
		at := img.(image.RGBA64Image).RGBA64At
		return func(x, y int) color.NRGBA64 { return unmultiplied(at(x, y).RGBA()) }
	}
	return func(x, y int) color.NRGBA64 { return straight(img.At(x, y)) }
}

// straight is color.NRGBA64Model, but keeps all the color of a pixel that was never premultiplied.
func straight(c color.Color) color.NRGBA64 {
	switch c := c.(type) {
	case color.NRGBA64:
		return c
	case color.NRGBA:
		return color.NRGBA64{R: uint16(c.R) * 0x101, G: uint16(c.G) * 0x101, B: uint16(c.B) * 0x101, A: uint16(c.A) * 0x101}
	}
	return unmultiplied(c.RGBA())
}

func unmultiplied(r, g, b, a uint32) color.NRGBA64 {
	return color.NRGBA64{R: unmultiply(r, a), G: unmultiply(g, a), B: unmultiply(b, a), A: uint16(a)}
}

// unmultiply returns v/alpha in 16 bits. It clamps a color that is brighter than its alpha allows.
func unmultiply(v, alpha uint32) uint16 {
	if alpha == 0 {
		return 0
	}
	return uint16(min(v, alpha) * 0xffff / alpha)
}
