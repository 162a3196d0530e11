// Package imagefile reads JPEG and PNG files to the pixels that Pillow gives timm.
package imagefile

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"os"

	"example.com/models/internal/jpeg"
)

// Load goes by the file's content, whatever its name.
func Load(path string) (image.Image, error) {
	file, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	img, err := decode(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return img, nil
}

func decode(file []byte) (image.Image, error) {
	switch {
	case bytes.HasPrefix(file, []byte(jpeg.Signature)):
		return jpeg.Decode(file)
	case !bytes.HasPrefix(file, []byte("\x89PNG")):
		return nil, fmt.Errorf("it is not a JPEG or a PNG: it starts with %.16q", file)
	}
	// Package png allocates whatever a header claims.
	const mostPixelsInAByte = 8 * 1032 // of one bit each, at deflate's best ratio
	size, err := png.DecodeConfig(bytes.NewReader(file))
	if most := min(jpeg.MaxPixels, mostPixelsInAByte*int64(len(file))); err == nil && int64(size.Width)*int64(size.Height) > most {
		return nil, fmt.Errorf("the PNG claims %d×%d pixels, want at most %d in all", size.Width, size.Height, most)
	}
	img, err := png.Decode(bytes.NewReader(file))
	if err != nil {
		return nil, fmt.Errorf("the PNG is damaged or cut short: %w", err)
	}
	return img, nil
}
