package conv_test

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/internal/testkit/gputest"
	"github.com/tenon/tenon/ops"
	_ "github.com/tenon/tenon/ops/cuda"
	_ "github.com/tenon/tenon/ops/opencl"
	"github.com/tenon/tenon/tensor"
)

var sweep = flag.Bool("sweep", false, "test every dtype on OpenCL too, although each costs many builds")

// A target is a device, and the dtype to test on it.
type target struct {
	*testing.T
	device *device.Device
	dtype  tensor.DType
	random *rand.Rand
	kernel string // that must run, or "" for the dispatcher's choice
}

func eachTarget(t *testing.T, test func(target)) {
	for _, platform := range []string{"cuda", "opencl"} {
		dtypes := []tensor.DType{tensor.F32}
		if platform == "cuda" || *sweep {
			dtypes = []tensor.DType{tensor.BF16, tensor.F16, tensor.F32, tensor.F64}
		}
		for _, dt := range dtypes {
			t.Run(fmt.Sprint(platform, "/", dt), func(t *testing.T) {
				gputest.Need(t, platform)
				test(target{t, check.Must(device.Open(platform)), dt, rand.New(rand.NewPCG(1, uint64(dt))), ""})
			})
		}
	}
}

// run runs a subtest on the same target.
func (t target) run(name string, test func(target)) {
	t.Run(name, func(sub *testing.T) {
		t.T = sub
		test(t)
	})
}

// An array is dense, on the host.
type array struct {
	shape  []int
	values []float64
}

func newArray(shape ...int) array {
	return array{shape, make([]float64, numeric.Product(shape))}
}

// integers returns values so small that sums of their products are exact in any order.
func (t target) integers(shape ...int) array {
	a := newArray(shape...)
	for i := range a.values {
		a.values[i] = float64(t.random.IntN(5) - 2)
	}
	return a
}

func (t target) rounded(a array) *tensor.Tensor {
	return check.Must(ops.Cast(check.Must(tensor.FromSlice(a.values, a.shape...)), t.dtype))
}

// A layout is how an operand lies in its buffer.
type layout int

const (
	dense    layout = iota
	framed          // with a margin along every axis, so nothing is aligned
	reversed        // along the first axis
	gapped          // every other element of the last axis

	// These have their channels last.
	last
	lastFramed
	lastCropped // with a margin that keeps its vectors aligned

	// These are for a call whose input and output differ.
	denseToLast
	lastToDense
	layouts
)

// operands returns the layout of each operand in a call.
func (l layout) operands() (x, weights, bias, out layout) {
	switch l {
	case last:
		return last, last, dense, last
	case lastFramed, lastCropped:
		return l, dense, framed, l
	case denseToLast:
		return dense, last, reversed, last
	case lastToDense:
		return last, dense, dense, dense
	case framed:
		return l, dense, l, l
	}
	return l, l, l, l
}

// margin fills the regions of a buffer that are outside its view. No result is ever equal to it.
const margin = 0x1p-10

// arrange returns the shape of a buffer, and a function that gives the view of it with some dims.
func (l layout) arrange(dims []int) (shape []int, cut func(*tensor.Tensor) *tensor.Tensor) {
	shape, cut = slices.Clone(dims), func(x *tensor.Tensor) *tensor.Tensor { return x }
	switch l {
	case framed, lastFramed, lastCropped:
		margins := [...]int{1, 1, 1, 1}
		if l == lastCropped {
			margins = [...]int{0, 8, 0, 1}
		}
		for axis := range shape {
			shape[axis] += 2 * margins[axis]
		}
		cut = func(x *tensor.Tensor) *tensor.Tensor {
			for axis, dim := range dims {
				x = check.Must(x.Narrow(axis, margins[axis], dim))
			}
			return x
		}
	case reversed:
		cut = func(x *tensor.Tensor) *tensor.Tensor { return check.Must(x.Flip(0)) }
	case gapped:
		shape[len(shape)-1] *= 2
		cut = func(x *tensor.Tensor) *tensor.Tensor { return check.Must(x.Step(-1, 2)) }
	}
	if crop := cut; l >= last {
		shape = []int{shape[0], shape[2], shape[3], shape[1]}
		cut = func(x *tensor.Tensor) *tensor.Tensor { return crop(check.Must(x.Permute(0, 3, 1, 2))) }
	}
	return shape, cut
}

