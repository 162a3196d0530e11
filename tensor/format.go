package tensor

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
	"unsafe"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/internal/core/hostmem"
	"github.com/tenon/tenon/internal/core/machine"
	"github.com/tenon/tenon/internal/core/quant"
	"github.com/tenon/tenon/internal/core/view"
)

// NumPy's defaults.
const (
	abbreviateAbove = 1000
	edgeItems       = 3
	lineWidth       = 75
)

// bytesToPrint is about the memory that printing takes for each element.
const bytesToPrint = 256

// String returns t's values as NumPy prints them. Of a tensor with more than 1000 it reads and shows
// only the three at each end of every axis. A packed dtype is shown as its float32 values.
func (t *Tensor) String() string { return t.format(nil) }

// Format makes %v and %s print as String does, and %+v add a first line such as "float32[4 6] on cuda:0".
// Any other verb, such as %.2f or %x, is applied to each element.
func (t *Tensor) Format(f fmt.State, verb rune) {
	var text string
	switch {
	case verb != 'v' && verb != 's':
		layout := fmt.FormatString(f, verb)
		text = t.format(func(element any) string { return fmt.Sprintf(layout, element) })
	case f.Flag('+') && t.handle().Live():
		text = t.summary() + "\n" + t.String()
	default:
		text = t.String()
	}
	_, _ = io.WriteString(f, text) // Formatter has no way to report it
}

func (t *Tensor) summary() string { return fmt.Sprintf("%v%v on %v", t.DType(), t.Shape(), t.Device()) }

// format lays out t's elements, each as custom gives it or by default as NumPy would.
func (t *Tensor) format(custom func(any) string) string {
	switch {
	case t.Device() == nil:
		return "<nil>"
	case t.handle().IsSpec():
		return "<spec " + t.summary() + ">"
	case t.handle().IsStandIn():
		return "<stand-in " + t.summary() + ">"
	case !t.handle().Live():
		return "<released " + t.summary() + ">"
	case t.Len() == 0:
		return "[]"
	}
	shown, err := t.corners()
	if err == nil && PackedTypes.Has(t.DType()) {
		shown, err = dequantize(shown, t.Len() > abbreviateAbove)
	}
	if err != nil {
		return "<" + t.summary() + ": " + err.Error() + ">"
	}
	defer shown.Free()
	// Abbreviated, eight axes still have over a million elements.
	if need := shown.Len * bytesToPrint; shown.Len > abbreviateAbove {
		if err := hostmem.Check(need); err != nil {
			return "<" + t.summary() + ": " + err.Error() + ">"
		}
	}
	layout := arrayLayout{full: t.view(), shown: &shown, cells: formatElements(&shown, custom)}
	if shown.Rank == 0 {
		return strings.TrimSpace(layout.cells[0])
	}
	layout.write(0, 0)
	return layout.text.String()
}

// corners copies the elements that are shown to the host, with the rest of their blocks.
func (t *Tensor) corners() (view.View, error) {
	full, host := t.view(), machine.Host()
	shown := *full
	var cut, edges []int
	for axis, dim := range full.Dims() {
		edge := edgeItems
		if holdsBlocks(full, axis) {
			edge = full.BlockLen()
		}
		if full.Len > abbreviateAbove && dim > 2*edge {
			cut, edges, shown.Shape[axis] = append(cut, axis), append(edges, edge), 2*edge
		}
	}
	shown = shown.Like(host)
	if err := shown.Alloc(host.Stream()); err != nil {
		return shown, err
	}
	for corner := range 1 << len(cut) {
		to, from := shown, *full
		for _, v := range [...]*view.View{&to, &from} {
			for i, axis := range cut {
				extent := v.Extent(axis)
				v.Shape[axis] = edges[i]
				v.Offset += corner >> i & 1 * (extent - v.Extent(axis)) * v.Strides[axis]
			}
			v.Refresh()
		}
		if err := view.ReadFor("Format", &to, &from); err != nil {
			shown.Free()
			return shown, err
		}
	}
	return shown, nil
}

// dequantize frees a dense host view of a packed dtype, and returns its values, or those at the ends of each row.
func dequantize(packed view.View, abbreviate bool) (view.View, error) {
	defer packed.Free()
	shape, length := slices.Clone(packed.Dims()), packed.Len
	if abbreviate = abbreviate && packed.Blocked(); abbreviate {
		length, shape[len(shape)-1] = shape[len(shape)-1], 2*edgeItems
	}
	v, err := describe("Format", device.Host(), F32, shape)
	if err == nil {
		err = v.Alloc(v.Device.Stream())
	}
	if err != nil {
		return v, err
	}
	format, row, values := quant.Of(packed.DType), make([]float32, length), unsafe.Slice((*float32)(v.Data), v.Len)[:0]
	for blocks := range slices.Chunk(packed.Bytes(), format.Bytes(length)) {
		if format.Dequantize(row, blocks); abbreviate {
			values = append(append(values, row[:edgeItems]...), row[length-edgeItems:]...)
		} else {
			values = append(values, row...)
		}
	}
	return v, nil
}

// An arrayLayout nests cells of equal width in brackets.
type arrayLayout struct {
	full, shown *view.View
	cells       []string
	text        bytes.Buffer
}

func (l *arrayLayout) write(axis, first int) {
	rank, indent := l.shown.Rank, strings.Repeat(" ", axis+1)
	column := axis + 1
	// separate goes before every entry but the first. Along the last axis, entries wrap.
	separate := func(width int) {
		switch {
		case axis < rank-1:
			l.text.WriteString(strings.Repeat("\n", rank-1-axis) + indent)
		case column+1+width > lineWidth-rank:
			l.text.Truncate(len(bytes.TrimRight(l.text.Bytes(), " ")))
			l.text.WriteString("\n" + indent)
			column = axis + 1
		default:
			l.text.WriteByte(' ')
			column++
		}
	}
	l.text.WriteByte('[')
	for i := range l.shown.Shape[axis] {
		if i == edgeItems && l.shown.Shape[axis] < l.full.Shape[axis] {
			separate(len("..."))
			l.text.WriteString("...")
			column += len("...")
		}
		at := first + i*l.shown.Strides[axis]
		if i > 0 {
			separate(len(l.cells[at]))
		}
		if axis < rank-1 {
			l.write(axis+1, at)
			continue
		}
		l.text.WriteString(l.cells[at])
		column += len(l.cells[at])
	}
	l.text.WriteByte(']')
}
