package gemm

import (
	"fmt"
	"slices"
	"testing"
	"unsafe"

	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/tensor"
)

// The tests of internal/cpu/gemm cover the layouts, the halves and the ends of memory. These cover each shape of tile.

const pitch = 256 // of every matrix here, in elements

// matrix returns small integers, whose products are exact.
func matrix[T number](seed int) []T {
	m := make([]T, pitch*pitch)
	for i := range m {
		m[i] = T((i+seed)*7919%509%7 - 3)
	}
	return m
}

func eachTier(t *testing.T, single, double func(*testing.T, *Kernels)) {
	for _, tier := range isa.Usable() {
		t.Run(fmt.Sprint(tier, "/float32"), func(t *testing.T) { single(t, For(tier, tensor.F32)) })
		t.Run(fmt.Sprint(tier, "/float64"), func(t *testing.T) { double(t, For(tier, tensor.F64)) })
	}
}

// checkTiles runs a kernel on every count of rows and columns up to some, and compares all of C's first rows.
// Element (k, j) of B is at k*bRow + j*bCol.
func checkTiles[T number](t *testing.T, maxRows, maxCols, bRow, bCol int, run func(*Tile) (cols int)) {
	const depth, alpha, beta = 37, 2, -3
	a, b, addend, bias, size := matrix[T](1), matrix[T](2), matrix[T](3), matrix[T](4), sizeOf[T]()
	for rows := 1; rows <= maxRows; rows++ {
		for cols := 1; cols <= maxCols; cols++ {
			got, want := make([]T, (rows+1)*pitch), make([]T, (rows+1)*pitch)
			written := run(&Tile{
				Rows: rows, Cols: cols, Depth: depth, Alpha: ScalarOf(alpha), Beta: ScalarOf(beta),
				A: unsafe.Pointer(&a[0]), ARow: pitch * size, AStep: size, B: unsafe.Pointer(&b[0]), BStep: bRow * size,
				C: unsafe.Pointer(&got[0]), CRow: pitch * size,
				Addend: unsafe.Pointer(&addend[0]), AddendRow: pitch * size, RowBias: unsafe.Pointer(&bias[0]),
			})
			for i := range rows {
				for j := range written {
					want[i*pitch+j] = bias[i] + beta*addend[i*pitch+j]
					for k := range depth {
						want[i*pitch+j] += alpha * a[i*pitch+k] * b[k*bRow+j*bCol]
					}
				}
			}
			if !slices.Equal(got, want) {
				t.Fatalf("%d rows of %d columns are wrong", rows, cols)
			}
		}
	}
}

func testMicrokernel[T number](t *testing.T, k *Kernels) {
	checkTiles[T](t, k.MR, 5*k.NR, pitch, 1, func(tile *Tile) int {
		tile.BNext = k.NR * sizeOf[T]()
		k.Microkernel(tile)
		return tile.Cols
	})
}

func TestMicrokernel(t *testing.T) { eachTier(t, testMicrokernel[float32], testMicrokernel[float64]) }

// A lookahead selects other loops, one of them only for packed panels. Its addresses need not be mapped.
func testLookahead[T number](t *testing.T, k *Kernels) {
	for _, line := range []int{0, 64} {
		for _, bRow := range []int{k.NR, pitch} {
			checkTiles[T](t, k.MR, 2*k.NR, bRow, 1, func(tile *Tile) int {
				tile.BNext, tile.Lookahead = k.NR*sizeOf[T](), Lookahead{At: 8, Panel: -1 << 20, Line: line, Pace: 3}
				k.Microkernel(tile)
				return tile.Cols
			})
		}
	}
}

func TestLookahead(t *testing.T) { eachTier(t, testLookahead[float32], testLookahead[float64]) }

func testDots[T number](t *testing.T, k *Kernels) {
	checkTiles[T](t, k.DotRows, 3, 1, pitch, func(tile *Tile) int {
		tile.BNext = pitch * sizeOf[T]()
		tile.BApart, tile.CNext = tile.Cols*tile.BNext, tile.Cols*sizeOf[T]()
		k.Dots(tile)
		return Streams * tile.Cols
	})
}

func TestDots(t *testing.T) { eachTier(t, testDots[float32], testDots[float64]) }

func testTranspose[T number](t *testing.T, k *Kernels) {
	const squares = 3
	src, got, want, size := matrix[T](0), make([]T, pitch*pitch), make([]T, pitch*pitch), sizeOf[T]()
	for i := range k.Lanes {
		for j := range squares * k.Lanes {
			want[j*pitch+i] = src[i*pitch+j]
		}
	}
	k.Transpose(&Tile{
		Depth: squares, B: unsafe.Pointer(&src[0]), BStep: pitch * size, BNext: k.Lanes * size,
		C: unsafe.Pointer(&got[0]), CRow: pitch * size, CNext: k.Lanes * pitch * size,
	})
	if !slices.Equal(got, want) {
		t.Error("the squares are not transposed")
	}
}

func TestTranspose(t *testing.T) { eachTier(t, testTranspose[float32], testTranspose[float64]) }
