package gemm

import (
	"unsafe"

	"golang.org/x/exp/constraints"

	"github.com/tenon/tenon/internal/core/numeric"
)

type number interface {
	constraints.Float | constraints.Signed
}

// An element is a way to store a T.
type element[T number] interface{ value() T }

type (
	float16  uint16
	bfloat16 uint16
	single   float32
	double   float64
	word     int32
	long     int64
)

func (x float16) value() float32  { return numeric.F16To32(uint16(x)) }
func (x bfloat16) value() float32 { return numeric.BF16To32(uint16(x)) }
func (x single) value() float32   { return float32(x) }
func (x double) value() float64   { return float64(x) }
func (x word) value() int32       { return int32(x) }
func (x long) value() int64       { return int64(x) }

// The fallbacks' vectors have one lane.
const fallbackWidth = 4

var fallbackShape = shape{rows: 4, vectors: fallbackWidth, dotRows: 4}

func at[T any](p unsafe.Pointer, offset int) *T { return (*T)(unsafe.Add(p, offset)) }

func sizeOf[T any]() int {
	var x T
	return int(unsafe.Sizeof(x))
}

func microkernelFallback[T number, _ element[T]](tile unsafe.Pointer) {
	t, size := (*Tile)(tile), sizeOf[T]()
	for j := 0; j < t.Cols; j += fallbackWidth {
		last := min(fallbackWidth, t.Cols-j) - 1 // which stands in for the columns past it
		at1, at2, at3 := min(1, last)*size, min(2, last)*size, last*size
		for i := range t.Rows {
			var s0, s1, s2, s3 T
			for k := range t.Depth {
				a, b := *at[T](t.A, i*t.ARow+k*t.AStep), unsafe.Add(t.B, j/fallbackWidth*t.BNext+k*t.BStep)
				s0 += a * *at[T](b, 0)
				s1 += a * *at[T](b, at1)
				s2 += a * *at[T](b, at2)
				s3 += a * *at[T](b, at3)
			}
			storeSums(t, i, j*size, size, []T{s0, s1, s2, s3}[:last+1])
		}
	}
}

func dotsFallback[T number, S element[T]](tile unsafe.Pointer) {
	t := (*Tile)(tile)
	for j := range t.Cols {
		for i := range t.Rows {
			var sums [Streams]T
			for k := range t.Depth {
				for s := range sums {
					sums[s] += *at[T](t.A, i*t.ARow+k*sizeOf[T]()) * (*at[S](t.B, j*t.BNext+s*t.BApart+k*sizeOf[S]())).value()
				}
			}
			storeSums(t, i, j*sizeOf[T](), t.CNext, sums[:])
		}
	}
}

// storeSums finishes some sums and stores them in row i of C, step bytes apart from an offset on.
func storeSums[T number](t *Tile, i, offset, step int, sums []T) {
	for j := range sums {
		sums[j] *= T(t.Alpha.double)
		if t.RowBias != nil {
			sums[j] += *at[T](t.RowBias, i*sizeOf[T]())
		}
		if t.Addend != nil {
			sums[j] += T(t.Beta.double) * *at[T](t.Addend, i*t.AddendRow+offset+j*step)
		}
	}
	for j, sum := range sums {
		*at[T](t.C, i*t.CRow+offset+j*step) = sum
	}
}

func packFallback[T number, S element[T]](tile unsafe.Pointer) {
	t := (*Tile)(tile)
	for k := range t.Depth {
		for j := range t.Cols {
			*at[T](t.C, j/fallbackWidth*t.CNext+(k*fallbackWidth+j%fallbackWidth)*sizeOf[T]()) = (*at[S](t.B, k*t.BStep+j*sizeOf[S]())).value()
		}
	}
}

func transposeFallback[T number, S element[T]](tile unsafe.Pointer) {
	t := (*Tile)(tile)
	for i := range t.Depth {
		*at[T](t.C, i*t.CNext) = (*at[S](t.B, i*t.BNext)).value()
	}
}

func spinFallback[T number, _ element[T]](tile unsafe.Pointer) {
	t := (*Tile)(tile)
	var sums [fallbackWidth]T
	factor := T(t.Alpha.double)
	for range t.Depth * fallbackShape.rows {
		for j := range sums {
			sums[j] += factor * factor
		}
	}
}
