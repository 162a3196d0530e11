package dispatch

import (
	"sync/atomic"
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

func (c *Call) count(step copyStep) {
	switch n := &c.registry().counters; {
	case !step.counts():
	case step.from == step.to:
		n.layoutCopies.Add(1)
	case step.from == host:
		n.uploads.Add(1)
		n.uploadedBytes.Add(int64(step.bytes))
	case step.to == host:
		n.downloads.Add(1)
		n.downloadedBytes.Add(int64(step.bytes))
	default:
		n.peerCopies.Add(1)
	}
}
