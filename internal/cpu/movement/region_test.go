package movement

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"
	"unsafe"

	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/core/numeric"
	simd "github.com/tenon/tenon/internal/simd/movement"
	"github.com/tenon/tenon/internal/testkit/guard"
)

// A layout is a copy to test.
type layout struct {
	width           int
	shape, dst, src []int
}

func (l layout) String() string {
	return fmt.Sprintf("width %d, shape %v, dst %v, src %v", l.width, l.shape, l.dst, l.src)
}

// span returns the bytes from a region's lowest element to its highest, and where in them it starts.
func (l layout) span(strides []int) (size, origin int) {
	for i, n := range l.shape {
		reach := max(n-1, 0) * strides[i] * l.width
		size, origin = size+numeric.Abs(reach), origin-min(reach, 0)
	}
	return size + l.width, origin
}

// visit calls f with the offsets of each element.
func (l layout) visit(axis, dst, src int, f func(dst, src int)) {
	if axis == len(l.shape) {
		f(dst, src)
		return
	}
	for i := range l.shape[axis] {
		l.visit(axis+1, dst+i*l.dst[axis]*l.width, src+i*l.src[axis]*l.width, f)
	}
}

func dense(shape ...int) []int {
	strides, stride := make([]int, len(shape)), 1
	for i := len(shape) - 1; i >= 0; i-- {
		strides[i], stride = stride, stride*shape[i]
	}
	return strides
}

// permuted is the transposition of a dense tensor.
func permuted(width int, shape []int, axes ...int) layout {
	l := layout{width: width}
	for _, axis := range axes {
		l.shape, l.src = append(l.shape, shape[axis]), append(l.src, dense(shape...)[axis])
	}
	l.dst = dense(l.shape...)
	return l
}

// A checker compares the engine with a plain loop. Sources touch a guard page, and destinations have guard values.
type checker struct {
	t                     *testing.T
	random                *rand.Rand
	source, noise, target []byte
	want                  []byte
	streamAbove           int // in the runs that stream
}

const arena = 4 << 20

func newChecker(t *testing.T) *checker {
	c := &checker{
		t: t, random: rand.New(rand.NewPCG(1, 2)),
		source: guard.Pages(t, arena), noise: make([]byte, arena), target: make([]byte, arena),
	}
	noise := rand.NewChaCha8([32]byte{})
	_, _ = noise.Read(c.source)
	_, _ = noise.Read(c.noise)
	oldStream, oldParallel, oldWidest := streamAbove, parallelAbove, widestShuffle
	t.Cleanup(func() { streamAbove, parallelAbove, widestShuffle = oldStream, oldParallel, oldWidest })
	parallelAbove = 0
	return c
}

// check runs l, as a Fill if its source is nil, on every tier, with and without streaming.
func (c *checker) check(l layout) {
	c.t.Helper()
	const border = 128
	filling := l.src == nil
	if filling {
		l.src = make([]int, len(l.shape))
	}
	srcSize, srcOrigin := l.span(l.src)
	dstSize, dstOrigin := l.span(l.dst)
	dstOrigin += border + []int{0, c.random.IntN(16) * l.width % 64, c.random.IntN(64)}[c.random.IntN(3)]
	target := c.target[:dstSize+3*border]
	sources := [][]byte{c.source[:srcSize], c.source[arena-srcSize:]}
	if testing.Short() {
		sources = sources[c.random.IntN(2):][:1]
	}
	for _, src := range sources {
		c.want = append(c.want[:0], c.noise[:len(target)]...)
		l.visit(0, dstOrigin, srcOrigin, func(to, from int) { copy(c.want[to:to+l.width], src[from:]) })
		for _, tier := range isa.Usable() {
			for _, streamAbove = range []int{1 << 26, c.streamAbove} {
				// Go cannot stream. Its second run shuffles instead, to try every kind of table on any CPU.
				if widestShuffle[isa.Generic] = 0; streamAbove == c.streamAbove {
					widestShuffle[isa.Generic] = simd.MaxVector
				}
				copy(target, c.noise)
				if dst := unsafe.Pointer(&target[dstOrigin]); filling {
					Fill(tier, src, l.shape, dst, l.dst)
				} else {
					Copy(tier, l.width, l.shape, dst, l.dst, unsafe.Pointer(&src[srcOrigin]), l.src)
				}
				if !bytes.Equal(target, c.want) {
					c.t.Fatalf("%v on %v, streaming %t, dst at %d: byte %d is wrong",
						l, tier, streamAbove == c.streamAbove, dstOrigin, firstDifference(target, c.want)-dstOrigin)
				}
			}
		}
	}
}

func firstDifference(a, b []byte) int {
	i := 0
	for a[i] == b[i] {
		i++
	}
	return i
}
