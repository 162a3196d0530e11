// Package weights helps a model take its parameters from a file to a device.
package weights

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

// A Loader prepares parameters in float32 on the host, and then places them.
// Its scope has the temporaries, and the first error.
type Loader struct {
	tensor.Scope
	File   map[string]*tensor.Tensor
	Device *device.Device
	DType  tensor.DType
	Owner  *tensor.Scope // of what is placed
	used   map[string]bool
}

// Get returns one of the file's tensors, in float32.
func (l *Loader) Get(name string) *tensor.Tensor {
	t, ok := l.File[name]
	if !ok {
		return l.Track(nil, fmt.Errorf("the weights have no tensor %q: are they another model's?", name))
	}
	if l.used == nil {
		l.used = map[string]bool{}
	}
	l.used[name] = true
	return l.Track(ops.Cast(t, tensor.F32))
}

// Finish returns the first error, or else one for a tensor that is left over and has none of the spare words in its name.
// A deeper model of the same family has every tensor that this one needs, and would give wrong answers.
func (l *Loader) Finish(spare ...string) error {
	for _, name := range slices.Sorted(maps.Keys(l.File)) {
		if !l.used[name] && !slices.ContainsFunc(spare, func(word string) bool { return strings.Contains(name, word) }) {
			l.Track(nil, fmt.Errorf("the model has no use for the tensor %q: are the weights another model's?", name))
		}
	}
	return errors.Unwrap(l.Err()) // the fault is the file's, so the line of source goes
}

// Place returns a copy of t in the model's dtype, on its device.
func (l *Loader) Place(t *tensor.Tensor) *tensor.Tensor {
	placed := l.Track(l.Track(ops.Cast(t, l.DType)).To(l.Device))
	return l.Owner.Track(l.Keep(placed), nil)
}

// An Affine is the weight and the bias of a layer.
type Affine struct{ Weight, Bias *tensor.Tensor }

// Affine places the layer of that name.
func (l *Loader) Affine(name string) Affine {
	return Affine{l.Place(l.Get(name + ".weight")), l.Place(l.Get(name + ".bias"))}
}
