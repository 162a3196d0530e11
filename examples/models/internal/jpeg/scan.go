package jpeg

import (
	"fmt"
	"slices"
)

// A scan is one pass over some components. A progressive file's has a band of their coefficients, and some of the bits.
type scan struct {
	bitReader
	parts       []part
	progressive bool
	first, last int  // the band, in zigzag order. Coefficient 0 is called DC, and the others AC
	shift       int  // the low bits that are left to later scans
	refines     bool // it adds one bit to what earlier scans gave
	endedBlocks int  // the blocks to come that have no new coefficient in the band
}

// A part is a component's share of a scan.
type part struct {
	*component
	dcCode, acCode *huffman
	across, down   int // its blocks in each of the scan's tiles
	previousDC     int
}

func (d *decoder) readScan(header []byte) error {
	if d.scans++; d.scans > maxScans {
		return fmt.Errorf("the JPEG has more than %d scans", maxScans)
	}
	s, err := d.newScan(header)
	if err != nil {
		return err
	}
	across, down := ceilDiv(d.width, 8*d.maxH), ceilDiv(d.height, 8*d.maxV)
	if p := &s.parts[0]; len(s.parts) == 1 { // a component alone is not padded to whole tiles
		across, down, p.across, p.down = ceilDiv(p.width, 8), ceilDiv(p.height, 8), 1, 1
	}
	s.rest = d.rest
	for tile := range across * down {
		if n := d.tilesPerRestart; n > 0 && tile > 0 && tile%n == 0 {
			if err := d.restart(s, tile/n-1); err != nil {
				return err
			}
		}
		for i := range s.parts {
			p := &s.parts[i]
			for j := range p.across * p.down {
				s.readBlock(p, d.blockAt(p.component, tile%across*p.across+j%p.across, tile/across*p.down+j/p.across))
			}
		}
		switch d.rest = s.rest; {
		case (s.count < 0 || s.invalid) && len(s.rest) < 2:
			return errCutShort
		case s.count < 0 || s.invalid:
			return damaged("its pixels cannot be decoded")
		}
	}
	return nil
}

func (d *decoder) newScan(header []byte) (*scan, error) {
	malformed := damaged("a scan's header is malformed")
	if len(header) < 6 || len(header) != 4+2*int(header[0]) {
		return nil, malformed
	}
	entries, band := header[1:len(header)-3], header[len(header)-3:]
	s := &scan{progressive: d.progressive, last: 63}
	if s.progressive {
		previousShift, shift := nibbles(band[2])
		s.first, s.last, s.shift, s.refines = int(band[0]), int(band[1]), shift, previousShift != 0
		if s.first > s.last || s.last > 63 || s.first == 0 && s.last > 0 || s.first > 0 && len(entries) > 2 ||
			shift > 13 || s.refines && previousShift != shift+1 {
			return nil, malformed
		}
	}
	starts := s.first == 0 && !s.refines
	unused := slices.Clone(d.components)
	for entry := range slices.Chunk(entries, 2) {
		i := slices.IndexFunc(unused, func(c *component) bool { return c.id == entry[0] })
		dc, ac := nibbles(entry[1])
		if i < 0 || dc > 3 || ac > 3 || starts != (unused[i].rows == nil) {
			return nil, malformed
		}
		c := unused[i]
		if starts {
			c.quantizer = d.quantizers[c.quantizerSlot]
		}
		if c.quantizer == nil || starts && d.dcCodes[dc] == nil || s.last > 0 && d.acCodes[ac] == nil {
			return nil, damaged("it lacks a table that it uses")
		}
		s.parts = append(s.parts, part{component: c, dcCode: d.dcCodes[dc], acCode: d.acCodes[ac], across: c.h, down: c.v})
		unused = slices.Delete(unused, i, i+1)
	}
	return s, nil
}

func (d *decoder) blockAt(c *component, x, y int) *block {
	for y >= len(c.rows) {
		c.rows = append(c.rows, make([]block, ceilDiv(d.width, 8*d.maxH)*c.h))
	}
	return &c.rows[y][x]
}

// restart reads the marker after an interval. Nothing carries over it.
func (d *decoder) restart(s *scan, interval int) error {
	marker, err := d.nextMarker()
	if err != nil {
		return err
	}
	if int(marker) != firstRestart+interval%8 {
		return damaged("a restart marker is missing")
	}
	s.bitReader, s.endedBlocks = bitReader{rest: d.rest}, 0
	for i := range s.parts {
		s.parts[i].previousDC = 0
	}
	return nil
}

func (s *scan) readBlock(p *part, b *block) {
	switch {
	case s.refines && s.first == 0:
		b[0] |= int16(s.bits(1) << s.shift)
	case s.refines:
		s.refineBand(p.acCode, b)
	case s.first == 0:
		zeros, size := s.symbol(p.dcCode)
		s.invalid = s.invalid || zeros != 0
		p.previousDC += s.signed(size)
		b[0] = int16(p.previousDC << s.shift)
		fallthrough
	default:
		s.readBand(p.acCode, b)
	}
}

// nextCoefficient reads the symbol for one. If the block has no more, it sets endedBlocks, which counts this block too.
// Fifteen zeros and a size of 0 are no end, but a coefficient that is itself zero.
func (s *scan) nextCoefficient(code *huffman) (zeros, size int, ok bool) {
	if s.endedBlocks > 0 {
		return 0, 0, false
	}
	if zeros, size = s.symbol(code); size > 0 || zeros == 15 {
		return zeros, size, true
	}
	if s.endedBlocks = 1; s.progressive {
		s.endedBlocks = 1<<zeros + s.bits(zeros)
	}
	return 0, 0, false
}

func (s *scan) readBand(code *huffman, b *block) {
	for k := max(s.first, 1); k <= s.last; k++ {
		zeros, size, ok := s.nextCoefficient(code)
		if !ok {
			s.endedBlocks--
			return
		}
		k += zeros
		s.set(b, k, s.signed(size))
	}
}

// refineBand reads the coefficients whose first bit is this scan's, and a further bit for each that had one already.
func (s *scan) refineBand(code *huffman, b *block) {
	for k := s.first; k <= s.last; k++ {
		zeros, size, ok := s.nextCoefficient(code)
		if !ok {
			s.refinePast(b, k, len(b))
			s.endedBlocks--
			return
		}
		s.invalid = s.invalid || size > 1
		value := s.signed(size)
		k = s.refinePast(b, k, zeros)
		s.set(b, k, value)
	}
}

// refinePast goes from k past some zeros, refining what lies between them. It returns the place of the next zero.
func (s *scan) refinePast(b *block, k, zeros int) int {
	for ; k <= s.last && (b[k] != 0 || zeros > 0); k++ {
		switch {
		case b[k] == 0:
			zeros--
		case b[k] > 0:
			b[k] += int16(s.bits(1) << s.shift)
		default:
			b[k] -= int16(s.bits(1) << s.shift)
		}
	}
	return k
}

func (s *scan) set(b *block, k, value int) {
	if k <= s.last {
		b[k] = int16(value << s.shift)
	} else if value != 0 {
		s.invalid = true
	}
}
