package ops_test

import (
	"flag"
	"fmt"
	"math"
	"runtime/debug"
	"slices"
	"testing"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

var huge = flag.Bool("huge", false, "test arrays of more than 2³¹ and 2³² elements, in 9 GiB of each device's memory")

// A CUDA grid's second and third axes end at 65,535.
func TestMoreRowsThanAGridAxisHas(t *testing.T) {
	eachTarget(t, func(t *testing.T, g target) {
		if g.isGPU() && g.device.Info().Kind == driver.CPU && !*huge {
			t.Skip("it needs -huge, since it builds many programs")
		}
		m := matrix{g, 1<<16 + 2, 5}
		m.testIntegers(t, tensor.I32)
		m.testSoftmax(t, tensor.F32)
	})
}

func TestPast32Bits(t *testing.T) {
	if !*huge || math.MaxInt == math.MaxInt32 {
		t.Skip("it needs -huge and 64 bits")
	}
	eachTarget(t, func(t *testing.T, g target) {
		if g.name != "host" && g.device.Info().Kind != driver.GPU {
			t.Skip("it is for GPUs and the host's best kernels")
		}
		const columns = 66003
		for _, elements := range []int64{1 << 31, 1 << 32} {
			m := matrix{g, int(elements/columns) + 3, columns}
			t.Run(fmt.Sprint(m.rows*m.columns), func(t *testing.T) {
				m.testIntegers(t, tensor.U8)
				m.makeRoom(t)
				m.testSoftmax(t, tensor.BF16)
				m.makeRoom(t)
			})
		}
	})
}

// A matrix has an element that is known for any place, and is checked only in some rows.
type matrix struct {
	target
	rows, columns int
}

func ofRow(i int) int    { return i % 101 }
func ofColumn(j int) int { return j * 7 % 23 }

// table returns f of 0 to n-1.
func table(n int, f func(int) int) []float64 {
	values := make([]float64, n)
	for i := range values {
		values[i] = float64(f(i))
	}
	return values
}

// operands returns a column and a row that broadcast to the matrix.
func (m matrix) operands(dt tensor.DType) (column, row *tensor.Tensor) {
	return m.floats(dt, table(m.rows, ofRow), m.rows, 1), m.floats(dt, table(m.columns, ofColumn), m.columns)
}

func (m matrix) makeRoom(t *testing.T) {
	check.OK(t, m.device.Trim())
	debug.FreeOSMemory()
}

// wantRows checks x's first and last rows, and those in which a 32-bit index would wrap.
func wantRows(t *testing.T, what string, x *tensor.Tensor, relative float64, want func(row int) []float64) {
	t.Helper()
	last := x.Dim(0) - 1
	rowOf := func(element int64) int { return int(min(element/int64(x.Len()/x.Dim(0)), int64(last))) }
	for _, i := range []int{0, rowOf(1 << 31), rowOf(1 << 32), last - 1, last} {
		row := check.Must(x.Select(0, i))
		wantNear(t, fmt.Sprintf("row %d of %s", i, what), row, relative, want(i)...)
		row.Release()
	}
}

func (m matrix) testIntegers(t *testing.T, dt tensor.DType) {
	var s tensor.Scope
	defer s.Close()
	wrap := func(v int) int { return v & (1<<min(8*dt.Size(), 31) - 1) }
	// total returns the sum of f over 0 to n-1, and of a constant.
	total := func(n int, f func(int) int, constant int) (sum int) {
		for i := range n {
			sum += f(i) + constant
		}
		return wrap(sum)
	}
	// sums checks a result whose element (i, j) is the sum of two functions.
	sums := func(what string, y *tensor.Tensor, down, across func(int) int) {
		t.Helper()
		wantRows(t, what, y, 0, func(i int) []float64 { return table(y.Dim(1), func(j int) int { return down(i) + across(j) }) })
	}
	column, row := m.operands(dt)
	x := s.Track(check.Must(ops.Add(column, row, m.force)), nil)
	sums("a broadcast Add", x, ofRow, ofColumn)

	y := check.Must(ops.Slice(x, []int{1, 2}, []int{-1, -1}, m.force))
	sums("Slice", y, func(i int) int { return ofRow(i + 1) }, func(j int) int { return ofColumn(j + 2) })
	y.Release()
	y = check.Must(ops.Add(x, x, m.force))
	sums("Add", y, func(i int) int { return 2 * ofRow(i) }, func(j int) int { return 2 * ofColumn(j) })
	y.Release()
	y = check.Must(ops.Transpose(x, m.force))
	sums("Transpose", y, ofColumn, ofRow)
	y.Release()

	wantRows(t, "Sum across", s.Track(ops.Sum(x, ops.Axes(1), m.force)), 0, func(i int) []float64 { return []float64{float64(total(m.columns, ofColumn, ofRow(i)))} })
	wantRows(t, "Sum down", s.Track(ops.Sum(x, ops.Axes(0), m.force)), 0, func(j int) []float64 { return []float64{float64(total(m.rows, ofRow, ofColumn(j)))} })
	wantNear(t, "Sum", s.Track(ops.Sum(x, m.force)), 0, float64(wrap(total(m.rows, ofRow, 0)*m.columns+total(m.columns, ofColumn, 0)*m.rows)))

	line := s.Track(x.Reshape(-1))
	s.Track(ops.SliceUpdate(line, m.floats(dt, []float64{200}, 1), []int{x.Len() - 2}, ops.Into(line), m.force))
	check.Values(t, s.Track(ops.ArgMax(line, 0, m.force)), int64(x.Len()-2))
	wantNear(t, "Gather", s.Track(ops.Gather(line, tensor.Vector([]int64{int64(x.Len() - 2)}), 0, m.force)), 0, 200)
	check.OK(t, s.Err())
}

func (m matrix) testSoftmax(t *testing.T, dt tensor.DType) {
	const tolerance = 0x1p-7
	var s tensor.Scope
	defer s.Close()
	column, row := m.operands(dt)
	x := s.Track(check.Must(ops.Minimum(column, row, m.force)), nil)
	s.Track(ops.Softmax(x, 1, ops.Into(x), m.force))
	wantRows(t, "Softmax", x, tolerance, func(i int) []float64 {
		values := table(m.columns, func(j int) int { return min(ofRow(i), ofColumn(j)) })
		return floatsOf(check.Must(ops.Softmax(tensor.Vector(values), 0)))
	})

	// All of it as one line, of zeros and then a 1.
	line := s.Track(x.Reshape(-1))
	s.Track(ops.Fill(tensor.ScalarOf(dt, 0), line.Shape(), ops.Into(line)))
	s.Track(ops.SliceUpdate(line, m.floats(dt, []float64{1}, 1), []int{x.Len() - 1}, ops.Into(line)))
	s.Track(ops.Softmax(line, 0, ops.Into(line), m.force))
	wantRows(t, "a long Softmax", x, tolerance, func(i int) []float64 {
		values := slices.Repeat([]float64{1 / float64(x.Len())}, m.columns)
		if i == m.rows-1 {
			values[m.columns-1] *= math.E
		}
		return values
	})
	check.OK(t, s.Err())
}
