package product

import (
	"unsafe"

	"github.com/tenon/tenon/internal/half"
)

type float interface{ float32 | float64 }

// An element is a way to store a T.
type element[T float] interface{ value() T }

type (
	float16  uint16
	bfloat16 uint16
	single   float32
	double   float64
)

func (x float16) value() float32  { return half.F16To32(uint16(x)) }
func (x bfloat16) value() float32 { return half.BF16To32(uint16(x)) }
func (x single) value() float32   { return float32(x) }
func (x double) value() float64   { return float64(x) }

// The twins' vectors have one lane.
const twinWidth = 4

var twinShape = shape{rows: 4, vectors: twinWidth}

func at[T any](p unsafe.Pointer, offset int) *T { return (*T)(unsafe.Add(p, offset)) }

func sizeOf[T any]() int {
	var x T
	return int(unsafe.Sizeof(x))
}

func stripTwin[T float, S element[T]](tile unsafe.Pointer) {
	t := (*Tile)(tile)
	for j := range t.Cols {
		columnTwin[T, S](t, j, j/twinWidth*t.BNext+j%twinWidth*sizeOf[S](), t.AStep, t.BStep)
	}
}

func dotsTwin[T float, S element[T]](tile unsafe.Pointer) {
	t := (*Tile)(tile)
	for j := range t.Cols {
		columnTwin[T, S](t, j, j*t.BNext, sizeOf[T](), sizeOf[S]())
	}
}

// columnTwin computes column j of C from the column of B that starts at an offset.
func columnTwin[T float, S element[T]](t *Tile, j, offset, aStep, bStep int) {
	var sums [DotRows]T
	for k := range t.Depth {
		b := (*at[S](t.B, offset+k*bStep)).value()
		for i := range t.Rows {
			sums[i] += *at[T](t.A, i*t.ARow+k*aStep) * b
		}
	}
	size := sizeOf[T]()
	for i, sum := range sums[:t.Rows] {
		sum *= T(t.Alpha.double)
		if t.RowBias != nil {
			sum += *at[T](t.RowBias, i*size)
		}
		if t.Addend != nil {
			sum += T(t.Beta.double) * *at[T](t.Addend, i*t.AddendRow+j*size)
		}
		*at[T](t.C, i*t.CRow+j*size) = sum
	}
}

func packTwin[T float, S element[T]](tile unsafe.Pointer) {
	t := (*Tile)(tile)
	for k := range t.Depth {
		for j := range t.Cols {
			*at[T](t.C, j/twinWidth*t.CRow+(k*twinWidth+j%twinWidth)*sizeOf[T]()) = (*at[S](t.B, k*t.BStep+j*sizeOf[S]())).value()
		}
	}
}

func spinTwin[T float, _ element[T]](tile unsafe.Pointer) {
	t := (*Tile)(tile)
	var sums [twinWidth]T
	factor := T(t.Alpha.double)
	for range t.Depth * twinShape.rows {
		for j := range sums {
			sums[j] += factor * factor
		}
	}
}
