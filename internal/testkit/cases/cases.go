// Package cases reads files of calls with their expected results, runs them, and judges the results.
//
// A file, which may be gzipped, has one JSON object a line:
//
//	{"name": "…", "op": "Add", "attrs": {}, "rtol": 0, "atol": 0, "inputs": [array…], "outputs": [array…]}
//
// An array is {"dtype": "float32", "shape": [2], "data": "<base64 of little-endian, row-major bytes>"}.
// The data of a packed dtype is its blocks.
// A call that must be refused has "error": "argument" in place of outputs.
package cases

import (
	"bufio"
	"cmp"
	"compress/gzip"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"

	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/core/quant"
	"github.com/tenon/tenon/tensor"
)

// A Case is one call.
type Case struct {
	Name, Op        string
	Attrs           map[string]any
	Inputs, Outputs []*Array // an omitted input is nil
	RTol, ATol      float64
	Error           string
}

// An Array is a tensor as the files hold it.
type Array struct {
	DType string
	Shape []int
	Data  []byte
}

// Load reads a file.
func Load(path string) ([]Case, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	all, err := read(bufio.NewReader(file))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return all, nil
}

func read(file *bufio.Reader) (all []Case, err error) {
	var text io.Reader = file
	if start, _ := file.Peek(2); string(start) == "\x1f\x8b" {
		if text, err = gzip.NewReader(file); err != nil {
			return nil, err
		}
	}
	decoder := json.NewDecoder(text)
	decoder.UseNumber()
	for {
		var c Case
		switch err := decoder.Decode(&c); {
		case errors.Is(err, io.EOF) && len(all) > 0:
			return all, nil
		case errors.Is(err, io.EOF):
			return nil, errors.New("it has no case")
		case err != nil:
			return nil, fmt.Errorf("case %d: %w", len(all)+1, err)
		case c.Op == "" || (c.Error == "") == (len(c.Outputs) == 0) || slices.Contains(c.Outputs, nil):
			return nil, fmt.Errorf(`case %d: want an "op", and either "outputs" or "error"`, len(all)+1)
		}
		c.Name = cmp.Or(c.Name, fmt.Sprint("case ", len(all)+1))
		all = append(all, c)
	}
}

// Tensor returns a copy of a on the host, or nil for nil.
func (a *Array) Tensor() (*tensor.Tensor, error) {
	if a == nil {
		return nil, nil
	}
	dt, err := tensor.ParseDType(a.DType)
	if err != nil {
		return nil, err
	}
	return tensor.FromBytes(dt, slices.Clone(a.Data), a.Shape...)
}

// judge returns nil if a call's results are what the case expects.
func (c *Case) judge(outputs []*tensor.Tensor, err error) error {
	switch {
	case c.Error != "" && errors.Is(err, tensor.ErrArgument):
		return nil
	case c.Error != "":
		return fmt.Errorf("want tensor.ErrArgument, got error %q", fmt.Sprint(err))
	case err != nil:
		return err
	case len(outputs) != len(c.Outputs):
		return fmt.Errorf("got %d outputs, want %d", len(outputs), len(c.Outputs))
	}
	for i, want := range c.Outputs {
		if err := c.compare(outputs[i], want); err != nil {
			return fmt.Errorf("output %d: %w", i, err)
		}
	}
	return nil
}

func (c *Case) compare(t *tensor.Tensor, want *Array) error {
	dt := t.DType()
	if dt.String() != want.DType || !slices.Equal(t.Shape(), want.Shape) {
		return fmt.Errorf("got %v%v, want %s%v", dt, t.Shape(), want.DType, want.Shape)
	}
	got, err := t.Bytes()
	if err != nil {
		return err
	}
	if len(got) != len(want.Data) {
		return fmt.Errorf("the case has %d bytes, want %d", len(want.Data), len(got))
	}
	for at := 0; at < len(got); at += dt.Size() {
		g, w := got[at:at+dt.Size()], want.Data[at:at+dt.Size()]
		if slices.Equal(g, w) {
			continue
		}
		gotParts, wantParts := parts(dt, g), parts(dt, w)
		if gotParts == nil {
			return fmt.Errorf("element %d has the bytes %x, want %x", at/dt.Size()*dt.BlockLen(), g, w)
		}
		if !c.near(gotParts, wantParts) {
			return fmt.Errorf("element %d is %v, want %v (rtol %g, atol %g)", at/dt.Size(), gotParts, wantParts, c.RTol, c.ATol)
		}
	}
	return nil
}

// near compares the parts of one element. With no tolerance, the sign of zero counts too.
func (c *Case) near(got, want []float64) bool {
	var distance, magnitude float64
	for i, w := range want {
		switch g := got[i]; {
		case math.IsNaN(w) || math.IsNaN(g):
			if !math.IsNaN(w) || !math.IsNaN(g) {
				return false
			}
		case math.IsInf(w, 0) || c.RTol == 0 && c.ATol == 0:
			if math.Float64bits(g) != math.Float64bits(w) {
				return false
			}
		default:
			distance, magnitude = math.Hypot(distance, g-w), math.Hypot(magnitude, w)
		}
	}
	return distance <= c.ATol+c.RTol*magnitude
}

// parts returns the value of a float, both parts of a complex number, or nil.
func parts(dt tensor.DType, element []byte) []float64 {
	order := binary.LittleEndian
	switch dt {
	case tensor.F16:
		return []float64{float64(numeric.F16To32(order.Uint16(element)))}
	case tensor.BF16:
		return []float64{float64(numeric.BF16To32(order.Uint16(element)))}
	case tensor.F32:
		return []float64{float64(math.Float32frombits(order.Uint32(element)))}
	case tensor.F64:
		return []float64{math.Float64frombits(order.Uint64(element))}
	case tensor.F8E4M3, tensor.F8E5M2:
		var value [1]float32
		quant.Of(dt).Dequantize(value[:], element)
		return []float64{float64(value[0])}
	case tensor.C64:
		return append(parts(tensor.F32, element), parts(tensor.F32, element[4:])...)
	case tensor.C128:
		return append(parts(tensor.F64, element), parts(tensor.F64, element[8:])...)
	}
	return nil
}
