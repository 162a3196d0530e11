package opdef

import (
	"fmt"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/tensor"
)

// SortParams name the axis to sort along, and the direction.
type SortParams struct {
	Axis       int  `attr:"axis"`
	Descending bool `attr:"descending,optional"`
}

// Sort takes input, and gives values and int64 indices.
var Sort = dispatch.Define(dispatch.Definition[SortParams]{
	Name:    "Sort",
	Inputs:  oneInput,
	Outputs: append(of("T", "values"), of("Index", "indices")...),
	Types:   realWithPositions,
	Check: func(c *dispatch.Check, p *SortParams) error {
		c.AddOutput(c.Input(0).Shape()...)
		return alongAxis(c, &p.Axis)
	},
})

// SearchSortedParams say on which side of its equals a value belongs.
type SearchSortedParams struct {
	Rightmost bool `attr:"rightmost,optional"`
}

// SearchSorted takes sorted and values, and gives int64. The first can be empty while the output is not.
var SearchSorted = dispatch.Define(dispatch.Definition[SearchSortedParams]{
	Name: "SearchSorted", Inputs: of("T", "sorted", "values"), Outputs: of("Index", "output"), Types: realWithPositions,
	Check: func(c *dispatch.Check, _ *SearchSortedParams) error {
		if c.Input(0).Rank() != 1 {
			return fmt.Errorf("sorted has shape %v, want a vector", c.Input(0).Shape())
		}
		c.AddOutput(c.Input(1).Shape()...)
		return nil
	},
})

// NonZeroParams is empty. The count is the length of the output's first axis.
type NonZeroParams struct{}

// NonZero takes input, and gives int64. Its shape rule counts the elements before the kernel runs. A kernel must stay
// within the output even if it finds more, as it can when the caller changes the input meanwhile.
var NonZero = dispatch.Define(dispatch.Definition[NonZeroParams]{
	Name: "NonZero", Inputs: oneInput, Outputs: of("Index", "output"),
	Types: dispatch.Types{"T": tensor.RealTypes | boolType, "Index": int64Type},
	Check: func(c *dispatch.Check, _ *NonZeroParams) error {
		count, err := c.Measure(0, countNonZero)
		if err == nil {
			c.AddOutput(count, c.Input(0).Rank())
		}
		return err
	},
})

func countNonZero(x *tensor.Tensor, opts []dispatch.Option) (_ int, err error) {
	if x.DType() != tensor.Bool {
		cast := Cast.NewRequest()
		cast.Params.To = tensor.Bool
		cast.Input(x)
		if x, err = cast.Run(opts); err != nil {
			return 0, err
		}
		defer x.Release()
	}
	sum := Sum.NewRequest()
	sum.Input(x)
	total, err := sum.Run(opts)
	if err != nil {
		return 0, err
	}
	defer total.Release()
	count, err := tensor.Item[int64](total)
	return int(count), err
}
