package elementwise

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/loop"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/gpu/movement"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/internal/testkit/gputest"
	"github.com/tenon/tenon/tensor"
)

// A benchmark's arrays start with the output.
type benchmark struct {
	name   string
	op     *Op
	dtype  tensor.DType
	shape  []int
	arrays []array
}

// benchmarks returns kinds of view and of formula, each on about size bytes of its widest operand.
func benchmarks(size int) (all []benchmark) {
	for _, dt := range []tensor.DType{tensor.F32, tensor.BF16, tensor.U8} {
		n := size / dt.Size()
		add := func(name string, op *Op, shape []int, arrays ...array) {
			all = append(all, benchmark{fmt.Sprint(dt, "/", name), op, dt, shape, arrays})
		}
		line, even, odd := []int{n}, []int{n / 8192, 8192}, []int{n / 4099, 4099}
		flat := dense(line, 0)
		add("dense", ops["Add"], line, flat, flat, flat)
		add("value", ops["Mul"], line, flat, flat, value)
		add("shifted", ops["Add"], line, flat, dense(line, 1), dense(line, 3))
		add("flipped", ops["Add"], line, flat, flat, strided(line, 0, -1))
		add("stepped", ops["Add"], []int{n / 2}, flat, flat, strided(line, 0, 2))
		add("less", ops["Less"], line, flat, flat, flat)
		add("where", ops["Where"], line, flat, flat, flat, flat)
		add("to-float16", castTo[tensor.F16], line, flat, flat)
		add("div", ops["Div"], line, flat, flat, flat)
		for _, shape := range [][]int{even, odd, {n / 77, 77}, {n / 8, 8}, {n / 3, 3}} {
			matrix := dense(shape, 0)
			add(fmt.Sprint("row-", shape[1]), ops["Add"], shape, matrix, matrix, strided(shape, 0, 0, 1))
			add(fmt.Sprint("column-", shape[1]), ops["Add"], shape, matrix, matrix, strided(shape, 0, 1, 0))
		}
		add("transposed", ops["Add"], even, dense(even, 0), dense(even, 0), strided(even, 0, 1, even[0]))
		for _, shape := range [][]int{odd, {n / 601, 601}, {n / 150, 150}, {n / 77, 77}} {
			add(fmt.Sprint("into-window-", shape[1]), ops["Add"], shape, strided(shape, 1, shape[1]+3, 1), dense(shape, 0), dense(shape, 0))
		}
		if floats.Has(dt) {
			for _, name := range []string{"ReLU", "Exp", "Tanh", "Erf", "SiLU", "GELU", "GELUTanh", "Sin"} {
				add(strings.ToLower(name), ops[name], line, flat, flat)
			}
		}
	}
	return all
}

// A workbench holds memory for any benchmark.
type workbench struct {
	*gputest.Device
	memory  [loop.MaxOperands]driver.Memory
	scratch gpu.Arena
}

func newWorkbench(t testing.TB, d *gputest.Device, size int) *workbench {
	// As floats of 2 or 4 bytes these are between -2 and 2.
	pattern := randomBytes(1<<16, 0)
	for i := 1; i < len(pattern); i += 2 {
		pattern[i] |= 0x3f
		pattern[i] &= 0xbf
	}
	source := driver.Region{Memory: gputest.Upload(t, d, pattern), Strides: []int{0, 1}}
	w := &workbench{Device: d, scratch: d.Arena(t)}
	for k := range w.memory {
		w.memory[k] = d.Alloc(t, 2*size)
		whole := driver.Region{Memory: w.memory[k], Strides: []int{len(pattern), 1}}
		check.OK(t, movement.Copy(d.Queue, 1, []int{2 * size / len(pattern), len(pattern)}, whole, source))
	}
	return w
}

// run queues b, and returns the bytes that it must read and write.
func (w *workbench) run(t testing.TB, b *benchmark) (moved int) {
	var m Map
	for k, a := range b.arrays {
		width := b.op.routines[b.dtype].widths[k]
		switch r := (driver.Region{Memory: w.memory[k], Offset: a.offset, Strides: a.strides}); {
		case k == 0:
			m.Output(gpu.Operand{Region: r, Shape: b.shape})
		case a.byValue:
			m.Value([]byte{1, 0x3f, 1, 0x3f}[:width])
		default:
			m.Input(gpu.Operand{Region: r, Shape: b.shape})
		}
		moved += a.size(b.shape) * width
	}
	w.scratch.Reset()
	check.OK(t, m.Run(w.Queue, b.op, b.dtype, w.scratch))
	return moved
}

func BenchmarkMap(b *testing.B) {
	gputest.Each(b, func(b *testing.B, d *gputest.Device) {
		size := 1 << 29
		if d.DeviceInfo().Kind == driver.CPU {
			size = 1 << 22
		}
		w := newWorkbench(b, d, size)
		for _, c := range benchmarks(size) {
			b.Run(c.name, func(b *testing.B) {
				b.SetBytes(int64(w.run(b, &c)))
				check.OK(b, d.Stream.Sync())
				b.ResetTimer()
				for range b.N {
					w.run(b, &c)
				}
				check.OK(b, d.Stream.Sync())
			})
		}
	})
}
