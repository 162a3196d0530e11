package conv

import (
	"sync"

	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/gpu/movement"
)

// HasDenseRows reports whether the neighbours along a row of some images are neighbours in memory.
func HasDenseRows(o *gpu.Operand) bool { return o.Strides[3] == 1 || o.Shape[3] == 1 || o.Len() == 0 }

// HasChannelsLast reports whether some images, or filters, have several channels, which are neighbours in memory.
func HasChannelsLast(o *gpu.Operand) bool { return o.Strides[1] == 1 && o.Shape[1] > 1 }

// IsDenseChannelsLast reports whether o would be dense with its axes in the order NHWC.
func IsDenseChannelsLast(o *gpu.Operand) bool {
	shape, strides := [...]int{o.Shape[1], o.Shape[3], o.Shape[2], o.Shape[0]}, [...]int{o.Strides[1], o.Strides[3], o.Strides[2], o.Strides[0]}
	stride, ok := joinAxes(shape[:], strides[:])
	return ok && stride == 1
}

// startsVectors reports whether channels are last, and each group of so many of them starts an aligned vector.
func startsVectors(o *gpu.Operand, channels int) bool {
	strides := 0
	if channels < o.Shape[1] {
		strides = channels
	}
	for _, axis := range [...]int{0, 2, 3} {
		if o.Shape[axis] > 1 {
			strides |= o.Strides[axis]
		}
	}
	return HasChannelsLast(o) && o.Len() > 0 && strides*o.DType.Size()%gpu.VectorBytes == 0 && o.Misalignment() == 0
}

// hasChannelVectors is [startsVectors] for groups that are whole vectors.
func hasChannelVectors(o *gpu.Operand, channels int) bool {
	return channels*o.DType.Size()%gpu.VectorBytes == 0 && startsVectors(o, channels)
}

// layoutsDiffer reports whether only one of two arrays has its channels last, and the other's layout matters.
func layoutsDiffer(a, b *gpu.Operand) bool {
	matters := func(o *gpu.Operand) bool { return o.Len() > 0 && o.Shape[1] > 1 && o.LenFrom(2) > 1 }
	return matters(a) && matters(b) && HasChannelsLast(a) != HasChannelsLast(b)
}

// joinAxes returns the stride of one axis that does the work of several, listed innermost first, if there is one.
func joinAxes(shape, strides []int) (stride int, ok bool) {
	stride, count := 1, 1
	for axis, dim := range shape {
		if dim > 1 && count == 1 {
			stride = strides[axis]
		} else if dim > 1 && strides[axis] != count*stride {
			return 0, false
		}
		count *= dim
	}
	return stride, true
}

// axes is room for two shapes or lists of strides, which would otherwise be allocated.
type axes [2][gpu.MaxMapRank]int

var axesPool = sync.Pool{New: func() any { return new(axes) }}

// scratchLike returns a dense array of o's shape, in either layout. Its strides are appended to room.
func (e Engine) scratchLike(o *gpu.Operand, channelsLast bool, room []int) (like gpu.Operand, err error) {
	channels, height, width := o.Shape[1], o.Shape[2], o.Shape[3]
	room = append(room, channels*height*width, height*width, width, 1)
	like.Shape, like.DType, like.Strides = o.Shape, e.DType, room
	if channelsLast {
		like.Strides[1], like.Strides[2], like.Strides[3] = 1, width*channels, channels
	}
	like.Memory, err = e.Scratch.Alloc(o.Len() * e.DType.Size())
	return like, err
}

func (e Engine) copy(dst, src *gpu.Operand) error {
	return movement.Copy(e.Queue, e.DType.Size(), dst.Shape, dst.Region, src.Region)
}

// relay replaces o with a copy, as from [Engine.scratchLike].
func (e Engine) relay(o *gpu.Operand, channelsLast bool, room []int) error {
	like, err := e.scratchLike(o, channelsLast, room)
	if err == nil {
		err = e.copy(&like, o)
	}
	*o = like
	return err
}

// layFactors copies the weights if they are not in the layout that a kernel reads, and the images if it wants their rows dense.
// Its neighbouring work-items would otherwise read far apart, which takes several times as long as the copy.
func (c *convolution) layFactors(channelsLast bool, room *axes) error {
	if c.groupInputs() <= 1 {
		return nil
	}
	if c.taps() > 1 && HasChannelsLast(&c.Weights) != channelsLast {
		if err := c.relay(&c.Weights, channelsLast, room[0][:0]); err != nil {
			return err
		}
	}
	if channelsLast || HasDenseRows(&c.src) {
		return nil
	}
	return c.relay(&c.src, false, room[1][:0])
}

// throughScratch runs c with its output in scratch memory, and copies that to the real one.
func (c convolution) throughScratch(channelsLast bool, run func(convolution) error) (err error) {
	dst, strides := c.dst, axesPool.Get().(*axes)
	defer axesPool.Put(strides)
	if c.dst, err = c.scratchLike(&dst, channelsLast, strides[0][:0]); err != nil {
		return err
	}
	if c.Residual != nil {
		residual := dst
		residual.Memory, residual.Offset = c.Residual, dst.Offset+c.ResidualShift
		if err := c.copy(&c.dst, &residual); err != nil {
			return err
		}
		c.Residual, c.ResidualShift = c.dst.Memory, 0
	}
	if err := run(c); err != nil {
		return err
	}
	return c.copy(&dst, &c.dst)
}
