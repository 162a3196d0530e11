package vec

import (
	"encoding/binary"
	"fmt"
	"hash/fnv"
	"math"
	"strings"
)

// Const returns a constant with value in every lane, rounded if t is F32.
func (f *Func) Const(t Type, value float64) Vec {
	switch t {
	case F32:
		return f.Bits(t, uint64(math.Float32bits(float32(value))))
	case F64:
		return f.Bits(t, math.Float64bits(value))
	}
	require(!t.Float() && value == math.Trunc(value), "%v is not a constant of %v", value, t)
	return f.Bits(t, uint64(int64(value)))
}

// Bits returns a constant with the given bits in every lane.
func (f *Func) Bits(t Type, bits uint64) Vec {
	return f.Table(t, func(int) uint64 { return bits })
}

// Zero returns a constant with no bit set.
func (f *Func) Zero(t Type) Vec { return f.Bits(t, 0) }

// Iota returns the constant 0, 1, 2, … of an integer type.
func (f *Func) Iota(t Type) Vec {
	return f.Table(t, func(lane int) uint64 { return uint64(lane) })
}

// Table returns a constant whose lanes have the bits that a function gives.
func (f *Func) Table(t Type, bits func(lane int) uint64) Vec {
	var data []byte
	for lane := range f.Lanes(t) {
		data = append(data, binary.LittleEndian.AppendUint64(nil, bits(lane))[:t.Size()]...)
	}
	return Vec{typ: t, constant: string(data)}
}

func isZero(constant string) bool { return strings.Trim(constant, "\x00") == "" }

// isUniform reports whether a constant repeats its first bytes.
func isUniform(constant string, bytes int) bool {
	return constant[bytes:] == constant[:len(constant)-bytes]
}

// A pool holds the constants of one assembly file, by symbol.
type pool map[string]string

// symbol adds a constant, named after its contents so that a change to one routine leaves the others' text alone.
func (p pool) symbol(constant string) string {
	first := binary.LittleEndian.Uint64([]byte(constant))
	name := fmt.Sprintf("splat%016x", first)
	switch {
	case isUniform(constant, 4):
		name = fmt.Sprintf("splat%08x", uint32(first))
	case !isUniform(constant, 8):
		hash := fnv.New64a()
		hash.Write([]byte(constant))
		name = fmt.Sprintf("table%016x", hash.Sum64())
	}
	p[name] = constant
	return name
}
