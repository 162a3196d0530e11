package plan

import (
	"slices"
	"strings"

	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/core/record"
	"github.com/tenon/tenon/internal/core/view"
	"github.com/tenon/tenon/internal/kernels/fused"
	"github.com/tenon/tenon/ops/opdef"
	"github.com/tenon/tenon/tensor"
)

// baseOp returns the name of a call's op, which a fused product shares with the plain one.
func (s *step) baseOp() string { return strings.TrimPrefix(s.call.Op(), record.FusedPrefix) }

func isProduct(s *step) bool {
	return slices.Contains([]string{"Linear", "MixedLinear", "MatMul", "Conv2D"}, s.baseOp()) && tensor.FloatTypes.Has(tensor.DType(s.outputs[0].View().DType))
}

// streamedWeights returns the constant weights of a Linear on the host that has so few rows that its time goes to reading them.
func (s *step) streamedWeights() []byte {
	const fewRows = 8
	if s.kind != callStep || s.baseOp() != "Linear" && s.baseOp() != "MixedLinear" || !isConstant(s.inputs[1]) {
		return nil
	}
	if w := s.inputs[1].View(); s.device() == host && w.Device == host && w.Dense && s.outputs[0].View().Len <= fewRows*w.Shape[0] {
		return w.Bytes()
	}
	return nil
}

// epilogueOf returns what already follows a product.
func epilogueOf(s *step) fused.Epilogue {
	switch p := s.call.Params().(type) {
	case *opdef.LinearParams:
		return fused.Epilogue{Activation: p.Activation}
	case *opdef.Conv2DParams:
		return fused.Epilogue{Activation: p.Activation}
	case *fused.Epilogue:
		return *p
	case *fused.MixedLinearParams:
		return p.Epilogue
	case *fused.MatMulParams:
		return p.Epilogue
	case *fused.Conv2DParams:
		if s.inputs[fused.Other] != nil {
			return fused.Epilogue{Activation: p.Activation, Combine: numeric.AddThenActivate}
		}
		return fused.Epilogue{Activation: p.Activation}
	}
	return fused.Epilogue{Activation: "none"}
}

// withEpilogue returns the call of a product with another epilogue, or nil if its op cannot have that one.
func withEpilogue(s *step, e fused.Epilogue) record.Call {
	var op, params any = fused.Linear, &e
	switch p := s.call.Params().(type) {
	case *opdef.LinearParams:
		if p.Mixed {
			return mixedLinear(s, e, p.Precision)
		}
	case *fused.MixedLinearParams:
		return mixedLinear(s, e, p.Precision)
	case *opdef.MatMulParams:
		op, params = fused.MatMul, &fused.MatMulParams{MatMulParams: *p, Epilogue: e}
	case *fused.MatMulParams:
		op, params = fused.MatMul, &fused.MatMulParams{MatMulParams: p.MatMulParams, Epilogue: e}
	case *opdef.Conv2DParams:
		op, params = fused.Conv2D, &fused.Conv2DParams{Conv2DParams: *p}
	case *fused.Conv2DParams:
		op, params = fused.Conv2D, new(*p)
	}
	if conv, ok := params.(*fused.Conv2DParams); ok {
		if conv.Activation = e.Activation; e.Combine > numeric.AddThenActivate {
			return nil
		}
	}
	return record.NewFused(op, params, s.outputs[0].View().DType, s.call.Device())
}

func mixedLinear(s *step, e fused.Epilogue, precision string) record.Call {
	params := &fused.MixedLinearParams{Epilogue: e, Precision: precision}
	return record.NewFused(fused.MixedLinear, params, s.outputs[0].View().DType, s.call.Device(), s.inputs[1].View().DType)
}

// joinEpilogue makes an activation, a residual Add or a gate's Mul the end of the product before it.
func joinEpilogue(p pair) *step {
	row := rowOf(p.consumer)
	if p.needed || row == nil || !isProduct(p.producer) {
		return nil
	}
	e, out := epilogueOf(p.producer), inShapeOf(p.consumer.outputs[0], p.result())
	inputs := make([]*view.Handle, fused.Other+1)
	copy(inputs, p.producer.inputs)
	switch op := p.consumer.call.Op(); {
	case out == nil || !sameStrides(out, p.result()): // another layout could make the product slower
		return nil
	case row.Activation != "" && e.Activation == "none" && e.Combine <= numeric.AddThenActivate:
		e.Activation = row.Activation
	case e.Combine != numeric.Alone || op != "Add" && op != "Mul":
		return nil
	default:
		other := inShapeOf(p.consumer.inputs[1-p.input], p.result())
		if other == nil || !sameStrides(other, out) {
			return nil
		}
		if inputs[fused.Other], e.Combine = other, numeric.ActivateThenAdd; op == "Mul" {
			e.Combine = numeric.ActivateThenMultiply
		} else if e.Activation == "none" {
			e.Combine = numeric.AddThenActivate
		}
	}
	call := withEpilogue(p.producer, e)
	if call == nil {
		return nil
	}
	return &step{call: call, inputs: inputs, outputs: []*view.Handle{out}}
}

// joinAddAndNorm has a norm compute the sum that it reads, and store that too if it is needed.
func joinAddAndNorm(p pair) *step {
	var op any
	switch p.consumer.call.Op() {
	case "LayerNorm":
		op = fused.AddLayerNorm
	case "RMSNorm":
		op = fused.AddRMSNorm
	}
	if op == nil || p.input != 0 || p.producer.call.Op() != "Add" {
		return nil
	}
	out := p.consumer.outputs[0]
	s := &step{inputs: make([]*view.Handle, 4), outputs: []*view.Handle{out}}
	s.inputs[0], s.inputs[1] = inShapeOf(p.producer.inputs[0], out), inShapeOf(p.producer.inputs[1], out)
	copy(s.inputs[2:], p.consumer.inputs[1:])
	if p.needed {
		s.outputs = append(s.outputs, inShapeOf(p.result(), out))
	}
	if slices.ContainsFunc(slices.Concat(s.inputs[:2], s.outputs), func(h *view.Handle) bool { return h == nil || !h.View().Dense }) {
		return nil
	}
	s.call = record.NewFused(op, p.consumer.call.Params(), out.View().DType, p.consumer.call.Device())
	return s
}

// inShapeOf returns a view of h's elements, in their order, that has another's dtype and shape. It returns nil if there is none.
func inShapeOf(h, like *view.Handle) *view.Handle {
	v, want := h.View(), like.View()
	switch {
	case v.Device != want.Device || v.DType != want.DType || v.Len != want.Len:
		return nil
	case slices.Equal(v.Dims(), want.Dims()):
		return h
	case v.Dense:
		return reshaped(h, want)
	}
	return nil
}

// sameStrides is for views of one shape.
func sameStrides(a, b *view.Handle) bool {
	for axis, dim := range a.View().Dims() {
		if dim > 1 && a.View().Strides[axis] != b.View().Strides[axis] {
			return false
		}
	}
	return true
}
