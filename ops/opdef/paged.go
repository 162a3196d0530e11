package opdef

import (
	"fmt"
	"math"
	"slices"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/tensor"
)

// PagedAttention takes q [T,H,D], k [P,S,Hk,D], v [P,S,Hk,Dv], pages [B,M], starts [B+1] and lengths [B].
// The dtype of k and v is the type variable KV. Any dimension can be 0.
//
// Its guard checks the starts, the lengths, and the pages that each length reaches, even in a sequence with no query.
var PagedAttention = dispatch.Define(dispatch.Definition[AttentionParams]{
	Name:     "PagedAttention",
	Inputs:   slices.Concat(of("T", "q"), of("KV", "k", "v"), of("Index", "pages", "starts", "lengths")),
	Outputs:  oneOutput,
	Types:    dispatch.Types{"T": tensor.FloatTypes, "KV": tensor.FloatTypes, "Index": tensor.IndexTypes},
	Defaults: AttentionParams{Scale: math.Float64frombits(unsetScale)},
	Check:    checkPagedAttention,
	Guard: dispatch.Guard[AttentionParams]{
		Input: "pages", Also: []string{"starts", "lengths"}, Check: guardSequences,
		Fault: "starts falls, or starts, lengths or a used entry of pages is out of range",
	},
})

func checkPagedAttention(c *dispatch.Check, p *AttentionParams) error {
	q, k, v := c.Input(0).Shape(), c.Input(1).Shape(), c.Input(2).Shape()
	if len(q) != 3 || len(k) != 4 || k[3] != q[2] || !matchExcept(3, k, v) {
		return fmt.Errorf("q has shape %v, k %v and v %v, want [T, H, D], [P, S, Hk, D] and [P, S, Hk, Dv]", q, k, v)
	}
	pages, starts, lengths := c.Input(3).Shape(), c.Input(4).Shape(), c.Input(5).Shape()
	if len(pages) != 2 || len(starts) != 1 || len(lengths) != 1 || starts[0]-1 != pages[0] || lengths[0] != pages[0] {
		return fmt.Errorf("pages has shape %v, starts %v and lengths %v, want [B, M], [B + 1] and [B]", pages, starts, lengths)
	}
	p.defaultScale(q[2])
	c.AddOutput(q[0], q[1], v[3])
	return checkHeads(q[1], k[2])
}

func guardSequences(c *dispatch.Call, pages *dispatch.Operand, _ *AttentionParams) error {
	starts, lengths := c.Input(4), c.Input(5)
	queries, least := c.Input(0).Shape()[0], 0
	for b := range starts.Len() {
		start := starts.Int(b)
		if start < least || start > queries {
			return fmt.Errorf("starts[%d] is %d, want %d to %d: starts never fall, and end within the rows of q", b, start, least, queries)
		}
		least = start
	}
	count, slots, most := c.Input(1).Shape()[0], c.Input(1).Shape()[1], pages.Shape()[1]
	for b := range lengths.Len() {
		length := lengths.Int(b)
		if length == 0 {
			continue
		}
		if length < 0 || slots == 0 || (length-1)/slots >= most {
			return fmt.Errorf("lengths[%d] is %d, want 0 or more keys that fit %d pages of %d", b, length, most, slots)
		}
		for m := range (length-1)/slots + 1 {
			if page := indexAt(pages, b, m); page < 0 || page >= int64(count) {
				return fmt.Errorf("pages[%d, %d] is %d, want a page in [0, %d)", b, m, page, count)
			}
		}
	}
	return nil
}

// indexAt reads a matrix of indices on the host.
func indexAt(o *dispatch.Operand, row, column int) int64 {
	at := row*o.Strides()[0] + column*o.Strides()[1]
	if o.DType() == tensor.I32 {
		data, origin := dispatch.Span[int32](o)
		return int64(data[origin+at])
	}
	data, origin := dispatch.Span[int64](o)
	return data[origin+at]
}
