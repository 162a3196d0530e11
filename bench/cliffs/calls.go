package main

import (
	"github.com/tenon/tenon/bench/internal/workload"
	"github.com/tenon/tenon/tensor"
)

type attrs = map[string]any

// A kind is a call on a matrix of any size.
type kind struct {
	name   string
	dtypes []tensor.DType // that take different paths
	row    func(dt tensor.DType, rows, columns int) workload.Row
}

var (
	widths  = []tensor.DType{tensor.U8, tensor.F16, tensor.F32, tensor.F64, tensor.C128}
	numbers = []tensor.DType{tensor.U8, tensor.BF16, tensor.F32, tensor.F64}
	floats  = numbers[1:]
)

func array(dt tensor.DType, shape ...int) workload.Input {
	return workload.Input{DType: dt.String(), Shape: shape}
}

func list(values ...int) workload.Input { return workload.Input{DType: "int64", Values: values} }

func indices(below int, shape ...int) workload.Input {
	return workload.Input{DType: "int64", Shape: shape, Below: below}
}

func call(op string, a attrs, inputs ...workload.Input) workload.Row {
	return workload.Row{Op: op, Attrs: a, Inputs: inputs}
}

// unary returns the kind of an op that takes the matrix alone.
func unary(name, op string, dtypes []tensor.DType, a attrs) kind {
	return kind{name, dtypes, func(dt tensor.DType, r, c int) workload.Row { return call(op, a, array(dt, r, c)) }}
}

var kinds = []kind{
	{"Slice", widths, func(dt tensor.DType, r, c int) workload.Row {
		return call("Slice", nil, array(dt, r, c+2), list(0, 1), list(r, c))
	}},
	{"EverySecond", widths, func(dt tensor.DType, r, c int) workload.Row {
		return call("StridedSlice", nil, array(dt, r, 2*c), list(0, 0), list(r, 2*c), list(1, 2))
	}},
	{"Reverse", widths, func(dt tensor.DType, r, c int) workload.Row {
		return call("StridedSlice", nil, array(dt, r, c), list(0, -1), list(r, -c-1), list(1, -1))
	}},
	unary("Transpose", "Transpose", widths, nil),
	{"TransposeBack", widths, func(dt tensor.DType, r, c int) workload.Row { return call("Transpose", nil, array(dt, c, r)) }},
	{"SwapOuter", widths, func(dt tensor.DType, r, c int) workload.Row {
		return call("Transpose", attrs{"perm": []int{1, 0, 2}}, array(dt, root(r), r/root(r), c))
	}},
	{"Concat", widths, func(dt tensor.DType, r, c int) workload.Row {
		return call("Concat", attrs{"axis": 1}, array(dt, (r+1)/2, c), array(dt, (r+1)/2, c))
	}},
	unary("Pad", "Pad", widths, attrs{"before": []int{1, 1}, "after": []int{1, 1}}),
	{"GatherRows", widths, func(dt tensor.DType, r, c int) workload.Row {
		return call("Gather", attrs{"axis": 0}, array(dt, min(r, 1000), c), indices(min(r, 1000), r))
	}},
	{"GatherColumns", widths, func(dt tensor.DType, r, c int) workload.Row {
		return call("Gather", attrs{"axis": 1}, array(dt, r, c), indices(c, c))
	}},
	{"Add", numbers, func(dt tensor.DType, r, c int) workload.Row {
		return call("Add", nil, array(dt, r, c), array(dt, r, c))
	}},
	{"AddRow", numbers, func(dt tensor.DType, r, c int) workload.Row { return call("Add", nil, array(dt, r, c), array(dt, c)) }},
	{"AddColumn", numbers, func(dt tensor.DType, r, c int) workload.Row {
		return call("Add", nil, array(dt, r, c), array(dt, r, 1))
	}},
	{"AddOuter", numbers, func(dt tensor.DType, r, c int) workload.Row { return call("Add", nil, array(dt, r, 1), array(dt, c)) }},
	{"AddMiddle", numbers, func(dt tensor.DType, r, c int) workload.Row {
		return call("Add", nil, array(dt, (r+2)/3, 3, c), array(dt, (r+2)/3, 1, c))
	}},
	{"Where", numbers, func(dt tensor.DType, r, c int) workload.Row {
		return call("Where", nil, array(tensor.Bool, r, 1), array(dt, r, c), array(dt))
	}},
	{"Tile", widths, func(dt tensor.DType, r, c int) workload.Row {
		return call("Tile", attrs{"repeats": []int{1, 3}}, array(dt, (r+2)/3, c))
	}},
	{"TakeAlong", widths, func(dt tensor.DType, r, c int) workload.Row {
		return call("TakeAlong", attrs{"axis": 1}, array(dt, r, c), indices(c, r, c))
	}},
	{"SumMiddle", numbers, func(dt tensor.DType, r, c int) workload.Row {
		return call("Sum", attrs{"axes": []int{1}}, array(dt, (r+2)/3, 3, c))
	}},
	{"SumOuterAndInner", numbers, func(dt tensor.DType, r, c int) workload.Row {
		return call("Sum", attrs{"axes": []int{0, 2}}, array(dt, (r+2)/3, 3, c))
	}},
	{"SwapInner", widths, func(dt tensor.DType, r, c int) workload.Row {
		return call("Transpose", attrs{"perm": []int{0, 2, 1}}, array(dt, (r+c-1)/c, c, c))
	}},
	unary("Exp", "Exp", floats, nil),
	unary("SumAll", "Sum", numbers, nil),
	unary("SumRows", "Sum", numbers, attrs{"axes": []int{1}}),
	unary("SumColumns", "Sum", numbers, attrs{"axes": []int{0}}),
	unary("MaxRows", "Max", numbers, attrs{"axes": []int{1}}),
	unary("ArgMaxRows", "ArgMax", numbers, attrs{"axis": 1}),
	unary("ArgMaxColumns", "ArgMax", numbers, attrs{"axis": 0}),
	unary("CumSumRows", "CumSum", numbers, attrs{"axis": 1}),
	unary("CumSumColumns", "CumSum", numbers, attrs{"axis": 0}),
	unary("SoftmaxRows", "Softmax", floats, attrs{"axis": 1}),
	unary("SoftmaxColumns", "Softmax", floats, attrs{"axis": 0}),
	{"LayerNorm", floats, func(dt tensor.DType, r, c int) workload.Row {
		return call("LayerNorm", attrs{"epsilon": 1e-5}, array(dt, r, c), array(dt, c), array(dt, c))
	}},
	{"TopK", floats, func(dt tensor.DType, r, c int) workload.Row {
		return call("TopK", attrs{"axis": 1, "k": min(c, 2)}, array(dt, r, c))
	}},
}
