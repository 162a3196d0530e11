package dispatch

import (
	"log/slog"
	"os"
	"strings"
	"sync/atomic"

	"github.com/tenon/tenon/internal/core/timeline"
	"github.com/tenon/tenon/internal/core/view"
	"github.com/tenon/tenon/tensor"
)

// observed is set while calls are logged or profiled. They then take the slow path, so that the fast one pays for neither.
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
	c.span = &timeline.Span{Kind: timeline.Kernel, Op: c.op.name, Kernel: c.kernel.name, Device: c.device.Name(), Operands: describeAll(c.inputs, false)}
	if c.fallsBack() {
		c.span.Kind = timeline.Fallback
	}
}

// describeAll returns text such as "float32[2 3], int64[2]", with " on cpu" after each if asked.
func describeAll(handles []*view.Handle, withDevices bool) string {
	text := make([]byte, 0, 128)
	for _, h := range handles {
		if h == nil {
			continue
		}
		if len(text) > 0 {
			text = append(text, ", "...)
		}
		text = h.View().AppendShape(append(text, tensor.DType(h.View().DType).String()...))
		if withDevices {
			text = append(append(text, " on "...), h.View().Device.Name()...)
		}
	}
	return string(text)
}

var verbose = func() bool {
	setting := strings.ToLower(os.Getenv("TENON_VERBOSE"))
	return setting != "" && setting != "0" && setting != "false"
}()

func (c *Call) logDispatch() {
	slog.Info("tenon: dispatch", "op", c.op.name, "kernel", c.kernel.name, "device", c.device.Name(),
		"fallback", c.fallsBack(), "inputs", describeAll(c.inputs, true), "outputs", describeAll(c.results, true))
}

// logFallback warns once for each op, device and dtype, unless the caller named the kernel.
func (c *Call) logFallback() {
	if !c.hasKernel && !c.registry().table(c.op, c.device).fallbackLogged[c.types[0]].Swap(true) {
		slog.Warn("tenon: the device has no kernel for this call, so it runs on the host",
			"op", c.op.name, "types", c.signature(), "device", c.device.Name(), "why", c.fallbackReason())
	}
}

// signature gives the dtype of each type variable, such as "T=float32 Index=int64".
func (c *Call) signature() string {
	parts := make([]string, len(c.op.variables))
	for i, v := range c.op.variables {
		parts[i] = v.name + "=" + c.types[i].String()
	}
	return strings.Join(parts, " ")
}
