package matconv_test

import (
	"path/filepath"
	"testing"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/mat"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/internal/testkit/fake"
	"github.com/tenon/tenon/tensor"
	"github.com/tenon/tenon/tensor/matconv"
	"github.com/tenon/tenon/tensor/safetensors"
)

func elements(m mat.Matrix) []float64 { return mat.DenseCopyOf(m).RawMatrix().Data }

func TestToTensorShares(t *testing.T) {
	whole := mat.NewDense(3, 4, check.Must(tensor.Data[float64](check.Iota[float64](12))))
	for name, m := range map[string]mat.Matrix{
		"whole":            whole,
		"last corner":      whole.Slice(1, 3, 2, 4),
		"one row":          whole.Slice(2, 3, 1, 3),
		"transposed slice": whole.Slice(0, 2, 1, 4).T(),
		"column":           whole.ColView(3),
		"row":              whole.RowView(1).T(),
		"row as a vector":  whole.RowView(1).(*mat.VecDense).TVec(),
	} {
		t.Run(name, func(t *testing.T) {
			x := check.Must(matconv.ToTensor(m))
			whole.Scale(2, whole)
			rows, columns := m.Dims()
			check.Shape(t, x, rows, columns)
			check.Values(t, x, elements(m)...)
		})
	}
}

func TestToTensorCopiesOtherKinds(t *testing.T) {
	data := []float64{1, 2, -1, 3}
	check.Values[float64](t, check.Must(matconv.ToTensor(mat.NewSymDense(2, data))), 1, 2, 2, 3)
	check.Values[float64](t, check.Must(matconv.ToTensor(mat.NewTriDense(2, mat.Upper, data).TTri())), 1, 0, 2, 3)
	check.Values[float64](t, check.Must(matconv.ToTensor(mat.NewDiagDense(2, data[:2]))), 1, 0, 0, 2)
}

func TestToDense(t *testing.T) {
	d, _ := fake.New(t, fake.Full)
	x := check.Iota[float64](3, 4)
	row := check.Must(x.Narrow(0, 1, 1))
	for name, c := range map[string]struct {
		x      *tensor.Tensor
		shared bool
	}{
		"dense":          {x, true},
		"narrowed":       {check.Must(x.Narrow(1, 2, 2)), true},
		"stepped rows":   {check.Must(x.Step(0, 2)), true},
		"transposed row": {check.Must(row.Permute(1, 0)), true},
		"flipped row":    {check.Must(row.Flip(0)), true},
		"transposed":     {check.Must(x.Permute(1, 0)), false},
		"flipped":        {check.Must(x.Flip(0)), false},
		"stepped":        {check.Must(x.Step(1, 2)), false},
		"broadcast":      {check.Must(row.BroadcastTo(2, 4)), false},
		"on a device":    {check.Must(x.To(d)), false},
	} {
		t.Run(name, func(t *testing.T) {
			m := check.Must(matconv.ToDense(c.x))
			rows, columns := m.Dims()
			check.Shape(t, c.x, rows, columns)
			check.Values(t, c.x, elements(m)...)
			m.Set(0, 0, m.At(0, 0)+100)
			check.Equal(t, "shared", check.Must(tensor.Values[float64](c.x))[0] == m.At(0, 0), c.shared)
		})
	}
}

func TestMatrixOutlivesItsTensor(t *testing.T) {
	d, _ := fake.New(t, fake.Full)
	pooled := check.Must(check.Must(check.Iota[float64](2, 2).To(d)).To(device.Host()))
	path := filepath.Join(t.TempDir(), "x.safetensors")
	check.OK(t, safetensors.Save(path, map[string]*tensor.Tensor{"x": pooled}, nil))
	file := check.Must(safetensors.Open(path))
	matrices := []*mat.Dense{check.Must(matconv.ToDense(pooled)), check.Must(matconv.ToDense(check.Must(file.Tensor("x"))))}
	pooled.Release()
	check.OK(t, file.Close())
	check.Must(tensor.Zeros(tensor.F64, 2, 2)) // which would clear recycled memory
	for _, m := range matrices {
		check.Equal(t, "the sum", mat.Sum(m), 6)
	}
}

func TestEmpty(t *testing.T) {
	x := check.Must(matconv.ToTensor(new(mat.Dense)))
	check.Shape(t, x, 0, 0)
	check.Equal(t, "IsEmpty", check.Must(matconv.ToDense(x)).IsEmpty(), true)
}

func TestRefusals(t *testing.T) {
	var short mat.Dense
	short.SetRawMatrix(blas64.General{Rows: 2, Cols: 2, Stride: 3, Data: make([]float64, 4)})
	check.Fails(t, check.ErrOf(matconv.ToTensor(&short)), tensor.ErrArgument, "malformed")
	for _, m := range []mat.Matrix{nil, (*mat.Dense)(nil), mat.Transpose{}} {
		check.Fails(t, check.ErrOf(matconv.ToTensor(m)), tensor.ErrArgument, "nil")
	}
	for cause, x := range map[string]*tensor.Tensor{
		"nil": nil, "ops.Cast": check.Iota[float32](2, 2), "rank 2": check.Iota[float64](4), "0×0": check.Iota[float64](0, 3),
	} {
		check.Fails(t, check.ErrOf(matconv.ToDense(x)), tensor.ErrArgument, "matconv.ToDense", cause)
	}
}
