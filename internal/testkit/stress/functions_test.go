package stress

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

// optionOf has the option that sets each optional attribute.
var optionOf = map[string]any{
	"perm": ops.Perm, "mode": ops.Mode, "value": ops.Value[int], "approximate": ops.Approximate, "axes": ops.Axes, "keepdims": ops.KeepDims,
	"activation": ops.Activation, "strides": ops.Strides, "pads": ops.Pads, "dilations": ops.Dilations, "groups": ops.Groups,
	"causal": ops.Causal, "scale": ops.Scale, "combine": ops.Combine,
	"correction": ops.Correction, "descending": ops.Descending, "rightmost": ops.Rightmost, "align_corners": ops.AlignCorners,
	"antialias": ops.Antialias, "output_padding": ops.OutputPadding, "precision": ops.Precision, "interleaved": ops.Interleaved,
}

func invoke(f reflect.Value, args ...reflect.Value) []reflect.Value {
	if f.Type().IsVariadic() {
		return f.CallSlice(args)
	}
	return f.Call(args[:f.Type().NumIn()])
}

// throughFunction makes c with its op's function, which takes the inputs, the required attributes and then options.
func (c call) throughFunction(f reflect.Value, op dispatch.OpInfo, opts ...ops.Option) (outputs []*tensor.Tensor, err error) {
	var args []reflect.Value
	for i := range op.Inputs {
		var arg any = (*tensor.Tensor)(nil)
		switch {
		case op.Inputs[i].Variadic:
			arg = c.inputs[i:]
		case f.Type().In(i) == reflect.TypeFor[[]int]():
			var list []int
			for _, value := range check.Must(tensor.Values[int64](c.inputs[i])) {
				list = append(list, int(value))
			}
			arg = list
		case i < len(c.inputs):
			arg = c.inputs[i]
		}
		args = append(args, reflect.ValueOf(arg))
	}
	for _, attribute := range op.Attributes {
		if value, given := c.attrs[attribute.Name]; !attribute.Optional {
			args = append(args, reflect.ValueOf(value))
		} else if given {
			opts = append(opts, invoke(reflect.ValueOf(optionOf[attribute.Name]), reflect.ValueOf(value))[0].Interface().(ops.Option))
		}
	}
	for _, result := range invoke(f, append(args, reflect.ValueOf(opts))...) {
		switch result := result.Interface().(type) {
		case *tensor.Tensor:
			outputs = append(outputs, result)
		case []*tensor.Tensor:
			outputs = result
		case error:
			err = result
		}
	}
	return outputs, err
}

// The conformance suite and the case files run ops by name, so they would miss a function that is wired wrongly.
func TestEachFunctionAgreesWithCall(t *testing.T) {
	functions, calls, used := callables(), validCalls(), map[string]bool{}
	for _, op := range dispatch.Ops() {
		for _, c := range calls {
			if c.op != op.Name {
				continue
			}
			f := functions["ops."+op.Name]
			got, want := check.Must(c.throughFunction(f, op)), check.Must(ops.Call(c.op, c.inputs, c.attrs))
			check.Equal(t, c.String(), fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want))
			refusal := check.ErrOf(c.throughFunction(f, op, ops.Kernel("absent")))
			check.Contains(t, " "+fmt.Sprint(refusal), " "+op.Name+": no kernel")
			for name := range c.attrs {
				used[name] = true
			}
		}
		for _, attribute := range op.Attributes {
			check.Equal(t, "whether a call sets "+attribute.Name, used[attribute.Name], true)
		}
	}
}
