package dispatch

import (
	"sync/atomic"

	"github.com/tenon/tenon/internal/core/timeline"
	"github.com/tenon/tenon/internal/core/view"
	"github.com/tenon/tenon/tensor"
)

// observed is set while calls are logged or profiled. They then leave the direct path, which so pays nothing for either.
var observed atomic.Bool

func init() {
	timeline.OnSwitch(func(profiling bool) {
		observed.Store(verbose || profiling)
		global.forgetChoices()
	})
}

// forgetChoices sends each pooled Call back to the tables, which it knows by their address.
// A Call that remembers a choice must load that address before it looks at observed.
func (r *Registry) forgetChoices() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if tables := r.tables.Load(); tables != nil {
		r.tables.Store(new(*tables))
	}
}

// observe logs a call whose kernel has been chosen, and has it timed.
func (c *Call) observe() {
	if verbose {
		c.logDispatch()
	}
	if !timeline.On() {
		return
	}
	c.span = &timeline.Span{Kind: timeline.Kernel, Op: c.op.name, Kernel: c.kernel.name, Device: c.device.Name(), Operands: shapesOf(c.inputs)}
	if c.fallsBack() {
		c.span.Kind = timeline.Fallback
	}
}

// shapesOf returns text such as "float32[2 3], int64[2]".
func shapesOf(handles []*view.Handle) string {
	text := make([]byte, 0, 128)
	for _, h := range handles {
		if h == nil {
			continue
		}
		if len(text) > 0 {
			text = append(text, ", "...)
		}
		text = h.View().AppendShape(append(text, tensor.DType(h.View().DType).String()...))
	}
	return string(text)
}
