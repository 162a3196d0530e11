package gguf

import (
	"fmt"

	"github.com/tenon/tenon/internal/core/quant"
	"github.com/tenon/tenon/tensor"
)

// A tensorType is what a number in the header says of a tensor's elements.
type tensorType struct {
	name           string
	blockLen, size int          // 0 if they are unknown
	dtype          tensor.DType // 0 if Tenon lacks it
}

// plainTypes are the dtypes that are not packed, by number. The table of formats has the numbers of the others.
var plainTypes = map[uint32]tensor.DType{
	0: tensor.F32, 1: tensor.F16, 24: tensor.I8, 25: tensor.I16, 26: tensor.I32, 27: tensor.I64, 28: tensor.F64, 30: tensor.BF16,
}

// lackingTypes are the formats that Tenon can only name and measure.
var lackingTypes = map[uint32]tensorType{
	9:  {name: "Q8_1", blockLen: 32, size: 36},
	15: {name: "Q8_K", blockLen: 256, size: 292},
	16: {name: "IQ2_XXS", blockLen: 256, size: 66},
	17: {name: "IQ2_XS", blockLen: 256, size: 74},
	18: {name: "IQ3_XXS", blockLen: 256, size: 98},
	19: {name: "IQ1_S", blockLen: 256, size: 50},
	21: {name: "IQ3_S", blockLen: 256, size: 110},
	22: {name: "IQ2_S", blockLen: 256, size: 82},
	23: {name: "IQ4_XS", blockLen: 256, size: 136},
	29: {name: "IQ1_M", blockLen: 256, size: 56},
	34: {name: "TQ1_0", blockLen: 256, size: 54},
	35: {name: "TQ2_0", blockLen: 256, size: 66},
	40: {name: "NVFP4", blockLen: 64, size: 36},
	41: {name: "Q1_0", blockLen: 128, size: 18},
}

func typeNumbered(number uint32) tensorType {
	dt := plainTypes[number]
	for packed := tensor.DType(quant.First); packed < quant.End; packed++ {
		if int64(quant.Of(packed).GGUF) == int64(number) {
			dt = packed
		}
	}
	if dt != 0 {
		return tensorType{dt.String(), dt.BlockLen(), dt.Size(), dt}
	}
	if t, known := lackingTypes[number]; known {
		return t
	}
	return tensorType{name: fmt.Sprint("type ", number)}
}
