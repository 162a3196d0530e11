package dispatch

import (
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync/atomic"

	"github.com/tenon/tenon/internal/core/machine"
	"github.com/tenon/tenon/internal/core/view"
	"github.com/tenon/tenon/tensor"
)

// Counters has what the dispatcher has done on its own account. Copies that a program asks for,
// such as Tensor.To and tensor.Values, are not here but in the device's Stats.
type Counters struct {
	Uploads, UploadedBytes     int64 // from the host to a device
	Downloads, DownloadedBytes int64 // from a device to the host
	PeerCopies                 int64 // from one device to another
	LayoutCopies               int64 // to make an operand dense, or to part it from one that it overlaps
	Fallbacks                  int64 // calls run on the host, for want of a kernel on their device
}

// Counts returns the counters of the calls that used the global registry.
func Counts() Counters { return global.Counts() }

// Counts returns the counters of the calls that used r.
func (r *Registry) Counts() Counters {
	n := &r.counters
	return Counters{
		Uploads: n.uploads.Load(), UploadedBytes: n.uploadedBytes.Load(),
		Downloads: n.downloads.Load(), DownloadedBytes: n.downloadedBytes.Load(),
		PeerCopies: n.peerCopies.Load(), LayoutCopies: n.layoutCopies.Load(), Fallbacks: n.fallbacks.Load(),
	}
}

type counters struct {
	_ [64]byte // every call reads the registry's first cache line

	uploads, uploadedBytes, downloads, downloadedBytes atomic.Int64
	peerCopies, layoutCopies, fallbacks                atomic.Int64
}

func (n *counters) countCopy(from *view.View, to *machine.Device) {
	switch {
	case from.Device == to:
		n.layoutCopies.Add(1)
	case from.Device == host:
		n.uploads.Add(1)
		n.uploadedBytes.Add(int64(from.Size()))
	case to == host:
		n.downloads.Add(1)
		n.downloadedBytes.Add(int64(from.Size()))
	default:
		n.peerCopies.Add(1)
	}
}

var verbose = func() bool {
	setting := strings.ToLower(os.Getenv("TENON_VERBOSE"))
	return setting != "" && setting != "0" && setting != "false"
}()

func (c *Call) logDispatch() {
	slog.Info("tenon: dispatch", "op", c.op.name, "kernel", c.kernel.name, "device", c.device.Name(),
		"fallback", c.fallsBack(), "inputs", describeAll(c.inputs), "outputs", describeAll(c.results))
}

// logFallback warns once for each op, device and dtype, unless the caller named the kernel.
func (c *Call) logFallback() {
	if !c.hasKernel && !c.registry().table(c.op, c.device).fallbackLogged[c.types[0]].Swap(true) {
		slog.Warn("tenon: the device has no kernel for this call, so it runs on the host",
			"op", c.op.name, "types", c.signature(), "device", c.device.Name(), "why", c.fallbackReason())
	}
}

func describeAll(handles []*view.Handle) string {
	var parts []string
	for _, h := range handles {
		if h != nil {
			v := h.View()
			parts = append(parts, fmt.Sprintf("%v%v on %s", tensor.DType(v.DType), v.Dims(), v.Device))
		}
	}
	return strings.Join(parts, ", ")
}

// signature gives the dtype of each type variable, such as "T=float32 Index=int64".
func (c *Call) signature() string {
	parts := make([]string, len(c.op.variables))
	for i, v := range c.op.variables {
		parts[i] = v.name + "=" + c.types[i].String()
	}
	return strings.Join(parts, " ")
}
