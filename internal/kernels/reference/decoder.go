package reference

import (
	"math"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/core/hostmem"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/ops/opdef"
)

func init() {
	register(opdef.RoPE, rope)
	register(opdef.PagedAttention, pagedAttention)
}

func rope(c *dispatch.Call, p *opdef.RoPEParams) {
	pick(c.Output(0), c.Input(0), same)
	x, y := arrayOf[float64](c.Input(0)), arrayOf[float64](c.Output(0))
	positions, frequencies := arrayOf[int64](c.Input(1)), dispatch.Data[float32](c.Input(2))
	shape := c.Input(0).Shape()
	for n, head := range lines(shape, len(shape)-1) {
		for i, frequency := range frequencies {
			first, second := head.at(i), head.at(i+len(frequencies))
			if p.Interleaved {
				first, second = head.at(2*i), head.at(2*i+1)
			}
			angle := float64(positions.get(n/shape[len(shape)-2])) * float64(frequency)
			sin, cos := numeric.Sin(angle), numeric.Cos(angle)
			y.set(first, x.get(first)*cos-x.get(second)*sin)
			y.set(second, x.get(first)*sin+x.get(second)*cos)
		}
	}
}

func pagedAttention(c *dispatch.Call, p *opdef.AttentionParams) {
	q, k, v, y := arrayOf[float64](c.Input(0)), arrayOf[float64](c.Input(1)), arrayOf[float64](c.Input(2)), arrayOf[float64](c.Output(0))
	pages, starts, lengths := arrayOf[int64](c.Input(3)), c.Input(4), c.Input(5)
	queries, values, most := c.Input(0).Shape(), c.Input(2).Shape(), c.Input(3).Shape()[1]
	heads, depth, slots, keyHeads, width := queries[1], queries[2], values[1], values[2], values[3]
	for i := range c.Output(0).Len() {
		y.set(i, 0)
	}
	for b := range lengths.Len() {
		for n := starts.Int(b) * heads; n < starts.Int(b+1)*heads; n++ {
			visible := lengths.Int(b)
			if p.Causal {
				visible = max(visible-(starts.Int(b+1)-1-n/heads), 0)
			}
			scores, seen := hostmem.Scratch[float64](visible)[:0], hostmem.Scratch[int](visible)[:0]
			for j := range visible {
				key := (int(pages.get(b*most+j/slots))*slots+j%slots)*keyHeads + n%heads/(heads/keyHeads)
				if score := dot(q.row(n, depth), k.row(key, depth)) * p.Scale; !math.IsInf(score, -1) {
					scores, seen = append(scores, score), append(seen, key)
				}
			}
			y.write(line{n * width, 1, width}, attend(scores, v, seen, width))
		}
	}
}
