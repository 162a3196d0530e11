package opstest

import (
	"bytes"
	"fmt"
	"math"
	"slices"

	"github.com/tenon/tenon/tensor"
)

// A tolerance says how far a float may be from the reference kernel's. Other dtypes are always exact.
// The zero tolerance wants the same value, with zeros of the same sign and any NaN for a NaN.
type tolerance struct {
	sameBits   bool // even a NaN's
	eitherZero bool
	ulps       float64 // of the dtype that is computed in: float32, for the 16-bit floats
	absolute   float64

	// slack, if it is not nil, returns a further error for each element of the output,
	// in units of the relative error of one rounding.
	slack func(t *trial) []float64

	// saturates, if it is not 0, is the magnitude of the input past which the result is exact.
	saturates float64

	flushes bool // the device has no subnormals
}

func (tol tolerance) exact() bool { return tol.ulps == 0 && tol.absolute == 0 && tol.slack == nil }

// compare's error follows the output's name.
func (tol tolerance) compare(t *trial, got, want *array) error {
	if bytes.Equal(got.data, want.data) {
		return nil
	}
	gotParts, wantParts := got.parts(), want.parts()
	first, wrong := 0, 0
	for i := range wantParts.len() {
		if !bytes.Equal(gotParts.element(i), wantParts.element(i)) && !tol.allows(t, gotParts, wantParts, i) {
			if wrong++; wrong == 1 {
				first = i / (wantParts.len() / want.len())
			}
		}
	}
	if wrong == 0 {
		return nil
	}
	index, from := indexAt(want.shape, first*want.dtype.BlockLen()), ""
	for i, input := range t.inputs {
		if input != nil && slices.Equal(input.shape, want.shape) {
			from += fmt.Sprintf("; input %d there is %s", i, input.format(first*want.dtype.BlockLen()/input.dtype.BlockLen()))
		}
	}
	return fmt.Errorf(" at %v is %s, want %s%s; %d of %d values are wrong",
		index, got.format(first), want.format(first), from, wrong, wantParts.len())
}

func (tol tolerance) allows(t *trial, gotArray, wantArray *array, i int) bool {
	dt := wantArray.dtype
	if (dt == tensor.F8E4M3 || dt == tensor.F8E5M2) && !tol.sameBits {
		pair := (&array{dtype: dt, shape: []int{2}, data: []byte{gotArray.data[i], wantArray.data[i]}}).floats()
		return math.IsNaN(pair[0]) && math.IsNaN(pair[1])
	}
	if tol.sameBits || !tensor.FloatTypes.Has(dt) {
		return false
	}
	got, want := gotArray.float(i), wantArray.float(i)
	switch {
	case math.IsNaN(got) || math.IsNaN(want):
		return math.IsNaN(got) && math.IsNaN(want)
	case got == want: // and so they are zeros of different signs
		return tol.eitherZero
	case math.IsInf(got, 0) || math.IsInf(want, 0), tol.saturates > 0 && math.Abs(t.inputs[0].float(i)) > tol.saturates:
		return false
	}
	computed := floatFormats[max(dt, tensor.F32)]
	allowed := tol.ulps*computed.ulp(want) + tol.absolute
	if tol.slack != nil {
		if t.slack == nil {
			t.slack = tol.slack(t)
		}
		if slack := t.slack[i]; slack > 0 {
			allowed += slack * computed.ulp(1) / 2
		}
	}
	// A device may flush before it rounds, and so lose a result that rounds up to the smallest normal.
	if tol.flushes && hasFloat32Range(dt) && got == 0 && math.Abs(want) <= floatFormats[tensor.F32].smallestNormal()+allowed {
		return true
	}
	if allowed > 0 && dt != tensor.F32 {
		// A 16-bit float is rounded again, and in float64 the reference kernel has errors of its own.
		allowed += floatFormats[dt].ulp(want)
	}
	return math.Abs(got-want) <= allowed
}

// roundings bounds how often a term is rounded in a pairwise sum of n, with at most 256 to an accumulator.
func roundings(n int) float64 { return float64(min(n, 256)) + math.Log2(float64(n+1)) }
