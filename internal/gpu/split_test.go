package gpu_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tenon/tenon/internal/core/loop"
	"github.com/tenon/tenon/internal/gpu"
)

// offsets returns where each element of operand k of a nest of rank 3 is.
func offsets(n *loop.Nest, k int) (all []int) {
	rows, columns, strides := n.Shape[1], n.Shape[2], n.Strides[k]
	for i := range n.Len() {
		all = append(all, n.Offsets[k]+i/columns/rows*strides[0]+i/columns%rows*strides[1]+i%columns*strides[2])
	}
	return all
}

func TestPiecesFitAndCoverTheNestOnce(t *testing.T) {
	r := rand.New(rand.NewPCG(7, 8))
	for range 200 {
		planes, rows, columns := 1+r.IntN(5), 1+r.IntN(600), 1+r.IntN(4)
		shape := []int{planes, rows, columns}
		var n loop.Nest
		n.Reset(shape)
		n.Add(shape, []int{rows * columns, columns, 1}, 0)
		n.Add(shape, []int{0, -3 * columns, 3}, 3*columns*(rows-1))

		limit, got, want := 1+r.IntN(3000), slices.Repeat([]int{-1}, n.Len()), offsets(&n, 1)
		for pieces := gpu.Split(&n, limit); pieces.Next(&n); {
			to, from := offsets(&n, 0), offsets(&n, 1)
			if len(to) > limit || slices.Max(to)-slices.Min(to) >= limit || slices.Max(from)-slices.Min(from) >= limit {
				t.Fatalf("a piece of shape %v is past the limit of %d", n.Shape[:3], limit)
			}
			for i, at := range to {
				if got[at] >= 0 {
					t.Fatalf("shape %v, limit %d: element %d is in two pieces", shape, limit, at)
				}
				got[at] = from[i]
			}
		}
		if !slices.Equal(got, want) {
			t.Fatalf("shape %v, limit %d: the pieces do not make up the nest", shape, limit)
		}
	}
}
