package opdef

import (
	"fmt"
	"math"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/core/view"
	"github.com/tenon/tenon/tensor"
)

// ReduceParams say which axes a reduction removes.
type ReduceParams struct {
	Axes     []int `attr:"axes,optional"` // as the caller gave them; see Reduced
	KeepDims bool  `attr:"keepdims,optional"`

	Reduced [tensor.MaxRank]bool // by the input's axis
}

// These take input. It can be empty for Sum, Prod and Mean, whose outputs are then 0, 1 and NaN.
// The output of Sum and Prod has the type variable Out, which a kernel must name to get bools and narrow integers.
var (
	Sum  = widening("Sum", checkReduce)
	Prod = widening("Prod", checkReduce)
	Mean = oneToOne("Mean", tensor.FloatTypes, checkReduce)
	Max  = oneToOne("Max", tensor.RealTypes, checkExtreme)
	Min  = oneToOne("Min", tensor.RealTypes, checkExtreme)
)

// These take input, which can be empty. Their outputs are then false and true.
var (
	Any = oneToOne("Any", boolType, checkReduce)
	All = oneToOne("All", boolType, checkReduce)
)

// VarParams are [ReduceParams], and what to take from the count before dividing by it.
type VarParams struct {
	Axes       []int `attr:"axes,optional"`
	KeepDims   bool  `attr:"keepdims,optional"`
	Correction int   `attr:"correction,optional"`

	Reduced [tensor.MaxRank]bool
	Divisor float64 // the count less the correction. It is NaN if that is not positive, or the count is 0
}

// Var takes input, which can be empty.
var Var = oneToOne("Var", tensor.FloatTypes, checkVar)

func checkVar(c *dispatch.Check, p *VarParams) error {
	reduce := ReduceParams{Axes: p.Axes, KeepDims: p.KeepDims}
	if err := checkReduce(c, &reduce); err != nil {
		return err
	}
	count := 1.0
	for axis, dim := range c.Input(0).Shape() {
		if reduce.Reduced[axis] {
			count *= float64(dim)
		}
	}
	if p.Reduced, p.Divisor = reduce.Reduced, count-float64(p.Correction); p.Divisor <= 0 || count == 0 {
		p.Divisor = math.NaN()
	}
	return nil
}

var unsignedTypes = tensor.SetOf(tensor.U8, tensor.U16, tensor.U32, tensor.U64)

// widening defines an op that gives bools and integers a 64-bit result, as NumPy does.
func widening[P any](name string, check func(*dispatch.Check, *P) error) *dispatch.Op[P] {
	return dispatch.Define(dispatch.Definition[P]{
		Name: name, Inputs: oneInput, Outputs: of("Out", "output"), Check: check,
		Types: dispatch.Types{"T": tensor.RealTypes | boolType, "Out": tensor.FloatTypes | tensor.SetOf(tensor.I64, tensor.U64)},
		Promotion: dispatch.Promotion{From: "T", To: "Out", DType: func(dt tensor.DType) tensor.DType {
			switch {
			case tensor.FloatTypes.Has(dt):
				return dt
			case unsignedTypes.Has(dt):
				return tensor.U64
			}
			return tensor.I64
		}},
	})
}

func checkReduce(c *dispatch.Check, p *ReduceParams) (err error) {
	if p.Reduced, err = view.AxisSet("axes", p.Axes, c.Input(0).Rank()); err == nil {
		addReduced(c, &p.Reduced, p.KeepDims)
	}
	return err
}

func checkExtreme(c *dispatch.Check, p *ReduceParams) error {
	if err := checkReduce(c, p); err != nil {
		return err
	}
	return needElements(c, &p.Reduced)
}

func addReduced(c *dispatch.Check, reduced *[tensor.MaxRank]bool, keepDims bool) {
	var space dims
	shape := space[:0]
	for axis, dim := range c.Input(0).Shape() {
		switch {
		case !reduced[axis]:
			shape = append(shape, dim)
		case keepDims:
			shape = append(shape, 1)
		}
	}
	c.AddOutput(shape...)
}

func needElements(c *dispatch.Check, reduced *[tensor.MaxRank]bool) error {
	shape := c.Input(0).Shape()
	for axis, dim := range shape {
		if reduced[axis] && dim == 0 {
			return fmt.Errorf("axis %d of shape %v is empty, want at least one element to choose from", axis, shape)
		}
	}
	return nil
}

// ArgParams name the axis that ArgMax or ArgMin searches.
type ArgParams struct {
	Axis     int  `attr:"axis"`
	KeepDims bool `attr:"keepdims,optional"`
}

// These take input, and give int64.
var (
	ArgMax = argExtreme("ArgMax")
	ArgMin = argExtreme("ArgMin")
)

var realWithPositions = dispatch.Types{"T": tensor.RealTypes, "Index": int64Type}

func argExtreme(name string) *dispatch.Op[ArgParams] {
	return dispatch.Define(dispatch.Definition[ArgParams]{
		Name: name, Inputs: oneInput, Outputs: of("Index", "output"), Types: realWithPositions,
		Check: func(c *dispatch.Check, p *ArgParams) error {
			if err := resolveAxis(c, &p.Axis); err != nil {
				return err
			}
			var reduced [tensor.MaxRank]bool
			reduced[p.Axis] = true
			addReduced(c, &reduced, p.KeepDims)
			return needElements(c, &reduced)
		},
	})
}

// CumSumParams name the axis to sum along.
type CumSumParams struct {
	Axis int `attr:"axis"`
}

// CumSum takes input. Its output has the type variable Out, as that of [Sum] does.
var CumSum = widening("CumSum", checkCumSum)

func checkCumSum(c *dispatch.Check, p *CumSumParams) error {
	return alongAxis(c, &p.Axis)
}

// TopKParams say how many values to keep along which axis.
type TopKParams struct {
	Axis int `attr:"axis"`
	K    int `attr:"k"`
}

// TopK takes input, and gives values and int64 indices.
var TopK = dispatch.Define(dispatch.Definition[TopKParams]{
	Name:    "TopK",
	Inputs:  oneInput,
	Outputs: append(of("T", "values"), of("Index", "indices")...),
	Types:   realWithPositions,
	Check:   checkTopK,
})

func checkTopK(c *dispatch.Check, p *TopKParams) error {
	if err := resolveAxis(c, &p.Axis); err != nil {
		return err
	}
	var space dims
	shape := shapeOf(c.Input(0), &space)
	if dim := shape[p.Axis]; p.K < 0 || p.K > dim {
		return fmt.Errorf("k is %d, want it in [0, %d] for axis %d of shape %v", p.K, dim, p.Axis, c.Input(0).Shape())
	}
	shape[p.Axis] = p.K
	c.AddOutput(shape...)
	c.AddOutput(shape...)
	return nil
}
