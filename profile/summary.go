package profile

import (
	"cmp"
	"slices"
	"time"

	"github.com/tenon/tenon/internal/core/timeline"
)

// A Kind is a kind of work.
type Kind string

// The kinds of work.
const (
	Kernel     Kind = timeline.Kernel   // a kernel of the call's device
	Fallback   Kind = timeline.Fallback // a kernel of the host, for a call whose device has none
	Upload     Kind = timeline.Upload   // a copy from the host to a device
	Download   Kind = timeline.Download // a copy from a device to the host
	PeerCopy   Kind = timeline.PeerCopy // a copy from one device to another
	LayoutCopy Kind = timeline.Copy     // a copy to make an operand dense, or to part it from one that it overlaps
)

// A Summary adds up a profile. It prints as a table.
type Summary struct {
	Rows []Row `json:"rows"` // by falling Time
}

// A Row adds up the work of one kind, op, kernel and device. No time is in two rows.
type Row struct {
	Kind Kind `json:"kind"`

	// Op is the op that was run, or that the dispatcher made a copy for.
	// For a copy that the program asked for it is the function, such as "To" or "Values".
	Op     string `json:"op"`
	Kernel string `json:"kernel,omitempty"` // "" for a copy
	Device string `json:"device"`           // the call's; of a download the source, and of other copies the destination

	Calls int64 `json:"calls"`
	Bytes int64 `json:"bytes,omitempty"` // copied

	// Time is the total where the work ran: between events on a stream, or by the host's clock.
	// Min and Max are of one call.
	Time time.Duration `json:"time_ns"`
	Min  time.Duration `json:"min_ns"`
	Max  time.Duration `json:"max_ns"`

	// HostTime is what callers spent doing the work, queueing it, or waiting for it.
	HostTime time.Duration `json:"host_time_ns"`

	// Untimed counts the calls that Time lacks, because their device failed or was closed,
	// or their stream was thousands of calls behind.
	Untimed int64 `json:"untimed,omitempty"`
}

type key struct {
	kind               Kind
	op, kernel, device string
}

type call struct {
	key
	bytes      int64
	time, host time.Duration
	untimed    bool
}

type totals struct{ rows map[key]*Row }

func (t *totals) add(c call) {
	row := t.rows[c.key]
	if row == nil {
		if t.rows == nil {
			t.rows = map[key]*Row{}
		}
		row = &Row{Kind: c.kind, Op: c.op, Kernel: c.kernel, Device: c.device}
		t.rows[c.key] = row
	}
	switch {
	case c.untimed:
		row.Untimed++
	case row.Calls == row.Untimed:
		row.Time, row.Min, row.Max = c.time, c.time, c.time
	default:
		row.Time, row.Min, row.Max = row.Time+c.time, min(row.Min, c.time), max(row.Max, c.time)
	}
	row.Calls, row.Bytes, row.HostTime = row.Calls+1, row.Bytes+c.bytes, row.HostTime+c.host
}

func (t *totals) summary() *Summary {
	s := &Summary{Rows: make([]Row, 0, len(t.rows))}
	for _, row := range t.rows {
		s.Rows = append(s.Rows, *row)
	}
	slices.SortFunc(s.Rows, func(a, b Row) int {
		return cmp.Or(cmp.Compare(b.Time, a.Time), cmp.Compare(a.Op, b.Op), cmp.Compare(a.Kind, b.Kind),
			cmp.Compare(a.Kernel, b.Kernel), cmp.Compare(a.Device, b.Device))
	})
	return s
}
