package opstest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tenon/tenon/tensor"
)

// A trial is one case: a call, the layout and place of each operand, and what the reference kernel makes of it.
type trial struct {
	*generator
	call
	op string

	onHost   bool // the device is the host
	dense    bool // every operand is dense
	aligned  bool
	storages []*storage
	given    []*operand // one for each input, nil where that is
	into     []*operand // none if the call is to allocate its results

	want    []*array
	wantErr error
	slack   []float64 // see tolerance.slack; nil until it is needed
}

// placeInputs chooses the inputs' layouts. A broadcast one changes the array, to the values that it repeats.
func (t *trial) placeInputs() {
	t.dense = t.oneIn(3) || t.large && t.oneIn(2)
	t.aligned = t.oneIn(2)
	if t.mostlyLast {
		t.dense, t.aligned = false, t.aligned || t.oneIn(2)
	}
	t.given = make([]*operand, len(t.inputs))
	for i, a := range t.inputs {
		if first := slices.Index(t.inputs, a); a == nil || first < i {
			t.given[i] = t.given[first]
			continue
		}
		kind := t.someViewKind()
		if a.fixed {
			kind &^= broadcast
		}
		o := t.newOperand(fmt.Sprint("input ", i), a, kind, inputGuard)
		often := a.indices || len(a.shape) == 0
		o.storage.onHost = often && t.oneIn(2) || t.oneIn(16) || t.onHost
		if o.scatter(o.storage.image, a); o.repeats() {
			o.gather(a, o.storage.image)
		}
		t.given[i] = o
	}
}

func (t *trial) someViewKind() viewKind {
	if t.mostlyLast && !t.oneIn(8) {
		return channelsLast | pick(t.generator, 0, 0, 0, 0, narrowed)
	}
	if t.dense || t.oneIn(3) {
		return 0
	}
	return t.viewKind()
}

func (t *trial) newOperand(name string, a *array, kind viewKind, pattern []byte) *operand {
	o := &operand{a.dtype, t.layout(a.dtype, a.shape, kind), &storage{name: name, onHost: t.onHost}}
	width := a.dtype.Size()
	before, after := guardBytes/width, guardBytes
	if !t.aligned {
		before += t.IntN(16)
	}
	switch atPage := pick(t.generator, neither, neither, neither, start, end, end); {
	case !t.onHost || t.large:
	case atPage == start:
		o.storage.atPage, before = atPage, 0
	case atPage == end:
		o.storage.atPage, after = atPage, 0
		for (before+o.span)*width%widest != 0 {
			before++
		}
	}
	o.offset += before
	o.storage.grow((before+o.span)*width+after, pattern)
	t.storages = append(t.storages, o.storage)
	return o
}

// placeOutputs chooses the destinations, if there are to be any.
func (t *trial) placeOutputs() {
	if t.oneIn(8) {
		return
	}
	for i, want := range t.want {
		o := t.overlapping(want, i)
		if o == nil {
			o = t.newOperand(fmt.Sprint("output ", i), want, t.someViewKind()&^broadcast, destinationGuard)
			o.scatter(o.storage.image, poisoned(want))
		}
		t.into = append(t.into, o)
	}
}

// overlapping sometimes returns a first destination that is an input, or shares memory with one.
func (t *trial) overlapping(want *array, output int) *operand {
	if output > 0 || len(t.given) == 0 || !t.oneIn(4) {
		return nil
	}
	input := pick(t.generator, t.given[0], pick(t.generator, t.given...))
	if input == nil || input.storage.onHost != t.onHost {
		return nil
	}
	if input.dtype == want.dtype && slices.Equal(input.dims(), want.shape) && !input.repeats() && !t.oneIn(3) {
		return input
	}
	o := &operand{want.dtype, t.layout(want.dtype, want.shape, t.someViewKind()&^broadcast), input.storage}
	width := want.dtype.Size()
	before := max(guardBytes/width, 2)
	o.offset += before + t.between(-2, 2)
	o.storage.grow((before+2+o.span)*width+guardBytes, destinationGuard)
	return o
}

// poisoned returns an array in which every element is far from the right one.
func poisoned(want *array) *array {
	a, flip := newArray(want.dtype, want.shape), byte(0xff)
	if a.dtype == tensor.Bool {
		flip = 1
	}
	for i, b := range want.data {
		a.data[i] = b ^ flip
	}
	return a
}

// describe lists the arguments, one to a line.
func (t *trial) describe() string {
	var text strings.Builder
	for i, o := range t.given {
		if o != nil {
			fmt.Fprintf(&text, "\n\tinput %d: %v", i, o)
		}
		if a := t.inputs[i]; a != nil && a.indices && a.len() <= tensor.MaxRank {
			values, _ := tensor.FromBytes(a.dtype, a.data, a.len()) // the sizes agree
			fmt.Fprint(&text, ": ", values)
		}
	}
	for i, o := range t.into {
		fmt.Fprintf(&text, "\n\toutput %d: %v", i, o)
	}
	if len(t.attrs) > 0 {
		fmt.Fprint(&text, "\n\tattributes: ", t.attrs)
	}
	return text.String()
}
