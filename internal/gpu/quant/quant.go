// Package quant converts between floats and the packed dtypes, on CUDA and OpenCL devices.
package quant

import (
	"embed"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/numeric"
	formats "github.com/tenon/tenon/internal/core/quant"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/tensor"
)

//go:embed kernels
var sources embed.FS

var dequantize, quantize = declare("dequantize"), declare("quantize")

func declare(name string) *gpu.Kernel {
	return gpu.Declare(gpu.Module{
		Name: name, Files: sources, Source: "kernels/" + name + ".cl", Defines: gpu.FormatDefines(), NoContraction: name == "quantize",
	}).Kernel(name)
}

// itemElements is what a work-item of dequantize gives, and one of quantize if it makes float8s.
const itemElements = 8

// Rows has block j of row i at Origin + i·Line + j·Step, counted in blocks. A float is a block of one.
type Rows struct {
	Memory             driver.Memory
	DType              tensor.DType
	Origin, Line, Step int
}

// dequantizeParams mirrors Params in kernels/dequantize.cl.
type dequantizeParams struct {
	src, srcLine, srcStep, dst, dstLine int64
	format, to, length, items           uint32
	rowItems                            gpu.Divisor
}

// pieceLength returns the most elements of a row that one launch takes: whole blocks of any format.
func pieceLength(q *gpu.Queue) int {
	return max(q.ElementLimit()/formats.MaxBlockLen, 1) * formats.MaxBlockLen
}

// Dequantize converts rows of so many packed elements to floats. dst has a Step of 1.
func Dequantize(q *gpu.Queue, dst, src Rows, rows, length int) error {
	f, err := q.Function(dequantize)
	piece, size := pieceLength(q), src.DType.Size()
	for column := 0; column < length && err == nil; column += piece {
		width := min(piece, length-column)
		rowItems, height := numeric.CeilDiv(width, itemElements), piece/width
		for row := 0; row < rows && err == nil; row += height {
			items := min(height, rows-row) * rowItems
			p := dequantizeParams{
				src:     int64((src.Origin + row*src.Line + column/src.DType.BlockLen()*src.Step) * size),
				srcLine: int64(src.Line * size), srcStep: int64(src.Step * size),
				dst: int64(dst.Origin + row*dst.Line + column), dstLine: int64(dst.Line),
				format: uint32(src.DType), to: uint32(dst.DType), length: uint32(width), items: uint32(items), rowItems: gpu.NewDivisor(rowItems),
			}
			err = gpu.Launch(q, f, numeric.CeilDiv(items, f.GroupSize), &p, dst.Memory, src.Memory)
		}
	}
	return err
}

// quantizeParams mirrors Params in kernels/quantize.cl.
type quantizeParams struct {
	src, dst            int64
	format, from, count uint32
}

// Quantize converts one dense row of floats to a packed dtype that can be quantized to.
func Quantize(q *gpu.Queue, dst, src Rows, length int) error {
	f, err := q.Function(quantize)
	piece, block := pieceLength(q), dst.DType.BlockLen()
	for first := 0; first < length && err == nil; first += piece {
		count := min(piece, length-first)
		p := quantizeParams{
			src: int64(src.Origin + first), dst: int64((dst.Origin + first/block) * dst.DType.Size()),
			format: uint32(dst.DType), from: uint32(src.DType), count: uint32(count),
		}
		err = gpu.Launch(q, f, numeric.CeilDiv(count, max(block, itemElements)*f.GroupSize), &p, dst.Memory, src.Memory)
	}
	return err
}
