package profile

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"time"

	"github.com/tenon/tenon/internal/core/errs"
)

// traceEvent is what a summary needs of the events that timeline.Trace writes.
type traceEvent struct {
	Phase    string  `json:"ph"`
	Kind     Kind    `json:"cat"`
	Duration float64 `json:"dur"`
	OnDevice bool    `json:"flow_in"`
	Args     struct {
		Op, Kernel, Device string
		Bytes              int64
		DeviceTime         *float64 `json:"device_us"`
		Untimed            bool
	}
}

// Read returns the summary of a trace that Tenon wrote. The trace may stop anywhere, as when its program
// is still running or was killed. Other text gives an error that matches tensor.ErrArgument.
func Read(trace io.Reader) (*Summary, error) {
	if trace == nil {
		return nil, errs.Argumentf("profile: the reader is nil")
	}
	decoder := json.NewDecoder(trace)
	if token, err := decoder.Token(); token != json.Delim('[') {
		return nil, readError(err, "it does not start with [")
	}
	var t totals
	for count := 1; ; count++ {
		var e traceEvent
		var err error
		if decoder.More() {
			err = decoder.Decode(&e)
		} else if _, err = decoder.Token(); err == nil {
			err = io.EOF
		}
		switch {
		case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
			return t.summary(), nil
		case err != nil || e.Phase == "" || e.Phase == "X" && e.Args.Op == "":
			return nil, readError(err, fmt.Sprintf("event %d is not one of Tenon's", count))
		case e.Phase == "X" && !e.OnDevice:
			t.add(e.call())
		}
	}
}

// readError tells a reader's failure from bad text.
func readError(err error, fault string) error {
	_, badSyntax := errors.AsType[*json.SyntaxError](err)
	_, badType := errors.AsType[*json.UnmarshalTypeError](err)
	if err == nil || badSyntax || badType || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errs.Argumentf("profile: this is not a trace from TENON_PROFILE or profile.Start: %s", fault)
	}
	return fmt.Errorf("profile: %w", err)
}

func (e *traceEvent) call() call {
	c := call{
		key:   key{e.Kind, e.Args.Op, e.Args.Kernel, e.Args.Device},
		bytes: e.Args.Bytes, host: microseconds(e.Duration), untimed: e.Args.Untimed,
	}
	if c.time = c.host; e.Args.DeviceTime != nil {
		c.time = microseconds(*e.Args.DeviceTime)
	}
	return c
}

func microseconds(count float64) time.Duration { return time.Duration(math.Round(count * 1e3)) }
