package gemm

import (
	"testing"

	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/testkit/check"
)

// sharingB returns five dense 3×7 by 7×2 products with one B.
func sharingB() Product {
	p := Product{M: 3, N: 2, K: 7, Matrices: [3]Matrix{Out: {Line: 2, Step: 1}, A: {Line: 7, Step: 1}, B: {Line: 7, Step: 1}}}
	p.Batch.Reset([]int{5})
	for _, stride := range []int{Out: 6, A: 21, B: 0} {
		p.Batch.Add([]int{5}, []int{stride}, 0)
	}
	return p
}

func TestWhichBatchesBecomeOneProduct(t *testing.T) {
	for name, c := range map[string]struct {
		change func(p *Product)
		rows   int
	}{
		"dense":               {func(*Product) {}, 15},
		"a bias by column":    {func(p *Product) { p.Bias.Step = 1 }, 15},
		"a bias by row":       {func(p *Product) { p.Bias.Line = 1 }, 3},
		"a B for each":        {func(p *Product) { p.Batch.Strides[B][0] = 14 }, 3},
		"gaps between As":     {func(p *Product) { p.Batch.Strides[A][0] = 22 }, 3},
		"gaps in the results": {func(p *Product) { p.Batch.Strides[Out][0] = 7 }, 3},
	} {
		p := sharingB()
		c.change(&p)
		p.Simplify()
		check.Equal(t, name, [2]int{p.M, p.Batch.Len()}, [2]int{c.rows, 15 / c.rows})
	}
}

func TestDimensionsPastTheIndexLimitAreRefused(t *testing.T) {
	defer gpu.LowerIndexLimit(7)()
	p := sharingB()
	p.Simplify()
	check.OK(t, p.Fits())
	p.K++
	check.Equal(t, "a longer k", p.Fits(), errTooLarge)
}
