package jpeg

import "image"

// Every constant and rounding here must be libjpeg-turbo's, though others would be as accurate.

func (d *decoder) image() *image.RGBA {
	var planes, lines [4][]byte
	for i, c := range d.components {
		planes[i], lines[i] = c.samples(), make([]byte, d.width)
	}
	count, isYCC := len(d.components), d.isYCC()
	if count == 1 {
		lines[1], lines[2] = lines[0], lines[0]
	}
	img := image.NewRGBA(image.Rect(0, 0, d.width, d.height))
	for y := range d.height {
		for i, c := range d.components {
			c.upsample(lines[i], planes[i], y, d.maxH/c.h, d.maxV/c.v)
		}
		for x := range d.width {
			r, g, b := lines[0][x], lines[1][x], lines[2][x]
			if isYCC {
				r, g, b = fromYCC(r, g, b)
			}
			if count == 4 {
				if isYCC {
					r, g, b = 255-r, 255-g, 255-b
				}
				// Inks are stored inverted, as Photoshop stores them, so these are the light that each lets through.
				r, g, b = darken(r, lines[3][x]), darken(g, lines[3][x]), darken(b, lines[3][x])
			}
			*(*[4]byte)(img.Pix[y*img.Stride+4*x:]) = [4]byte{r, g, b, 255}
		}
	}
	return img
}

// isYCC guesses whether the first three components are luma and chroma, since T.81 has no field for that.
func (d *decoder) isYCC() bool {
	switch c := d.components; {
	case len(c) == 1:
		return false
	case len(c) == 3 && d.jfif:
		return true
	case len(c) == 3 && !d.adobe:
		return string([]byte{c[0].id, c[1].id, c[2].id}) != "RGB"
	}
	return d.adobeYCC
}

// fromYCC has JFIF's factors, 1.402, 0.34414, 0.71414 and 1.772, in 16-bit fixed point.
func fromYCC(luma, cb, cr byte) (r, g, b byte) {
	y, u, v := int32(luma), int32(cb)-128, int32(cr)-128
	return clamp(y + round(91881*v, 16)), clamp(y + round(-22554*u-46802*v, 16)), clamp(y + round(116130*u, 16))
}

func darken(light, by byte) byte { return byte((int(light)*int(by) + 127) / 255) }

func round(x int32, bits int) int32 { return (x + 1<<(bits-1)) >> bits }

func clamp(x int32) byte { return byte(min(max(x, 0), 255)) }

// upsample fills line y of the image from a plane that is smaller by some factors.
//
// A plane of half the size is interpolated: three parts of the nearest sample, and one of the next, on each halved axis.
// Ties go up and down by turns. Other planes, and those halved to one or two columns, have their samples repeated.
func (c *component) upsample(line, plane []byte, y, across, down int) {
	row := func(y int) []byte { return plane[y*c.width:][:c.width] }
	secondNearest := func(i, n int) int { return min(max(i/2-1+i%2*2, 0), n-1) }
	near := row(y / down)
	switch {
	case across == 1 && down == 1:
		copy(line, near)
	case across == 1 && down == 2:
		far := row(secondNearest(y, c.height))
		for x := range line {
			line[x] = byte((3*int(near[x]) + int(far[x]) + 1 + y%2) / 4)
		}
	case across == 2 && down == 1 && c.width > 2:
		for x := range line {
			line[x] = byte((3*int(near[x/2]) + int(near[secondNearest(x, c.width)]) + 1 + x%2) / 4)
		}
	case across == 2 && down == 2 && c.width > 2:
		far := row(secondNearest(y, c.height))
		for x := range line {
			i, j := x/2, secondNearest(x, c.width)
			line[x] = byte((9*int(near[i]) + 3*int(near[j]) + 3*int(far[i]) + int(far[j]) + 8 - x%2) / 16)
		}
	default:
		for x := range line {
			line[x] = near[x/across]
		}
	}
}
