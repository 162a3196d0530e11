package dispatch

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tenon/tenon/internal/core/machine"
	"github.com/tenon/tenon/internal/core/quant"
)

// A Registry holds kernels. Calls use the global one, unless they have the option [Using].
type Registry struct {
	// tables is indexed by op and then device. Readers take no lock, so a change makes new slices.
	tables atomic.Pointer[[][]*table]

	mu      sync.Mutex
	kernels map[*op][]*kernel // best first

	counters counters
}

var global = new(Registry)

// NewRegistry returns a private registry that starts with the kernels now in the global one.
// A test can add kernels to it and read its counts, unseen by other tests.
func NewRegistry() *Registry {
	global.mu.Lock()
	defer global.mu.Unlock()
	return &Registry{kernels: maps.Clone(global.kernels)}
}

func (r *Registry) add(o *op, k *kernel) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	known := r.kernels[o]
	if slices.ContainsFunc(known, func(other *kernel) bool { return other.name == k.name && other.platform == k.platform }) {
		return errors.New("it is registered twice")
	}
	at, _ := slices.BinarySearchFunc(known, k, func(a, b *kernel) int {
		return cmp.Or(cmp.Compare(b.priority, a.priority), cmp.Compare(a.name, b.name), cmp.Compare(a.platform, b.platform))
	})
	if r.kernels == nil {
		r.kernels = make(map[*op][]*kernel, 128)
	}
	r.kernels[o] = slices.Insert(slices.Clip(known), at, k) // clipped, since others may be reading the old list
	if old := r.tables.Load(); old != nil && o.id < len(*old) {
		r.tables.Store(new(with(*old, o.id, nil)))
	}
	return nil
}

func (r *Registry) kernelsOf(o *op) []*kernel {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.kernels[o]
}

// A table holds the kernels of one op that one device has the features for.
type table struct {
	byType         [quant.End][]*kernel // by the op's first type variable, best first
	fallbackLogged [quant.End]atomic.Bool
}

func (r *Registry) table(o *op, d *machine.Device) *table {
	if all := r.tables.Load(); all != nil && o.id < len(*all) {
		if ofOp := (*all)[o.id]; d.ID() < len(ofOp) && ofOp[d.ID()] != nil {
			return ofOp[d.ID()]
		}
	}
	return r.buildTable(o, d)
}

func (r *Registry) buildTable(o *op, d *machine.Device) *table {
	r.mu.Lock()
	defer r.mu.Unlock()
	t := new(table)
	for _, k := range r.kernels[o] {
		if k.platform == d.Platform() && len(k.missingFeatures(d)) == 0 {
			for _, dt := range k.types[0].List() {
				t.byType[dt] = append(t.byType[dt], k)
			}
		}
	}
	var all [][]*table
	var ofOp []*table
	if old := r.tables.Load(); old != nil {
		all = *old
	}
	if o.id < len(all) {
		ofOp = all[o.id]
	}
	r.tables.Store(new(with(all, o.id, with(ofOp, d.ID(), t))))
	return t
}

// with returns a copy of list, as long as it needs to be, that has value at index i.
func with[T any](list []T, i int, value T) []T {
	changed := make([]T, max(len(list), i+1))
	copy(changed, list)
	changed[i] = value
	return changed
}

func (k *kernel) missingFeatures(d *machine.Device) (missing []string) {
	for _, feature := range k.features {
		if !slices.Contains(d.Info().Features, feature) {
			missing = append(missing, feature)
		}
	}
	return missing
}
