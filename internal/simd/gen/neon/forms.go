package neon

import (
	"fmt"
	"slices"
	"strings"
)

// forms holds every instruction that Encode knows, by syntax.
var forms = map[string]form{}

// lanes names a lane, and the 64-bit and 128-bit arrangements of it, by the log of its size in bytes.
var lanes = [4]struct{ letter, half, full string }{{"b", "8b", "16b"}, {"h", "4h", "8h"}, {"s", "2s", "4s"}, {"d", "", "2d"}}

const fullWidth = 1 << 30

type opcodes map[string]uint32

func init() {
	for size := range uint32(len(lanes)) {
		defineIntegers(size)
		defineLaneMoves(size)
		defineStructures(size)
	}
	for size := range uint32(3) {
		defineResizes(size)
	}
	defineFloats(2)
	defineFloats(3)
	defineBytes()
	defineMatrices()
	for size := range uint32(5) {
		defineTransfers(size)
	}
}

// define adds instructions that share their operands and the bits in common.
func define(ops opcodes, common uint32, operands string, fields ...field) {
	for name, base := range ops {
		forms[name+" "+operands] = form{base | common, fields}
	}
}

// defineVectors is define for both widths of vector. T in operands stands for the arrangement.
func defineVectors(ops opcodes, size, common uint32, operands string, fields ...field) {
	define(ops, common|fullWidth, strings.ReplaceAll(operands, "T", lanes[size].full), fields...)
	if half := lanes[size].half; half != "" {
		define(ops, common, strings.ReplaceAll(operands, "T", half), fields...)
	}
}

func defineIntegers(size uint32) {
	defineVectors(opcodes{
		"add": 0x0e208400, "sub": 0x2e208400, "addp": 0x0e20bc00, "sshl": 0x0e204400, "ushl": 0x2e204400,
		"cmeq": 0x2e208c00, "cmtst": 0x0e208c00, "cmgt": 0x0e203400, "cmge": 0x0e203c00, "cmhi": 0x2e203400, "cmhs": 0x2e203c00,
		"zip1": 0x0e003800, "zip2": 0x0e007800, "uzp1": 0x0e001800, "uzp2": 0x0e005800, "trn1": 0x0e002800, "trn2": 0x0e006800,
	}, size, size<<22, "v%.T, v%.T, v%.T", rd, rn, rm)
	defineVectors(opcodes{"abs": 0x0e20b800, "neg": 0x2e20b800}, size, size<<22, "v%.T, v%.T", rd, rn)
	defineVectors(opcodes{"shl": 0x0f005400, "sli": 0x2f005400},
		size, 8<<size<<16, "v%.T, v%.T, #%", rd, rn, unsigned(16, 3+int(size), 1))
	defineVectors(opcodes{"sshr": 0x0f000400, "ushr": 0x2f000400, "usra": 0x2f001400, "sri": 0x2f004400},
		size, 0, "v%.T, v%.T, #%", rd, rn, rightShift(8<<size))
	if size == 3 {
		return
	}
	defineVectors(opcodes{
		"mul": 0x0e209c00, "mla": 0x0e209400, "smax": 0x0e206400, "smin": 0x0e206c00, "umax": 0x2e206400, "umin": 0x2e206c00,
	}, size, size<<22, "v%.T, v%.T, v%.T", rd, rn, rm)
	defineVectors(opcodes{"rev64": 0x0e200800}, size, size<<22, "v%.T, v%.T", rd, rn)
	define(opcodes{"addv": 0x4e31b800, "smaxv": 0x4e30a800, "sminv": 0x4e31a800, "umaxv": 0x6e30a800, "uminv": 0x6e31a800},
		size<<22, lanes[size].letter+"%, v%."+lanes[size].full, rd, rn)
}

func defineFloats(size uint32) {
	double := size & 1 << 22
	defineVectors(opcodes{
		"fadd": 0x0e20d400, "fsub": 0x0ea0d400, "fmul": 0x2e20dc00, "fdiv": 0x2e20fc00, "fmla": 0x0e20cc00, "fmls": 0x0ea0cc00,
		"fmax": 0x0e20f400, "fmin": 0x0ea0f400, "fmaxnm": 0x0e20c400, "fminnm": 0x0ea0c400,
		"faddp": 0x2e20d400, "fmaxp": 0x2e20f400, "fminp": 0x2ea0f400,
		"fcmeq": 0x0e20e400, "fcmge": 0x2e20e400, "fcmgt": 0x2ea0e400,
	}, size, double, "v%.T, v%.T, v%.T", rd, rn, rm)
	defineVectors(opcodes{
		"fabs": 0x0ea0f800, "fneg": 0x2ea0f800, "fsqrt": 0x2ea1f800,
		"frintn": 0x0e218800, "frintm": 0x0e219800, "frintp": 0x0ea18800, "frintz": 0x0ea19800,
		"fcvtzs": 0x0ea1b800, "fcvtzu": 0x2ea1b800, "fcvtns": 0x0e21a800, "scvtf": 0x0e21d800, "ucvtf": 0x2e21d800,
	}, size, double, "v%.T, v%.T", rd, rn)
	lane := scattered([]int{21, 11}[size-2:]...)
	defineVectors(opcodes{"fmla": 0x0f801000, "fmls": 0x0f805000, "fmul": 0x0f809000},
		size, double, "v%.T, v%.T, v%."+lanes[size].letter+"[%]", rd, rn, rm, lane)
}

