package main

import (
	"slices"

	gorgonia "gorgonia.org/tensor"

	"github.com/tenon/tenon/tensor"
)

type dense = gorgonia.Dense

// wrap returns a tensor over data, or nil for a dtype that gorgonia lacks. It can move 16-bit floats as integers.
func wrap(dt tensor.DType, data []byte, shape ...int) *dense {
	backing, ok := map[tensor.DType]any{
		tensor.U8: data, tensor.I16: as[int16](data), tensor.F16: as[uint16](data), tensor.BF16: as[uint16](data),
		tensor.I64: as[int](data), tensor.F32: as[float32](data), tensor.F64: as[float64](data),
	}[dt]
	if !ok {
		return nil
	}
	return gorgonia.New(gorgonia.WithShape(shape...), gorgonia.WithBacking(backing))
}

// newLike returns a tensor of zeros.
func newLike(t *tensor.Tensor, shape ...int) *dense {
	return wrap(t.DType(), make([]byte, t.Len()*t.DType().Size()), shape...)
}

func gorgoniaWays(p *problem) (makers []func() way) {
	var inputs []*dense
	for i, t := range p.inputs {
		inputs = append(inputs, wrap(t.DType(), p.data[i], t.Shape()...))
	}
	if slices.Contains(inputs, nil) {
		return nil
	}
	calls := gorgoniaMoves(p, inputs)
	if dt := p.inputs[0].DType(); dt == tensor.F32 || dt == tensor.F64 {
		calls = append(calls, gorgoniaArithmetic(p, inputs)...)
	}
	for _, call := range calls {
		makers = append(makers, func() way {
			return func() []byte {
				y := must(call()).(*dense)
				return y.Raw
			}
		})
	}
	return makers
}

type gorgoniaCall = func() (gorgonia.Tensor, error)

func gorgoniaMoves(p *problem, inputs []*dense) []gorgoniaCall {
	x := inputs[0]
	switch p.Op {
	case "Slice", "StridedSlice":
		var window []gorgonia.Slice
		for _, r := range p.runs() {
			if r.reversed {
				return nil
			}
			window = append(window, gorgonia.S(r.start, min(r.end+r.step-1, p.inputs[0].Dim(len(window))), r.step))
		}
		view := must(x.Slice(window...))
		y := newLike(p.want, view.Shape()...)
		return []gorgoniaCall{
			func() (gorgonia.Tensor, error) { return y, gorgonia.Copy(y, view) },
			func() (gorgonia.Tensor, error) { return view.Materialize(), nil },
		}
	case "Transpose":
		view, y := x.ShallowClone(), newLike(p.want, p.want.Shape()...)
		check(view.T(p.permutation()...))
		return []gorgoniaCall{
			func() (gorgonia.Tensor, error) { return y, gorgonia.Copy(y, view) },
			func() (gorgonia.Tensor, error) { return gorgonia.Transpose(x, p.permutation()...) },
		}
	case "Concat":
		return []gorgoniaCall{func() (gorgonia.Tensor, error) { return x.Concat(p.axis(), inputs[1:]...) }}
	case "Gather":
		reuse := gorgonia.WithReuse(newLike(p.want, p.want.Shape()...))
		return []gorgoniaCall{func() (gorgonia.Tensor, error) { return gorgonia.ByIndices(x, inputs[1], p.axis(), reuse) }}
	case "Pad":
		var middle []gorgonia.Slice
		for axis, before := range p.list("before") {
			middle = append(middle, gorgonia.S(before, before+x.Shape()[axis]))
		}
		y := newLike(p.want, p.want.Shape()...)
		inside := must(y.Slice(middle...))
		return []gorgoniaCall{func() (gorgonia.Tensor, error) {
			y.Zero()
			return y, gorgonia.Copy(inside, x)
		}}
	}
	return nil
}

func gorgoniaArithmetic(p *problem, inputs []*dense) []gorgoniaCall {
	x, y := inputs[0], newLike(p.want, p.want.Shape()...)
	reuse := gorgonia.WithReuse(y)
	var call gorgoniaCall
	switch p.Op {
	case "Add", "Mul":
		op, b := map[string]func(a, b any, opts ...gorgonia.FuncOpt) (gorgonia.Tensor, error){"Add": gorgonia.Add, "Mul": gorgonia.Mul}[p.Op], inputs[1]
		call = func() (gorgonia.Tensor, error) { return op(x, b, reuse) }
		if width := b.Size(); width < x.Size() { // it does not broadcast, so repeat the row or the column
			shape, axis := []int{x.Size() / width, width}, 0
			if p.inputs[1].Dim(-1) == 1 {
				shape, axis = []int{width, x.Size() / width}, 1
			}
			repeats, wide := shape[axis], newLike(p.want, shape...)
			check(x.Reshape(shape...))
			check(y.Reshape(shape...))
			shape[axis] = 1
			check(b.Reshape(shape...))
			call = func() (gorgonia.Tensor, error) {
				return op(x, must(gorgonia.RepeatReuse(b, wide, axis, repeats)), reuse)
			}
		}
	case "Exp":
		call = func() (gorgonia.Tensor, error) { return gorgonia.Exp(x, reuse) }
	case "Tanh":
		call = func() (gorgonia.Tensor, error) { return gorgonia.Tanh(x, reuse) }
	case "Softmax":
		call = func() (gorgonia.Tensor, error) { return gorgonia.SoftMax(x, p.axis(), reuse) }
	case "Sum":
		call = func() (gorgonia.Tensor, error) { return x.Sum(p.list("axes")...) }
	case "Max":
		call = func() (gorgonia.Tensor, error) { return x.Max(p.list("axes")...) }
	case "ArgMax":
		call = func() (gorgonia.Tensor, error) { return x.Argmax(p.axis()) }
	case "MatMul":
		call = gorgoniaProducts(p, y)
	case "Linear":
		if len(inputs) > 2 || p.Attrs["activation"] != nil {
			return nil
		}
		if weight := inputs[1]; x.Size() == p.inputs[0].Dim(-1) {
			check(x.Reshape(x.Size()))
			call = func() (gorgonia.Tensor, error) { return weight.MatVecMul(x, reuse) }
		} else {
			check(weight.T())
			call = func() (gorgonia.Tensor, error) { return x.MatMul(weight, reuse) }
		}
	default:
		return nil
	}
	return []gorgoniaCall{call}
}

// gorgoniaProducts multiplies a batch one matrix at a time.
func gorgoniaProducts(p *problem, y *dense) gorgoniaCall {
	matrices := func(t *tensor.Tensor, data []byte) (all []*dense) {
		for part := range slices.Chunk(data, t.Dim(-2)*t.Dim(-1)*t.DType().Size()) {
			all = append(all, wrap(t.DType(), part, t.Dim(-2), t.Dim(-1)))
		}
		return all
	}
	a, b, c := matrices(p.inputs[0], p.data[0]), matrices(p.inputs[1], p.data[1]), matrices(p.want, y.Raw)
	return func() (gorgonia.Tensor, error) {
		for i := range c {
			must(a[i].MatMul(b[i], gorgonia.WithReuse(c[i])))
		}
		return y, nil
	}
}
