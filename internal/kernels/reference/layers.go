package reference

import (
	"math"
	"slices"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/core/hostmem"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/kernels/table"
	"github.com/tenon/tenon/ops/opdef"
	"github.com/tenon/tenon/tensor"
)

func init() {
	products := byKind[opdef.MatMulParams]{signed: matMul[int64], floats: matMul[float64], complexes: matMul[complex128]}
	registerOptingIn(opdef.MatMul, products.run, dispatch.Types{"Out": everyType})
	registerOptingIn(opdef.Linear, linear, dispatch.Types{"Weight": everyType}, opdef.MixedWeight)
	register(opdef.Conv2D, conv2D)
	register(opdef.ConvTranspose2D, convTranspose2D)
	register(opdef.MaxPool2D, pool(slices.Max[[]float64]))
	register(opdef.AvgPool2D, pool(mean))
	register(opdef.Attention, attention)
}

func dot[V number](a, b []V) V {
	products := hostmem.Scratch[V](len(a))
	for i := range products {
		products[i] = a[i] * b[i]
	}
	return sum(products)
}

// row returns the n'th run of a length in an array.
func (a array[V]) row(n, length int) []V { return a.read(line{n * length, 1, length}) }

func matMul[V number](c *dispatch.Call, p *opdef.MatMulParams) {
	a, b, y := arrayOf[V](c.Input(0)), arrayOf[V](c.Input(1)), arrayOf[V](c.Output(0))
	batchOf := func(o *dispatch.Operand) []int { return o.Shape()[:max(o.Rank()-2, 0)] }
	batchA, batchB := batchOf(c.Input(0)), batchOf(c.Input(1))
	for n, index := range indices(c.Output(0).Shape()[:max(len(batchA), len(batchB))]) {
		for j := range p.N {
			column := b.read(line{positionOf(index, batchB)*p.K*p.N + j, p.N, p.K})
			for i := range p.M {
				y.set((n*p.M+i)*p.N+j, dot(a.row(positionOf(index, batchA)*p.M+i, p.K), column))
			}
		}
	}
}

// epilogue returns what Linear and Conv2D do to a sum for an output channel.
func epilogue(c *dispatch.Call, activation string) func(total float64, channel int) float64 {
	activate := same[float64]
	if row := table.Activation(activation); row != nil {
		activate = Functions[row.Name]
	}
	if c.Input(2) == nil {
		return func(total float64, _ int) float64 { return activate(total) }
	}
	bias := arrayOf[float64](c.Input(2))
	return func(total float64, channel int) float64 { return activate(total + bias.get(channel)) }
}

func linear(c *dispatch.Call, p *opdef.LinearParams) {
	x, weight, y := arrayOf[float64](c.Input(0)), arrayOf[float64](c.Input(1)), arrayOf[float64](c.Output(0))
	outputs, inputs, finish := c.Input(1).Shape()[0], c.Input(1).Shape()[1], epilogue(c, p.Activation)
	for channel := range outputs {
		weights := weight.row(channel, inputs)
		for row := range c.Output(0).Len() / outputs {
			y.set(row*outputs+channel, finish(dot(x.row(row, inputs), weights), channel))
		}
	}
}

// pixel returns where a tap of the window at an output index falls in a channel of the images, unless that is in the padding.
func pixel(images, index []int, channel, tapY, tapX int, strides, pads []int) (position int, inside bool) {
	y, x := index[2]*strides[0]-pads[0]+tapY, index[3]*strides[1]-pads[1]+tapX
	return ((index[0]*images[1]+channel)*images[2]+y)*images[3] + x, y >= 0 && y < images[2] && x >= 0 && x < images[3]
}

func conv2D(c *dispatch.Call, p *opdef.Conv2DParams) {
	x, weight, filters := arrayOf[float64](c.Input(0)), arrayOf[float64](c.Input(1)), c.Input(1).Shape()
	patch, finish := hostmem.Scratch[float64](numeric.Product(filters[1:])), epilogue(c, p.Activation)
	compute(c, func(index []int) float64 {
		first := index[1] / (filters[0] / p.Groups) * filters[1]
		clear(patch)
		for i, tap := range indices(filters[1:]) {
			position, inside := pixel(c.Input(0).Shape(), index, first+tap[0], tap[1]*p.Dilations[0], tap[2]*p.Dilations[1], p.Strides, p.Pads)
			if inside {
				patch[i] = x.get(position)
			}
		}
		return finish(dot(patch, weight.row(index[1], len(patch))), index[1])
	})
}

