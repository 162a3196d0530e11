package plans

import (
	"slices"
	"sync"
	"testing"

	"example.com/models/internal/modeltest"

	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

func TestGoroutinesEvictEachOthersPlans(t *testing.T) {
	c := Cache{Forward: func(args []*tensor.Tensor) ([]*tensor.Tensor, error) {
		sum, err := ops.Add(args[0], args[0])
		return []*tensor.Tensor{sum}, err
	}}
	var group sync.WaitGroup
	for worker := range 8 {
		group.Go(func() {
			for i := range 200 {
				batch := (i*37 + worker*11) % 150
				doubled := modeltest.Must(c.Run(tensor.Vector(slices.Repeat([]int64{int64(i)}, batch))))
				if got := modeltest.Must(tensor.Values[int64](doubled)); !slices.Equal(got, slices.Repeat([]int64{2 * int64(i)}, batch)) {
					t.Errorf("%d of %d, doubled, are %v", batch, i, got)
				}
			}
		})
	}
	group.Wait()
	if kept, err := len(c.entries), c.Close(); kept != Capacity || err != nil {
		t.Errorf("%d plans were kept, and Close gave %v; want %d and nil", kept, err, Capacity)
	}
}
