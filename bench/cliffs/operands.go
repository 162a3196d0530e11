package main

import (
	"fmt"

	"github.com/tenon/tenon/bench/internal/workload"
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

// A stock is random data that operands are views of. Making a GiB for each call would take longer than the call.
type stock map[tensor.DType]*tensor.Tensor

var inputStock, outputStock = stock{}, stock{}

// take returns a tensor like spec. Those at different positions start far apart, and overlap only if they are vast.
func (st stock) take(s *tensor.Scope, spec *tensor.Tensor, position int) *tensor.Tensor {
	const alignment, small = 1024, 1 << 20 // elements
	dt, n := spec.DType(), spec.Len()
	start := position * (min(n, *maxBytes/4/dt.Size()) + 2*alignment) / alignment * alignment
	if st[dt].Len() < start+n {
		length := max(2*(start+n), small)
		if length > 16*small {
			length = max(start+n, *maxBytes/dt.Size()/16*21)
		}
		st[dt].Release()
		st[dt] = s.Keep(s.Track(workload.Input{DType: dt.String(), Shape: []int{length}}.Create(target, 0)))
	}
	return s.Track(s.Track(st[dt].Narrow(0, start, n)).Reshape(spec.Shape()...))
}

// keepOnly gives back the large stocks of other dtypes.
func (st stock) keepOnly(dt tensor.DType) {
	for other, data := range st {
		if other != dt && bytesOf(data) > 64<<20 {
			data.Release()
			delete(st, other)
		}
	}
}

// specs returns a row's inputs and outputs, with no storage.
func specs(row workload.Row) (inputs, outputs []*tensor.Tensor, err error) {
	for _, in := range row.Inputs {
		spec, err := in.Spec(target)
		if err != nil {
			return nil, nil, err
		}
		inputs = append(inputs, spec)
	}
	report, err := ops.Explain(row.Op, inputs, row.Attrs)
	if err != nil {
		return nil, nil, err
	}
	if report.Fallback {
		return nil, nil, fmt.Errorf("%w on %v", dispatch.ErrNoKernel, target)
	}
	return inputs, report.Outputs, nil
}

func bytesOf(t *tensor.Tensor) int { return t.Len() * t.DType().Size() }

// using makes a row's operands, and returns what measure makes of the call and the bytes in its operands.
func using(row workload.Row, measure func(call func(), bytes int) float64) (float64, error) {
	inputs, outputs, err := specs(row)
	if err != nil {
		return 0, err
	}
	var s tensor.Scope
	defer s.Close()
	bytes := 0
	for i, in := range row.Inputs {
		if bytes += bytesOf(inputs[i]); in.Values == nil && in.Below == 0 {
			inputs[i] = inputStock.take(&s, inputs[i], i)
		} else {
			inputs[i] = s.Track(in.Create(target, i))
		}
	}
	if (row.Op == "Div" || row.Op == "Mod") && tensor.IntTypes.Has(inputs[1].DType()) {
		inputs[1] = s.Track(ops.Maximum(inputs[1], tensor.ScalarOf(inputs[1].DType(), 1)))
	}
	for i, spec := range outputs {
		bytes += bytesOf(spec)
		outputs[i] = outputStock.take(&s, spec, i)
	}
	if s.Err() != nil {
		return 0, s.Err()
	}
	into := ops.Into(outputs...)
	value := measure(func() { s.TrackAll(ops.Call(row.Op, inputs, row.Attrs, into)) }, bytes)
	s.Track(nil, target.Stream().Sync())
	return value, s.Err()
}