// place returns a view of a on the device, and a function that counts the elements around it that have changed.
func (t target) place(a array, l layout) (view *tensor.Tensor, damage func() int) {
	shape, cut := l.arrange(a.shape)
	host := check.Must(ops.Fill(tensor.ScalarOf(t.dtype, margin), shape))
	check.Must(ops.Copy(t.rounded(a), ops.Into(cut(host))))
	buffer := check.Must(host.To(t.device))
	return cut(buffer), func() int {
		changed := buffer.Len() - len(a.values)
		for _, v := range valuesOf(buffer) {
			if v == margin {
				changed--
			}
		}
		return changed
	}
}

func (t target) upload(a array, l layout) *tensor.Tensor {
	view, _ := t.place(a, l)
	return view
}

func valuesOf(x *tensor.Tensor) []float64 {
	return check.Must(tensor.Values[float64](check.Must(ops.Cast(check.Must(x.To(device.Host())), tensor.F64))))
}

func (t target) options(dst *tensor.Tensor) []ops.Option {
	if t.kernel == "" {
		return []ops.Option{ops.Into(dst)}
	}
	return []ops.Option{ops.Into(dst), ops.Kernel(t.kernel)}
}

// expect runs an op into a view, and compares the result with want, rounded to the dtype.
func (t target) expect(op string, inputs []*tensor.Tensor, attrs map[string]any, want array, l layout, tolerance float64) {
	t.Helper()
	stale := newArray(want.shape...)
	for i := range stale.values {
		stale.values[i] = 0.25
	}
	_, _, _, out := l.operands()
	dst, damage := t.place(stale, out)
	call := fmt.Sprintf("%s of %v into %v with %v in layout %d", op, inputs[0].Shape(), want.shape, attrs, l)
	before := dispatch.Counts()
	if _, err := ops.Call(op, inputs, attrs, t.options(dst)...); err != nil {
		t.Fatalf("%s: %v", call, err)
	}
	if dispatch.Counts().Fallbacks != before.Fallbacks {
		t.Errorf("%s ran on the host", call)
	}
	got := valuesOf(dst)
	for i, w := range valuesOf(t.rounded(want)) {
		if g := got[i]; g != w && (!math.IsNaN(g) || !math.IsNaN(w)) && !(math.Abs(g-w) <= tolerance) {
			t.Errorf("%s: element %d is %v, want %v", call, i, g, w)
			break
		}
	}
	if n := damage(); n != 0 {
		t.Errorf("%s: %d elements outside the view changed", call, n)
	}
}

// A window is the geometry of a call. The pairs are height and width.
type window struct {
	image, taps, strides, dilations [2]int
	pads                            [4]int
}

func square(image, taps, stride, pad int) window {
	return window{[2]int{image, image}, [2]int{taps, taps}, [2]int{stride, stride}, [2]int{1, 1}, [4]int{pad, pad, pad, pad}}
}

func (w window) sized(height, width int) window {
	w.image = [2]int{height, width}
	return w
}

func (w window) dilated(by int) window {
	w.dilations = [2]int{by, by}
	return w
}

func (w window) places(axis int) int {
	return (w.image[axis]+w.pads[axis]+w.pads[2+axis]-(w.taps[axis]-1)*w.dilations[axis]-1)/w.strides[axis] + 1
}

// pixels returns, for each place and then each tap, the index of the pixel under it, or -1 in the padding.
func (w window) pixels() [][]int {
	all := make([][]int, w.places(0)*w.places(1))
	for place := range all {
		for tap := range w.taps[0] * w.taps[1] {
			y := place/w.places(1)*w.strides[0] - w.pads[0] + tap/w.taps[1]*w.dilations[0]
			x := place%w.places(1)*w.strides[1] - w.pads[1] + tap%w.taps[1]*w.dilations[1]
			pixel := y*w.image[1] + x
			if y < 0 || y >= w.image[0] || x < 0 || x >= w.image[1] {
				pixel = -1
			}
			all[place] = append(all[place], pixel)
		}
	}
	return all
}

func (t target) randomWindow(mostDilation int) (w window) {
	for axis := range 2 {
		w.taps[axis], w.strides[axis], w.dilations[axis] = 1+t.random.IntN(5), 1+t.random.IntN(3), 1+t.random.IntN(mostDilation)
		w.pads[axis], w.pads[2+axis] = t.random.IntN(w.taps[axis]), t.random.IntN(w.taps[axis])
		w.image[axis] = w.taps[axis]*w.dilations[axis] + t.random.IntN(30)
	}
	return w
}
