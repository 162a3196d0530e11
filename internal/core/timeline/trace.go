package timeline

import (
	"fmt"
	"io"
	"strconv"
	"time"
	"unicode/utf8"
)

// A Trace is a sink that writes the Trace Event Format in its array form, whose closing bracket is optional.
// Each span is one Write, so a file is valid whenever its program ends.
//
// Process 1 is the calls, with a thread for each lane. Each device with queued work is another process, with a thread
// for each stream. A call's event has all that a summary needs, and a flow leads from it to the device's event.
type Trace struct {
	w      io.Writer
	origin time.Time
	text   []byte
	err    error

	events, flows int
	lanes         int
	named         map[uint64]bool // streams
}

const (
	callsProcess      = 1
	firstStreamThread = 1 << 20 // some viewers want threads distinct across processes
	maxNamedStreams   = 1 << 10 // after which names may be written again
)

// NewTrace returns a trace whose time starts now.
func NewTrace(w io.Writer) *Trace {
	return &Trace{w: w, origin: time.Now(), named: map[uint64]bool{}}
}

// Take implements [Sink].
func (t *Trace) Take(s *Span) {
	if t.err != nil {
		return
	}
	t.text = t.text[:0]
	for ; t.lanes <= s.Lane; t.lanes++ {
		t.nameThread(callsProcess, t.lanes+1, "calls", "caller "+strconv.Itoa(t.lanes+1))
	}
	t.slice(s, callsProcess, s.Lane+1, s.Called, s.Returned)
	switch {
	case s.Stream == nil:
		t.text = append(t.text, "}}"...)
	case s.Started.IsZero():
		t.text = append(t.text, `,"untimed":true}}`...)
	default:
		t.queued(s)
	}
	_, t.err = t.w.Write(t.text)
}

// queued ends a call's event, and adds the device's.
func (t *Trace) queued(s *Span) {
	t.flows++
	t.microseconds(`,"device_us":`, s.Finished.Sub(s.Started))
	t.text = fmt.Appendf(t.text, `},"bind_id":%d,"flow_out":true}`, t.flows)

	d, serial := s.Stream.Device(), s.Stream.Serial()
	process, thread := callsProcess+1+d.ID(), firstStreamThread+int(serial%(1<<30))
	if !t.named[serial] {
		if len(t.named) == maxNamedStreams {
			clear(t.named)
		}
		t.named[serial] = true
		name := "default stream"
		if s.Stream != d.Stream() {
			name = fmt.Sprint("stream ", serial)
		}
		t.nameThread(process, thread, d.Name(), name)
	}
	t.slice(s, process, thread, s.Started, s.Finished)
	t.text = fmt.Appendf(t.text, `},"bind_id":%d,"flow_in":true}`, t.flows)
}

// Close writes the closing bracket, and returns the first error of any write.
func (t *Trace) Close() error {
	end := "\n]\n"
	if t.events == 0 {
		end = "[]\n"
	}
	if t.err == nil {
		_, t.err = io.WriteString(t.w, end)
	}
	return t.err
}

// slice starts an event, and leaves its args open.
func (t *Trace) slice(s *Span, process, thread int, from, to time.Time) {
	name := s.Op
	if s.Kind != Kernel {
		name += " " + s.Kind
	}
	t.open("X", name, process, thread)
	t.quoted(`,"cat":`, s.Kind)
	t.microseconds(`,"ts":`, from.Sub(t.origin))
	t.microseconds(`,"dur":`, to.Sub(from))
	t.quoted(`,"args":{"op":`, s.Op)
	t.quoted(`,"device":`, s.Device)
	t.quoted(`,"operands":`, s.Operands)
	if s.Kernel != "" {
		t.quoted(`,"kernel":`, s.Kernel)
	} else {
		t.integer(`,"bytes":`, s.Bytes)
	}
}

func (t *Trace) nameThread(process, thread int, processName, threadName string) {
	for _, m := range [...][2]string{{"process_name", processName}, {"thread_name", threadName}} {
		t.open("M", m[0], process, thread)
		t.quoted(`,"args":{"name":`, m[1])
		t.text = append(t.text, "}}"...)
	}
}

func (t *Trace) open(phase, name string, process, thread int) {
	separator := ",\n"
	if t.events++; t.events == 1 {
		separator = "[\n"
	}
	t.text = append(t.text, separator...)
	t.quoted(`{"ph":`, phase)
	t.quoted(`,"name":`, name)
	t.integer(`,"pid":`, int64(process))
	t.integer(`,"tid":`, int64(thread))
}

func (t *Trace) integer(key string, value int64) {
	t.text = strconv.AppendInt(append(t.text, key...), value, 10)
}

func (t *Trace) microseconds(key string, d time.Duration) {
	t.integer(key, int64(d/time.Microsecond))
	ns := d % time.Microsecond
	t.text = append(t.text, '.', '0'+byte(ns/100), '0'+byte(ns/10%10), '0'+byte(ns%10))
}

func (t *Trace) quoted(key, value string) {
	t.text = append(append(t.text, key...), '"')
	for _, r := range value {
		if r < ' ' || r == '"' || r == '\\' {
			t.text = fmt.Appendf(t.text, `\u%04x`, r)
		} else {
			t.text = utf8.AppendRune(t.text, r)
		}
	}
	t.text = append(t.text, '"')
}
