package main

import (
	"encoding/binary"
	"encoding/json"
	"math"
	"strconv"

	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

// jsonValues returns t's elements as nested lists. A complex number is a list of its two parts.
// JSON has no number for NaN or an infinity, so those are the strings "NaN", "Infinity" and "-Infinity".
// A packed dtype gives its float32 values.
func jsonValues(t *tensor.Tensor) (_ json.RawMessage, err error) {
	if tensor.PackedTypes.Has(t.DType()) {
		if t, err = ops.Cast(t, tensor.F32); err != nil {
			return nil, err
		}
		defer t.Release()
	}
	data, err := t.Bytes()
	if err != nil {
		return nil, err
	}
	return appendArray(nil, t.DType(), t.Shape(), data), nil
}

func appendArray(text []byte, dt tensor.DType, shape []int, data []byte) []byte {
	switch {
	case len(shape) > 0:
	case dt == tensor.C64:
		dt, shape = tensor.F32, []int{2}
	case dt == tensor.C128:
		dt, shape = tensor.F64, []int{2}
	default:
		return appendValue(text, dt, data)
	}
	text = append(text, '[')
	for i := range shape[0] {
		if i > 0 {
			text = append(text, ',')
		}
		size := len(data) / shape[0]
		text = appendArray(text, dt, shape[1:], data[i*size:][:size])
	}
	return append(text, ']')
}

func appendValue(text []byte, dt tensor.DType, element []byte) []byte {
	var wide [8]byte
	copy(wide[:], element)
	bits := binary.LittleEndian.Uint64(wide[:])
	switch dt {
	case tensor.Bool:
		return strconv.AppendBool(text, bits != 0)
	case tensor.I8, tensor.I16, tensor.I32, tensor.I64:
		unused := 64 - 8*len(element)
		return strconv.AppendInt(text, int64(bits<<unused)>>unused, 10)
	case tensor.F16:
		return appendFloat(text, float64(tensor.Float16(bits).Float32()), 32)
	case tensor.BF16:
		return appendFloat(text, float64(tensor.BFloat16(bits).Float32()), 32)
	case tensor.F32:
		return appendFloat(text, float64(math.Float32frombits(uint32(bits))), 32)
	case tensor.F64:
		return appendFloat(text, math.Float64frombits(bits), 64)
	}
	return strconv.AppendUint(text, bits, 10)
}

func appendFloat(text []byte, value float64, bits int) []byte {
	switch {
	case math.IsNaN(value):
		return append(text, `"NaN"`...)
	case math.IsInf(value, 1):
		return append(text, `"Infinity"`...)
	case math.IsInf(value, -1):
		return append(text, `"-Infinity"`...)
	}
	return strconv.AppendFloat(text, value, 'g', -1, bits)
}
