// Package matconv converts between gonum's matrices and tensors of float64, sharing memory where it can.
//
// To make gonum's own products faster, see package blas.
package matconv

import (
	"fmt"
	"reflect"
	"unsafe"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/mat"

	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/core/machine"
	"github.com/tenon/tenon/internal/core/view"
	"github.com/tenon/tenon/tensor"
)

// ToTensor returns m as a host tensor of float64 and rank 2. A vector is one column, as it is in gonum.
//
// It shares the memory of a *mat.Dense or *mat.VecDense, and of their slices and transposes, so ops.Into can write
// to the matrix. It copies any other kind.
func ToTensor(m mat.Matrix) (*tensor.Tensor, error) {
	t, err := toTensor(m)
	if err != nil {
		return nil, fmt.Errorf("matconv.ToTensor: %w", err)
	}
	return t, nil
}

func toTensor(m mat.Matrix) (*tensor.Tensor, error) {
	if v := reflect.ValueOf(m); m == nil || v.Kind() == reflect.Pointer && v.IsNil() {
		return nil, errs.Argumentf("the matrix is nil")
	}
	if transpose, ok := m.(mat.Untransposer); ok {
		t, err := toTensor(transpose.Untranspose())
		if err != nil {
			return nil, err
		}
		defer t.Release()
		return t.Permute(1, 0)
	}
	rows, columns := m.Dims()
	switch m := m.(type) {
	case *mat.Dense:
		return share(m.RawMatrix().Data, rows, columns, m.RawMatrix().Stride)
	case *mat.VecDense:
		return share(m.RawVector().Data, rows, columns, m.RawVector().Inc)
	}
	t, err := tensor.Zeros(tensor.F64, rows, columns)
	if err != nil || t.Len() == 0 {
		return t, err
	}
	data, err := tensor.Data[float64](t)
	if err != nil {
		return nil, err
	}
	mat.NewDense(rows, columns, data).Copy(m)
	return t, nil
}

// share wraps rows that start stride apart. The last need not have its padding.
func share(data []float64, rows, columns, stride int) (*tensor.Tensor, error) {
	if rows <= 0 || columns <= 0 {
		return tensor.Zeros(tensor.F64, rows, columns)
	}
	if len(data) < columns || rows > 1 && (stride < columns || (len(data)-columns)/stride < rows-1) {
		return nil, errs.Argumentf("the matrix is malformed: %d×%d with stride %d does not fit %d elements", rows, columns, stride, len(data))
	}
	v := view.View{Device: machine.Host(), DType: uint8(tensor.F64), Width: tensor.F64.Size()}
	if err := v.SetDense([]int{rows, columns}); err != nil {
		return nil, err
	}
	if rows > 1 {
		v.Strides[0] = stride
	}
	v.Buffer = machine.WrapHost(unsafe.Pointer(&data[0]), len(data)*v.Width)
	v.Refresh()
	return (*tensor.Tensor)(view.NewHandle(&v)), nil
}

// ToDense returns a float64 tensor of rank 2, from any device or view, as a matrix. It waits for queued work on t.
//
// It shares the memory of a host tensor whose rows are unbroken and in order, such as a dense or a narrowed one.
// It copies any other, and one in a mapped file. Either way the matrix stays valid after t is released.
func ToDense(t *tensor.Tensor) (*mat.Dense, error) {
	m, err := toDense(t)
	if err != nil {
		return nil, fmt.Errorf("matconv.ToDense: %w", err)
	}
	return m, nil
}

func toDense(t *tensor.Tensor) (*mat.Dense, error) {
	if err := (*view.Handle)(t).Problem("the tensor"); err != nil {
		return nil, err
	}
	rows, columns := t.Dim(0), t.Dim(1)
	switch {
	case tensor.ComplexTypes.Has(t.DType()):
		return nil, errs.Argumentf("the tensor holds %v, want float64", t.DType())
	case t.DType() != tensor.F64:
		return nil, errs.Argumentf("the tensor holds %v, want float64; convert it with ops.Cast", t.DType())
	case t.Rank() != 2:
		return nil, errs.Argumentf("the shape is %v, want rank 2; Reshape(-1, 1) makes a column", t.Shape())
	case rows == 0 && columns == 0:
		return new(mat.Dense), nil
	case t.Len() == 0:
		return nil, errs.Argumentf("the shape is %v, and gonum's only empty matrix is 0×0", t.Shape())
	}
	v := (*view.Handle)(t).View()
	stride := v.Strides[0]
	if rows == 1 {
		stride = columns
	}
	if v.Data == nil || v.Buffer.Mapped() || stride < columns || columns > 1 && v.Strides[1] != 1 {
		values, err := tensor.Values[float64](t)
		if err != nil {
			return nil, err
		}
		return mat.NewDense(rows, columns, values), nil
	}
	if err := v.Buffer.Expose(); err != nil {
		return nil, err
	}
	m := new(mat.Dense)
	m.SetRawMatrix(blas64.General{Rows: rows, Cols: columns, Stride: stride, Data: unsafe.Slice((*float64)(v.Data), (rows-1)*stride+columns)})
	return m, nil
}
