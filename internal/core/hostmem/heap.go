package hostmem

import (
	"runtime/metrics"
	"sync"
)

// A heap is the runtime's figures, in bytes.
type heap struct {
	total, released, free int64 // all that is mapped; and the unused part that is, and is not, back with the system
	resident              int64
	objects, live         int64 // now, garbage included; and at the last collection
	scanned               int64 // what a collection must read
	allocated             int64 // since the program started
}

var readings = struct {
	sync.Mutex
	samples []metrics.Sample
}{samples: []metrics.Sample{
	{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}, {Name: "/memory/classes/heap/free:bytes"},
	{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/total:bytes"}, {Name: "/gc/heap/allocs:bytes"},
}}

func readHeap() (h heap) {
	readings.Lock()
	defer readings.Unlock()
	metrics.Read(readings.samples)
	for i, figure := range [...]*int64{&h.total, &h.released, &h.free, &h.objects, &h.live, &h.scanned, &h.allocated} {
		*figure = int64(readings.samples[i].Value.Uint64())
	}
	h.resident = h.total - h.released
	return h
}