// defineResizes defines the instructions between lanes of size and lanes twice as wide.
// With a 2 after its name, each uses the upper half of the narrow register.
func defineResizes(size uint32) {
	wide := "v%." + lanes[size+1].full
	for upper, narrow := range []string{"v%." + lanes[size].half, "v%." + lanes[size].full} {
		add := func(name string, base uint32, operands string, fields ...field) {
			define(opcodes{name + []string{"", "2"}[upper]: base}, uint32(upper)*fullWidth, operands, fields...)
		}
		widening, narrowing := wide+", "+narrow, narrow+", "+wide
		add("sxtl", 0x0f00a400|8<<size<<16, widening, rd, rn)
		add("uxtl", 0x2f00a400|8<<size<<16, widening, rd, rn)
		add("shll", 0x2e213800|size<<22, widening+", #%", rd, rn, exactly(8<<size))
		add("xtn", 0x0e212800|size<<22, narrowing, rd, rn)
		add("sqxtn", 0x0e214800|size<<22, narrowing, rd, rn)
		add("shrn", 0x0f008400, narrowing+", #%", rd, rn, rightShift(8<<size))
		if size > 0 {
			add("fcvtl", 0x0e217800|(size-1)<<22, widening, rd, rn)
			add("fcvtn", 0x0e216800|(size-1)<<22, narrowing, rd, rn)
		}
	}
}

func defineBytes() {
	defineVectors(opcodes{
		"and": 0x0e201c00, "bic": 0x0e601c00, "orr": 0x0ea01c00, "orn": 0x0ee01c00,
		"eor": 0x2e201c00, "bsl": 0x2e601c00, "bit": 0x2ea01c00, "bif": 0x2ee01c00,
	}, 0, 0, "v%.T, v%.T, v%.T", rd, rn, rm)
	defineVectors(opcodes{"mvn": 0x2e205800, "rev16": 0x0e201800, "rev32": 0x2e200800}, 0, 0, "v%.T, v%.T", rd, rn)
	defineVectors(opcodes{"mov": 0x0ea01c00}, 0, 0, "v%.T, v%.T", rd, bothSources)
	defineVectors(opcodes{"movi": 0x0f00e400}, 0, 0, "v%.T, #%", rd, scattered(5, 6, 7, 8, 9, 16, 17, 18))
	define(opcodes{"ext": 0x6e000000}, 0, "v%.16b, v%.16b, v%.16b, #%", rd, rn, rm, unsigned(11, 4, 1))
	for count := 1; count <= 4; count++ {
		tables, fields := registerList(count, "16b", rn)
		defineVectors(opcodes{"tbl": 0x0e000000, "tbx": 0x0e001000}, 0, uint32(count-1)<<13,
			"v%.T, "+tables+", v%.T", slices.Concat([]field{rd}, fields, []field{rm})...)
	}
}

// defineMatrices defines the instructions of the extensions dotprod, i8mm and bf16.
func defineMatrices() {
	word := scattered(21, 11)
	define(opcodes{
		"sdot": 0x4e809400, "udot": 0x6e809400, "usdot": 0x4e809c00, "smmla": 0x4e80a400, "ummla": 0x6e80a400, "usmmla": 0x4e80ac00,
	}, 0, "v%.4s, v%.16b, v%.16b", rd, rn, rm)
	define(opcodes{"sdot": 0x4f80e000, "udot": 0x6f80e000, "usdot": 0x4f80f000, "sudot": 0x4f00f000}, 0, "v%.4s, v%.16b, v%.4b[%]", rd, rn, rm, word)
	define(opcodes{"bfdot": 0x6e40fc00, "bfmmla": 0x6e40ec00, "bfmlalb": 0x2ec0fc00, "bfmlalt": 0x6ec0fc00}, 0, "v%.4s, v%.8h, v%.8h", rd, rn, rm)
	define(opcodes{"bfdot": 0x4f40f000}, 0, "v%.4s, v%.8h, v%.2h[%]", rd, rn, rm, word)
	define(opcodes{"bfcvtn": 0x0ea16800}, 0, "v%.4h, v%.4s", rd, rn)
	define(opcodes{"bfcvtn2": 0x4ea16800}, 0, "v%.8h, v%.4s", rd, rn)
}