// convTranspose2D sums, for each output, over the taps that put a pixel of the input there.
func convTranspose2D(c *dispatch.Call, p *opdef.ConvTranspose2DParams) {
	x, weight, images, filters := arrayOf[float64](c.Input(0)), arrayOf[float64](c.Input(1)), c.Input(0).Shape(), c.Input(1).Shape()
	taps := []int{filters[0] / p.Groups, filters[2], filters[3]}
	room, finish := hostmem.Scratch[float64](numeric.Product(taps)), epilogue(c, p.Activation)
	compute(c, func(index []int) float64 {
		products := room[:0]
		for _, tap := range indices(taps) {
			from, inside := [4]int{index[0], index[1]/filters[1]*taps[0] + tap[0]}, true
			for i := range 2 {
				offset := index[2+i] + p.Pads[i] - tap[1+i]*p.Dilations[i]
				from[2+i] = offset / p.Strides[i]
				inside = inside && offset >= 0 && offset%p.Strides[i] == 0 && from[2+i] < images[2+i]
			}
			if inside {
				products = append(products, x.get(positionOf(from[:], images))*weight.get(positionOf([]int{from[1], index[1], tap[1], tap[2]}, filters)))
			}
		}
		return finish(sum(products), index[1])
	})
}

func pool(fold func([]float64) float64) func(*dispatch.Call, *opdef.Pool2DParams) {
	return func(c *dispatch.Call, p *opdef.Pool2DParams) {
		x, images := arrayOf[float64](c.Input(0)), c.Input(0).Shape()
		room := hostmem.Scratch[float64](min(p.Kernel[0], images[2]) * min(p.Kernel[1], images[3]))
		compute(c, func(index []int) float64 {
			covered := room[:0]
			for _, tap := range indices(p.Kernel) {
				if position, inside := pixel(images, index, index[1], tap[0], tap[1], p.Strides, p.Pads); inside {
					covered = append(covered, x.get(position))
				}
			}
			return fold(covered)
		})
	}
}

func attention(c *dispatch.Call, p *opdef.AttentionParams) {
	q, k, v, y := arrayOf[float64](c.Input(0)), arrayOf[float64](c.Input(1)), arrayOf[float64](c.Input(2)), arrayOf[float64](c.Output(0))
	queries, values, masked := c.Input(0).Shape(), c.Input(2).Shape(), masking(c.Input(3))
	depth, keys, width := queries[3], values[2], values[3]
	for n, index := range indices(queries[:3]) {
		head := index[0]*values[1] + index[1]/(queries[1]/values[1])
		visible := keys
		if p.Causal {
			visible = max(index[2]+keys-queries[2]+1, 0)
		}
		scores, seen := hostmem.Scratch[float64](visible)[:0], hostmem.Scratch[int](visible)[:0] // of the keys that are not hidden
		for j := range visible {
			if score := masked(dot(q.row(n, depth), k.row(head*keys+j, depth))*p.Scale, []int{index[0], index[1], index[2], j}); !math.IsInf(score, -1) {
				scores, seen = append(scores, score), append(seen, head*keys+j)
			}
		}
		y.write(line{n * width, 1, width}, attend(scores, v, seen, width))
	}
}

// attend returns the mean of some rows of v, weighted by the softmax of their scores, or zeros if there are none.
func attend(scores []float64, v array[float64], rows []int, width int) []float64 {
	result := hostmem.Scratch[float64](width)
	if len(rows) == 0 {
		return result
	}
	greatest := slices.Max(scores)
	weights := mapped(scores, func(score float64) float64 { return numeric.Exp(score - greatest) })
	for i := range result {
		column := mapped(rows, func(row int) float64 { return v.get(row*width + i) })
		total, divisor := withHeadroom(column, func(column []float64) float64 { return dot(weights, column) })
		result[i] = numeric.RestoreMean(total/sum(weights), divisor, math.MaxFloat64)
	}
	return result
}

// masking returns what a mask does to the score at an index.
func masking(mask *dispatch.Operand) func(score float64, index []int) float64 {
	switch {
	case mask == nil:
		return func(score float64, _ []int) float64 { return score }
	case mask.DType() != tensor.Bool:
		added := broadcast[float64](mask)
		return func(score float64, index []int) float64 {
			if math.IsInf(added(index), -1) {
				return math.Inf(-1)
			}
			return score + added(index)
		}
	}
	attends := broadcast[bool](mask)
	return func(score float64, index []int) float64 {
		if attends(index) {
			return score
		}
		return math.Inf(-1)
	}
}
