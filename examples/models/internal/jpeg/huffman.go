package jpeg

const maxCodeLength = 16

// A huffman is a canonical code: those of one length are consecutive, and come after all that are shorter.
type huffman struct {
	ends    [maxCodeLength + 1]int // by length, one past the last code, padded with zeros to 16 bits
	offsets [maxCodeLength + 1]int // by length, what turns a code into an index of symbols
	symbols []byte
}

func (d *decoder) readHuffmanTables(body []byte) error {
	malformed := damaged("a Huffman table is malformed")
	for len(body) > 0 {
		if len(body) <= maxCodeLength {
			return malformed
		}
		h, code, count := new(huffman), 0, 0
		for length := 1; length <= maxCodeLength; length++ {
			h.offsets[length] = count - 2*code
			code, count = 2*code+int(body[length]), count+int(body[length])
			h.ends[length] = code << (maxCodeLength - length)
		}
		class, slot := nibbles(body[0])
		body = body[1+maxCodeLength:]
		if class > 1 || slot > 3 || code > 1<<maxCodeLength || len(body) < count {
			return malformed
		}
		h.symbols, body = body[:count], body[count:]
		if class == 0 {
			d.dcCodes[slot] = h
		} else {
			d.acCodes[slot] = h
		}
	}
	return nil
}

// A bitReader reads a scan's data, up to the next marker. Past that it gives zeros, and count is negative.
type bitReader struct {
	rest    []byte
	buffer  uint64 // the next bit is the highest
	count   int
	invalid bool // it has read something that no encoder writes
}

// peek returns the next 16 bits.
func (r *bitReader) peek() int {
	if r.count < maxCodeLength {
		r.fill()
	}
	return int(r.buffer >> (64 - maxCodeLength))
}

func (r *bitReader) fill() {
	for r.count <= 56 && len(r.rest) > 0 {
		b, size := r.rest[0], 1
		if b == 0xff { // as data, it has a zero after it
			if size = 2; len(r.rest) < 2 || r.rest[1] != 0 {
				return
			}
		}
		r.buffer |= uint64(b) << (56 - r.count)
		r.count, r.rest = r.count+8, r.rest[size:]
	}
}

// bits reads a number of up to 16 bits.
func (r *bitReader) bits(n int) int {
	value := r.peek() >> (maxCodeLength - n)
	r.buffer, r.count = r.buffer<<n, r.count-n
	return value
}

// signed reads a number whose magnitude has n bits. A leading zero makes it negative.
func (r *bitReader) signed(n int) int {
	value := r.bits(n)
	if 2*value < 1<<n {
		value -= 1<<n - 1
	}
	return value
}

// symbol reads a code. Its halves are the zeros before a coefficient, and the bits in that one's magnitude.
func (r *bitReader) symbol(h *huffman) (zeros, size int) {
	next := r.peek()
	for length := 1; length <= maxCodeLength; length++ {
		if next < h.ends[length] {
			return nibbles(h.symbols[h.offsets[length]+r.bits(length)])
		}
	}
	r.invalid = true
	return 0, 0
}
