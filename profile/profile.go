// Package profile shows where a program's time goes: in which ops and kernels, in transfers, and in fallbacks to the host.
//
//	p := profile.Start(nil)
//	runModel()
//	summary, err := p.Stop()
//	fmt.Print(summary)
//
// Given a writer, [Start] also streams a Chrome trace to it, which https://ui.perfetto.dev opens.
//
// Any program that uses Tenon writes such a trace when it is run with TENON_PROFILE=trace.json. [Read], or the
// command "tenon profile trace.json", makes the summary of it.
//
// Work on a device is timed by events on its stream, with no wait after each op. While no profile is being
// taken, ops pay nothing for this package.
package profile

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"sync"

	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/core/timeline"
)

// A Profiler records the work of every goroutine and device, from [Start] until Stop. Several may run at once.
type Profiler struct {
	stop func() (*Summary, error)
}

// Start starts a profiler. If trace is not nil, a Chrome trace is written to it as work finishes;
// its Write must not use Tenon. The profiler's memory does not grow with the number of calls.
func Start(trace io.Writer) *Profiler {
	s := new(sink)
	if trace != nil {
		s.buffer = bufio.NewWriterSize(trace, 64<<10)
		s.trace = timeline.NewTrace(s.buffer)
	}
	timeline.Add(s)
	return &Profiler{stop: sync.OnceValues(s.stop)}
}

// Stop waits for the work that is queued on streams, ends the trace, and returns the summary.
// The error is that of writing the trace, and the summary is valid even then. Stopping again returns the same.
func (p *Profiler) Stop() (*Summary, error) {
	if p == nil || p.stop == nil {
		return nil, errs.Argumentf("profile: the profiler is not from Start")
	}
	return p.stop()
}

type sink struct {
	totals totals
	trace  *timeline.Trace // nil if none is wanted
	buffer *bufio.Writer
}

func (s *sink) Take(span *timeline.Span) {
	c := call{
		key:   key{Kind(span.Kind), span.Op, span.Kernel, span.Device},
		bytes: span.Bytes, host: span.Returned.Sub(span.Called),
	}
	if c.time = c.host; span.Stream != nil {
		c.time, c.untimed = span.Finished.Sub(span.Started), span.Started.IsZero()
	}
	s.totals.add(c)
	if s.trace != nil {
		s.trace.Take(span)
	}
}

func (s *sink) stop() (*Summary, error) {
	timeline.Remove(s)
	if s.trace != nil {
		if err := cmp.Or(s.trace.Close(), s.buffer.Flush()); err != nil {
			return s.totals.summary(), fmt.Errorf("profile: write the trace: %w", err)
		}
	}
	return s.totals.summary(), nil
}
