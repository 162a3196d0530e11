// Package jpeg decodes JPEG files to the very pixels that Pillow gets from libjpeg-turbo.
//
// The standard, ITU-T T.81, fixes the coefficients but not the arithmetic that makes pixels of them. Go's image/jpeg
// rounds in other ways and does not interpolate colour, which is enough to move a model's logits by more than 1.
//
// It reads 8-bit Huffman-coded files, sequential or progressive, in grey, YCbCr, RGB, CMYK or YCCK.
// It refuses damage that libjpeg would paint over, and does not smooth a progressive file that omits its last scans.
package jpeg

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"slices"
)

// Signature is how every JPEG file starts.
const Signature = "\xff\xd8"

const (
	// MaxPixels is the size past which Pillow takes an image for a decompression bomb.
	MaxPixels = 178_956_970
	// A scan of a few bytes can visit every block. Encoders write about ten.
	maxScans = 500
)

// A marker is 0xff and one of these.
const (
	baselineFrame    = 0xc0
	extendedFrame    = 0xc1
	progressiveFrame = 0xc2
	huffmanTables    = 0xc4
	lastFrame        = 0xcf
	firstRestart     = 0xd0
	lastRestart      = 0xd7
	endOfImage       = 0xd9
	startOfScan      = 0xda
	quantizerTables  = 0xdb
	restartInterval  = 0xdd
	jfifHeader       = 0xe0
	adobeHeader      = 0xee
)

var errCutShort = errors.New("the JPEG is cut short")

func damaged(cause string) error { return errors.New("the JPEG is damaged: " + cause) }

// A block has the 8×8 coefficients of as many samples, in zigzag order.
type block [64]int16

// A component is one channel, such as Y or Cb.
type component struct {
	id, quantizerSlot byte
	h, v              int // its blocks across and down a tile, which T.81 calls a minimum coded unit
	width, height     int // in samples

	quantizer *[64]int32 // set by its first scan
	rows      [][]block  // these grow with the data, so a header alone cannot claim memory
}

type decoder struct {
	rest []byte

	width, height int
	progressive   bool
	components    []*component
	maxH, maxV    int

	quantizers      [4]*[64]int32
	dcCodes         [4]*huffman
	acCodes         [4]*huffman
	tilesPerRestart int
	scans           int

	jfif, adobe, adobeYCC bool
}

// Decode returns what Pillow's Image.open(file).convert("RGB") does.
func Decode(file []byte) (*image.RGBA, error) {
	rest, ok := bytes.CutPrefix(file, []byte(Signature))
	if !ok {
		return nil, errors.New("it is not a JPEG")
	}
	d := decoder{rest: rest}
	// A sequential file is whole once each component has had its scan, whatever follows.
	for d.progressive || !d.allScanned() {
		marker, err := d.nextMarker()
		if marker == endOfImage {
			break
		}
		if err == nil && (marker < firstRestart || marker > lastRestart) {
			err = d.readSegment(marker)
		}
		if err != nil {
			return nil, err
		}
	}
	if !d.allScanned() {
		return nil, damaged("it ends before its pixels")
	}
	return d.image(), nil
}

func (d *decoder) allScanned() bool {
	return d.components != nil && !slices.ContainsFunc(d.components, func(c *component) bool { return c.rows == nil })
}

// nextMarker passes over stray bytes, which some cameras leave.
func (d *decoder) nextMarker() (byte, error) {
	for ; len(d.rest) >= 2; d.rest = d.rest[1:] {
		if marker := d.rest[1]; d.rest[0] == 0xff && marker != 0 && marker != 0xff {
			d.rest = d.rest[2:]
			return marker, nil
		}
	}
	return 0, errCutShort
}

func uint16At(b []byte) int { return int(b[0])<<8 | int(b[1]) }

func nibbles(b byte) (high, low int) { return int(b >> 4), int(b & 15) }

func ceilDiv(a, b int) int { return (a + b - 1) / b }

func (d *decoder) readSegment(marker byte) error {
	if len(d.rest) < 2 || len(d.rest) < uint16At(d.rest) {
		return errCutShort
	}
	end := max(uint16At(d.rest), 2) // the length counts itself
	body := d.rest[2:end]
	d.rest = d.rest[end:]
	switch {
	case marker == baselineFrame, marker == extendedFrame, marker == progressiveFrame:
		d.progressive = marker == progressiveFrame
		return d.readFrame(body)
	case marker == huffmanTables:
		return d.readHuffmanTables(body)
	case marker >= baselineFrame && marker <= lastFrame:
		return errors.New("the JPEG is arithmetic-coded, lossless or hierarchical, which is not supported")
	case marker == quantizerTables:
		return d.readQuantizers(body)
	case marker == startOfScan:
		return d.readScan(body)
	case marker == restartInterval && len(body) == 2:
		d.tilesPerRestart = uint16At(body)
	case marker == jfifHeader && len(body) >= 14 && bytes.HasPrefix(body, []byte("JFIF\x00")):
		d.jfif = true
	case marker == adobeHeader && len(body) >= 12 && bytes.HasPrefix(body, []byte("Adobe")):
		d.adobe, d.adobeYCC = true, body[11] != 0
	case marker < jfifHeader:
		return damaged(fmt.Sprintf("the marker %#x is out of place", marker))
	}
	return nil
}

func (d *decoder) readFrame(body []byte) error {
	if d.components != nil || len(body) < 6 || len(body) != 6+3*int(body[5]) {
		return damaged("its frame header is repeated or has the wrong length")
	}
	d.height, d.width = uint16At(body[1:]), uint16At(body[3:])
	switch bits, count, pixels := body[0], body[5], int64(d.width)*int64(d.height); {
	case bits != 8:
		return fmt.Errorf("the JPEG has %d bits a sample, want 8", bits)
	case count != 1 && count != 3 && count != 4:
		return fmt.Errorf("the JPEG has %d channels, want 1, 3 or 4", count)
	case pixels == 0 || pixels > MaxPixels:
		return fmt.Errorf("the JPEG has %d×%d pixels, want 1 to %d in all", d.width, d.height, MaxPixels)
	}
	for entry := range slices.Chunk(body[6:], 3) {
		c := &component{id: entry[0], quantizerSlot: entry[2]}
		c.h, c.v = nibbles(entry[1])
		if min(c.h, c.v) < 1 || max(c.h, c.v) > 4 || c.quantizerSlot > 3 {
			return damaged("a channel's sampling or table is out of range")
		}
		d.components, d.maxH, d.maxV = append(d.components, c), max(d.maxH, c.h), max(d.maxV, c.v)
	}
	for _, c := range d.components {
		if d.maxH%c.h != 0 || d.maxV%c.v != 0 {
			return errors.New("the JPEG is subsampled by a fraction, which is not supported")
		}
		c.width, c.height = ceilDiv(d.width*c.h, d.maxH), ceilDiv(d.height*c.v, d.maxV)
	}
	return nil
}

func (d *decoder) readQuantizers(body []byte) error {
	for len(body) > 0 {
		wide, slot := nibbles(body[0])
		end := 1 + 64*(1+wide)
		if wide > 1 || slot > 3 || len(body) < end {
			return damaged("a quantization table is malformed")
		}
		table := new([64]int32)
		for i, b := range body[1:end] {
			table[i>>wide] = table[i>>wide]<<8 | int32(b)
		}
		d.quantizers[slot], body = table, body[end:]
	}
	return nil
}
