package jpeg

// zigzag gives each coefficient's place in a row-major block. It runs along the diagonals, up and down by turns.
var zigzag = func() (places []int) {
	for diagonal := range 15 {
		for i := max(diagonal-7, 0); i <= min(diagonal, 7); i++ {
			row, column := i, diagonal-i
			if diagonal%2 == 0 {
				row, column = column, row
			}
			places = append(places, 8*row+column)
		}
	}
	return places
}()

// cosines[x][k] is about 2¹³·√2·cos((2x+1)kπ/16), or 2¹³ where k is 0. libjpeg's "slow integer" method factors this
// matrix as Loeffler, Ligtenberg and Moschytz do, and rounds the factors. Multiplied out, some entries are off by one.
var cosines = [4][8]int32{
	{8192, 11363, 10703, 9633, 8192, 6437, 4433, 2260},
	{8192, 9633, 4433, -2259, -8192, -11362, -10704, -6436},
	{8192, 6437, -4433, -11362, -8192, 2261, 10704, 9633},
	{8192, 2260, -10703, -6436, 8192, 9633, -4433, -11363},
}

// samples returns the component's plane, by the inverse discrete cosine transform of each block.
func (c *component) samples() []byte {
	plane := make([]byte, c.width*c.height)
	for top := 0; top < c.height; top += 8 {
		for left := 0; left < c.width; left += 8 {
			var values, halfway [64]int32
			for k, coefficient := range &c.rows[top/8][left/8] {
				values[zigzag[k]] = int32(coefficient) * c.quantizer[k]
			}
			// Two bits of fraction are kept between the passes. Together they also scale by 8.
			transformColumns(&halfway, &values, 13-2)
			transformColumns(&values, &halfway, 13+2+3)
			for y := range min(8, c.height-top) {
				for x := range min(8, c.width-left) {
					plane[(top+y)*c.width+left+x] = clamp(values[8*y+x] + 128)
				}
			}
		}
	}
	return plane
}

// transformColumns writes each column's result as a row, so a second call does the other axis and restores the order.
func transformColumns(out, in *[64]int32, droppedBits int) {
	for i := range 8 {
		for x := range cosines {
			w := &cosines[x]
			even := w[0]*in[i] + w[2]*in[16+i] + w[4]*in[32+i] + w[6]*in[48+i]
			odd := w[1]*in[8+i] + w[3]*in[24+i] + w[5]*in[40+i] + w[7]*in[56+i]
			out[8*i+x], out[8*i+7-x] = round(even+odd, droppedBits), round(even-odd, droppedBits)
		}
	}
}
