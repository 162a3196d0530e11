package gpu_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tenon/tenon/internal/core/loop"
	"github.com/tenon/tenon/internal/gpu"
)

func TestPiecesFitAndCoverTheNestOnce(t *testing.T) {
	r := rand.New(rand.NewPCG(7, 8))
	for range 200 {
		dst := dense(between(r, 1, 5), between(r, 1, 600), between(r, 1, 4))
		src := dense(dst.shape[1], 1, 3*dst.shape[2]).step(2, 3).flip(0).broadcast(1, dst.shape[0]).permute(1, 0, 2)
		var n loop.Nest
		n.Reset(dst.shape)
		n.Add(dst.shape, dst.strides, dst.offset)
		n.Add(src.shape, src.strides, src.offset)

		limit, got := between(r, 1, 3000), slices.Repeat([]int{-1}, dst.size)
		for pieces := gpu.Split(&n, limit); pieces.Next(&n); {
			to := view{shape: n.Shape[:3], strides: dst.strides, offset: n.Offsets[0]}.elements()
			from := view{shape: n.Shape[:3], strides: src.strides, offset: n.Offsets[1]}.elements()
			if len(to) > limit || slices.Max(to)-slices.Min(to) >= limit || slices.Max(from)-slices.Min(from) >= limit {
				t.Fatalf("a piece of shape %v is past the limit of %d", n.Shape[:3], limit)
			}
			for i, at := range to {
				if got[at] >= 0 {
					t.Fatalf("shape %v, limit %d: element %d is in two pieces", dst.shape, limit, at)
				}
				got[at] = from[i]
			}
		}
		if !slices.Equal(got, src.elements()) {
			t.Fatalf("shape %v, limit %d: the pieces do not make up the nest", dst.shape, limit)
		}
	}
}
