package resnet

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	_ "image/jpeg" // for image.Decode
	_ "image/png"  // likewise
	"os"
	"strings"
)

// LoadImage reads a JPEG or a PNG. It goes by the file's content, whatever its name.
func LoadImage(path string) (image.Image, error) {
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
	const (
		maxPixels        = 178_956_970 // past which Pillow takes an image for a decompression bomb
		maxPixelsPerByte = 8 * 1032    // of one bit each, at deflate's best ratio
	)
	size, format, err := image.DecodeConfig(bytes.NewReader(file))
	if errors.Is(err, image.ErrFormat) {
		return nil, fmt.Errorf("it is not a JPEG or a PNG: it starts with %.16q", file)
	}
	// The decoders allocate whatever a header claims.
	format = strings.ToUpper(format)
	if most := min(maxPixels, maxPixelsPerByte*int64(len(file))); int64(size.Width)*int64(size.Height) > most {
		return nil, fmt.Errorf("the %s claims %d×%d pixels, want at most %d in all", format, size.Width, size.Height, most)
	}
	img, _, err := image.Decode(bytes.NewReader(file))
	if err != nil {
		return nil, fmt.Errorf("the %s is damaged, cut short or of a kind that Go does not read: %w", format, err)
	}
	return img, nil
}
