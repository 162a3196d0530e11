package profile

import (
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/tenon/tenon/internal/core/numeric"
)

// String lays s out as a table, with totals for kernels, fallbacks, transfers and layout copies below it.
func (s *Summary) String() string {
	if s == nil || len(s.Rows) == 0 {
		return "no op or transfer was recorded\n"
	}
	var all, kernels, fallbacks, transfers, copies Row
	for _, row := range s.Rows {
		group := &transfers
		switch row.Kind {
		case Kernel:
			group = &kernels
		case Fallback:
			group = &fallbacks
		case LayoutCopy:
			group = &copies
		}
		all.include(row)
		group.include(row)
	}

	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	const format = "%s\t%s\t%s\t%7v\t%8s\t%6s\t%8s\t%8s\t%8s\t%8s\n"
	fmt.Fprintf(table, format, "op", "work", "device", "calls", "time", "share", "mean", "min", "max", "host")
	for _, row := range s.Rows {
		mean := row.Time / time.Duration(max(row.Calls-row.Untimed, 1))
		share := fmt.Sprintf("%.1f%%", 100*float64(row.Time)/float64(max(all.Time, 1)))
		fmt.Fprintf(table, format, row.Op, row.work(), row.Device, row.Calls, numeric.FormatDuration(row.Time), share,
			numeric.FormatDuration(mean), numeric.FormatDuration(row.Min), numeric.FormatDuration(row.Max), numeric.FormatDuration(row.HostTime))
	}
	_ = table.Flush() // a Builder cannot fail
	fmt.Fprintf(&text, "kernels: %s; fallbacks: %s; transfers: %s; layout copies: %s\n",
		kernels.total(), fallbacks.total(), transfers.total(), copies.total())
	if all.Untimed > 0 {
		fmt.Fprintf(&text, "calls whose time on the device is unknown: %d\n", all.Untimed)
	}
	return text.String()
}

func (r *Row) include(other Row) {
	r.Calls, r.Bytes, r.Time, r.Untimed = r.Calls+other.Calls, r.Bytes+other.Bytes, r.Time+other.Time, r.Untimed+other.Untimed
}

func (r *Row) work() string {
	switch r.Kind {
	case Kernel:
		return r.Kernel
	case Fallback:
		return "fallback to " + r.Kernel
	}
	return fmt.Sprintf("%s, %s", r.Kind, numeric.FormatBytes(r.Bytes))
}

func (r *Row) total() string {
	switch {
	case r.Calls == 0:
		return "none"
	case r.Bytes == 0:
		return fmt.Sprintf("%d in %s", r.Calls, numeric.FormatDuration(r.Time))
	}
	return fmt.Sprintf("%d in %s (%s)", r.Calls, numeric.FormatDuration(r.Time), numeric.FormatBytes(r.Bytes))
}
