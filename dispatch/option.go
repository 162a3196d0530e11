package dispatch

import (
	"math"
	"slices"
	"unsafe"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/tensor"
)

// An Option changes how a call runs, or sets an optional attribute. The last of a repeated option wins.
// The zero Option does nothing.
type Option struct {
	// The usual values are held inline, so that making an Option allocates nothing. It has four fields
	// and four words, the most that the compiler keeps in registers; copying more costs a small call a tenth of its time.
	optionHead
	nameData *byte
	ref      unsafe.Pointer
	word     uint64
}

type optionHead struct {
	_          [0]func() // comparing two would mean nothing
	kind       optionKind
	count      uint8
	nameLength int32
}

// An optionKind says what an Option's other fields hold.
type optionKind uint8

const (
	intoOne     optionKind = iota + 1 // ref is a *tensor.Tensor
	intoMany                          // ref is a *[]*tensor.Tensor
	onStream                          // ref is a *device.Stream
	prefer                            // ref is a *[]string
	strict                            // nothing
	useKernel                         // the name
	deferred                          // nothing
	useRegistry                       // ref is a *Registry
	setInts                           // word has count int16s
	setInt                            // word
	setFloat                          // word has the bits
	setBool                           // word is 0 or 1
	setString                         // ref points to word bytes
	setOther                          // ref is a *any
)

func option(kind optionKind, ref unsafe.Pointer) Option {
	return Option{optionHead: optionHead{kind: kind}, ref: ref}
}

// Into writes the outputs to dst, one tensor for each, and returns those. They may be any views that do not
// repeat an element, and may overlap the inputs: the result is as if they did not.
func Into(dst ...*tensor.Tensor) Option {
	if len(dst) == 1 {
		return option(intoOne, unsafe.Pointer(dst[0]))
	}
	return option(intoMany, unsafe.Pointer(new(append([]*tensor.Tensor{}, dst...))))
}

// On runs the call on a stream, and so on its device.
func On(s *device.Stream) Option { return option(onStream, unsafe.Pointer(s)) }

// Prefer runs the call on the first of some platforms or devices, such as "cuda" or "opencl:1", that is present
// and has a kernel for it. If none has a kernel, it is the first that is present. [On] and [Into] come before it.
func Prefer(devices ...string) Option {
	return option(prefer, unsafe.Pointer(new(slices.Clone(devices))))
}

// Strict makes the call fail with [ErrStrict] rather than make any copy that the caller did not ask for.
func Strict() Option { return option(strict, nil) }

// UseKernel runs the kernel with this name, of the chosen device or else of the host, or fails with [ErrNoKernel].
func UseKernel(name string) Option { return named(useKernel, name, nil, 0) }

// Deferred lets the call return before its data has been checked, so that the stream's next Sync reports a bad
// index or a zero divisor. It needs [On] with a stream from NewStream.
func Deferred() Option { return option(deferred, nil) }

// Using takes the kernels from r, and counts the call there.
func Using(r *Registry) Option { return option(useRegistry, unsafe.Pointer(r)) }

// Attribute sets an optional attribute. It is an error to pass it to an op that has none of that name.
func Attribute[T any](name string, value T) Option {
	switch v := any(value).(type) {
	case int:
		return named(setInt, name, nil, uint64(v))
	case float64:
		return named(setFloat, name, nil, math.Float64bits(v))
	case string:
		return named(setString, name, unsafe.Pointer(unsafe.StringData(v)), uint64(len(v)))
	case bool:
		if v {
			return named(setBool, name, nil, 1)
		}
		return named(setBool, name, nil, 0)
	}
	return named(setOther, name, unsafe.Pointer(new(any(value))), 0)
}

// ListAttribute is [Attribute] for a list of integers, which it copies.
func ListAttribute(name string, values ...int) Option {
	var packed uint64
	for i, value := range values {
		if i == packedInts || value != int(int16(value)) {
			return Attribute(name, append([]int{}, values...))
		}
		packed |= uint64(uint16(value)) << (16 * i)
	}
	o := named(setInts, name, nil, packed)
	o.count = uint8(len(values))
	return o
}

const packedInts = 4

func named(kind optionKind, name string, ref unsafe.Pointer, word uint64) Option {
	return Option{optionHead{kind: kind, nameLength: int32(min(len(name), math.MaxInt32))}, unsafe.StringData(name), ref, word}
}

func (o *Option) name() string { return unsafe.String(o.nameData, o.nameLength) }

func (o *Option) text() string { return unsafe.String((*byte)(o.ref), o.word) }

func (o *Option) unpackInts(list []int) []int {
	for i := range list {
		list[i] = int(int16(o.word >> (16 * i)))
	}
	return list
}

// boxed returns the value of an attribute.
func (o *Option) boxed() any {
	switch o.kind {
	case setInts:
		return o.unpackInts(make([]int, o.count))
	case setInt:
		return int(o.word)
	case setFloat:
		return math.Float64frombits(o.word)
	case setString:
		return o.text()
	case setBool:
		return o.word != 0
	}
	return *(*any)(o.ref)
}