func defineLaneMoves(size uint32) {
	lane, general := "v%."+lanes[size].letter+"[%]", []string{"w%", "w%", "w%", "x%"}[size]
	common, index := uint32(1)<<size<<16, unsigned(17+int(size), 4-int(size), 1)
	defineVectors(opcodes{"dup": 0x0e000400}, size, common, "v%.T, "+lane, rd, rn, index)
	defineVectors(opcodes{"dup": 0x0e000c00}, size, common, "v%.T, "+general, rd, rn)
	define(opcodes{"ins": 0x4e001c00}, common, lane+", "+general, rd, index, rn)
	define(opcodes{"ins": 0x6e000400}, common, lane+", "+lane, rd, index, rn, unsigned(11+int(size), 4-int(size), 1))
	define(opcodes{"umov": 0x0e003c00 | size/3*fullWidth}, common, general+", "+lane, rd, rn, index)

	opcode := []uint32{0x0000, 0x4000, 0x8000, 0x8400}[size]
	defineAccess(opcodes{"ld1": 0x0d400000, "st1": 0x0d000000}, opcode, "{v%."+lanes[size].letter+"}[%]", 1<<size,
		rd, scattered([]int{10, 11, 12, 30}[size:]...))
	defineAccess(opcodes{"ld1r": 0x4d40c000}, size<<10, "{v%."+lanes[size].full+"}", 1<<size, rd)
}

// defineStructures defines the loads and stores of several registers, plain and interleaved.
func defineStructures(size uint32) {
	for count := 1; count <= 4; count++ {
		ops := opcodes{}
		for name, base := range (opcodes{"ld": 0x4c400000, "st": 0x4c000000}) {
			ops[fmt.Sprint(name, count)] = base | uint32(4-count)*0x4000
			ops[name+"1"] = base | []uint32{0x7000, 0xa000, 0x6000, 0x2000}[count-1]
		}
		list, fields := registerList(count, lanes[size].full, rd)
		defineAccess(ops, size<<10, list, 16*count, fields...)
	}
}

// defineAccess adds the three ways in which ld1 and its kin address memory.
func defineAccess(ops opcodes, common uint32, registers string, bytes int, fields ...field) {
	const postIndex = 1 << 23
	with := func(more ...field) []field { return slices.Concat(fields, more) }
	define(ops, common, registers+", [x%]", with(rn)...)
	define(ops, common|postIndex, registers+", [x%], x%", with(rn, rm)...)
	define(ops, common|postIndex|31<<16, registers+", [x%], #%", with(rn, exactly(bytes))...)
}

// defineTransfers defines the loads and stores of a register's low 1<<size bytes.
func defineTransfers(size uint32) {
	const load = 1 << 22
	register, bytes := "bhsdq"[size:size+1]+"%", 1<<size
	common := 0x3c000000 | size&3<<30 | size>>2<<23
	plain := opcodes{"ldr": load, "str": 0}
	define(plain, common|1<<24, register+", [x%]", rd, rn)
	define(plain, common|1<<24, register+", [x%, #%]", rd, rn, unsigned(10, 12, bytes))
	define(plain, common|0x400, register+", [x%], #%", rd, rn, signed(12, 9, 1))
	define(plain, common|0x206800, register+", [x%, x%]", rd, rn, rm)
	define(opcodes{"ldur": load, "stur": 0}, common, register+", [x%, #%]", rd, rn, signed(12, 9, 1))
	if size < 2 {
		return
	}
	pair, offset := register+", "+register, signed(15, 7, bytes)
	common = 0x2c000000 | (size-2)<<30
	define(opcodes{"ldp": load | 1<<24, "stp": 1 << 24, "stnp": 0}, common, pair+", [x%, #%]", rd, rt2, rn, offset)
	define(opcodes{"ldp": load, "stp": 0}, common|1<<23, pair+", [x%], #%", rd, rt2, rn, offset)
}

func registerList(count int, arrangement string, first field) (string, []field) {
	names := slices.Repeat([]string{"v%." + arrangement}, count)
	return "{" + strings.Join(names, ", ") + "}", append([]field{first}, slices.Repeat([]field{next}, count-1)...)
}
