package gpu

import (
	"embed"
	"math/bits"
	"strconv"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/loop"
)

//go:embed kernels
var copySources embed.FS

const elementsDepth = 4

var copyElements, fillElements = func() (copies, fills [5]*Kernel) {
	for i := range copies {
		width := strconv.Itoa(1 << i)
		m := Declare(Module{
			Name: "copy_elements_" + width, Files: copySources, Source: "kernels/copy_elements.cl",
			Defines: []string{"WIDTH=" + width, "DEPTH=" + strconv.Itoa(elementsDepth)},
		})
		copies[i], fills[i] = m.Kernel("copy_elements"), m.Kernel("fill_elements")
	}
	return copies, fills
}()

type elementsParams struct {
	offsets [2]int64
	value   [VectorBytes]byte
	count   uint32
	axes    Axes
	strides [2]Strides
}

// CopyStrided implements [driver.StridedCopier].
func (q *Queue) CopyStrided(width int, shape []int, dst, src driver.Region) error {
	var n loop.Nest
	n.Reset(shape)
	n.Add(shape, dst.Strides, dst.Offset)
	n.Add(shape, src.Strides, src.Offset)
	return q.eachElement(copyElements[bits.TrailingZeros(uint(width))], &n, nil, dst.Memory, src.Memory)
}

// Fill implements [driver.StridedCopier].
func (q *Queue) Fill(element []byte, shape []int, dst driver.Region) error {
	var n loop.Nest
	n.Reset(shape)
	n.Add(shape, dst.Strides, dst.Offset)
	return q.eachElement(fillElements[bits.TrailingZeros(uint(len(element)))], &n, element, dst.Memory)
}

func (q *Queue) eachElement(k *Kernel, n *loop.Nest, value []byte, memory ...driver.Memory) error {
	f, err := q.Function(k)
	if err != nil {
		return err
	}
	n.Simplify()
	for pieces := Split(n, IndexLimit()); pieces.Next(n); {
		p := elementsParams{count: uint32(n.Len())}
		copy(p.value[:], value)
		p.axes.Set(n.Shape[:n.Rank])
		for k := range n.Operands {
			p.offsets[k] = int64(n.Offsets[k])
			p.strides[k].Set(n.Strides[k][:n.Rank])
		}
		if err := Launch(q, f, CeilDiv(n.Len(), f.GroupSize*elementsDepth), &p, memory...); err != nil {
			return err
		}
	}
	return nil
}
