package gpu

import "github.com/tenon/tenon/device/driver"

// MaxJoined is the most matrices that one [Queue.Join] takes.
const MaxJoined = 4

var joinElements = declareMovers(moverFamily{name: "join", depths: []int{8, 8, 8, 4, 2}})

// A Matrix has rows of Columns elements with no gaps, from Offset on.
type Matrix struct {
	Memory          driver.Memory
	Offset, Columns int
}

type joinParams struct {
	dstOrigin       int64
	origins         [MaxJoined]int64
	starts, lengths [MaxJoined]uint32
	count, dstPitch uint32
	row             Divisor
	_               uint32
}

// Join queues one launch that puts parts, none of them empty, side by side at the start of dst's rows.
// All have the given number of rows, and dst has at most [IndexLimit] bytes.
func (q *Queue) Join(width, rows int, dst Matrix, parts []Matrix) error {
	sizes := dst.Columns*width | Misalignment(dst.Memory, dst.Offset*width)
	for _, part := range parts {
		sizes |= part.Columns*width | Misalignment(part.Memory, part.Offset*width)
	}
	wide := widestDividing(sizes)

	p := joinParams{dstOrigin: int64(dst.Offset * width), dstPitch: uint32(dst.Columns * width)}
	memory, columns := [1 + MaxJoined]driver.Memory{dst.Memory}, 0
	for k := range MaxJoined {
		p.starts[k] = uint32(columns)
		if k < len(parts) {
			length := parts[k].Columns * width / wide
			memory[1+k], p.origins[k], p.lengths[k] = parts[k].Memory, int64(parts[k].Offset*width), uint32(length)
			columns += length
		}
	}
	p.count, p.row = uint32(rows*columns), NewDivisor(columns)
	return launchMover(q, joinElements.of(wide), rows*columns, &p, memory[:]...)
}
