package movement_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/loop"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/gpu/movement"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/internal/testkit/gputest"
	"github.com/tenon/tenon/tensor"
)

// checkScatter scatters count rows of int32 into dim of them.
func checkScatter(t *testing.T, d *gputest.Device, combine loop.Combine, dim, columns, count int) {
	t.Helper()
	r := rand.New(rand.NewPCG(5, 6))
	want, updates, indices := make([]int32, dim*columns), make([]int32, count*columns), make([]int32, count)
	operand := func(values []int32) gpu.Operand {
		return gpu.Operand{Region: driver.Region{Memory: gputest.Upload(t, d, values)}, DType: tensor.I32}
	}
	dst := operand(want)
	for i := range indices {
		indices[i] = r.Int32N(int32(dim))
		for j := range columns {
			to, update := &want[int(indices[i])*columns+j], r.Int32()
			if updates[i*columns+j] = update; combine == loop.Assign {
				*to = 0
			}
			*to += update
		}
	}
	s := loop.Scatter{Dim: dim, Stride: 4 * columns, Count: count, UpdateStep: 4 * columns, IndexStep: 4, IndexWidth: 4, Combine: combine}
	s.Slice.Reset([]int{columns})
	s.Slice.Operands, s.Slice.Strides[0][0], s.Slice.Strides[1][0] = 2, 4, 4
	check.OK(t, movement.Scatter(d.Queue, &s, dst, operand(updates), operand(indices), d.Arena(t), nil))
	if !slices.Equal(gputest.Download[int32](t, d, dst.Memory, len(want)), want) {
		t.Errorf("combine %d, %d rows of %d into %d: wrong", combine, count, columns, dim)
	}
}

func TestScatterInSmallGroupsAndPieces(t *testing.T) {
	defer gpu.LowerIndexLimit(30)()
	gputest.Each(t, func(t *testing.T, d *gputest.Device) {
		if d.Queue.DeviceInfo().Kind == driver.CPU {
			d = d.WithGroupSize(t, 8)
		}
		for _, combine := range []loop.Combine{loop.Assign, loop.Add} {
			checkScatter(t, d, combine, 4, 21, 6)
			checkScatter(t, d, combine, 7, 12, 2500)
			checkScatter(t, d, combine, 300, 21, 1500)
		}
	})
}
