package profile_test

import (
	"runtime/debug"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/internal/testkit/fake"
	"github.com/tenon/tenon/profile"
)

// A countingDevice counts the events that have not been freed. Its streams have always caught up.
type countingDevice struct {
	driver.Device
	events *atomic.Int64
}

type countingStream struct {
	driver.Stream
	events *atomic.Int64
}

type countedEvent struct {
	driver.Event
	events *atomic.Int64
}

func (d countingDevice) NewStream() (driver.Stream, error) {
	return countingStream{check.Must(d.Device.NewStream()), d.events}, nil
}

func (s countingStream) Record() (driver.Event, error) {
	e := check.Must(s.Stream.Record())
	s.events.Add(1)
	return countedEvent{e, s.events}, e.Sync()
}

func (e countedEvent) Since(start driver.Event) (time.Duration, error) {
	return e.Event.Since(start.(countedEvent).Event)
}

func (e countedEvent) Free() error {
	e.events.Add(-1)
	return e.Event.Free()
}

func TestEventsAreFreedWithoutAWaitOrTheCollector(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	var events atomic.Int64
	_, bare := fake.New(t, fake.Bare)
	d := check.Must(device.Adopt(fake.Bare, countingDevice{bare, &events}))
	stream := check.Must(d.NewStream())
	x, most := check.Iota[float32](4), int64(0)
	summary, _ := record(t, func() {
		for range 1000 {
			check.Must(x.ToStream(stream)).Release()
			most = max(most, events.Load())
		}
		check.OK(t, stream.Close())
		check.Equal(t, "the events left by a closed stream", events.Load(), 0)
	})
	if most < 2 || most > 200 {
		t.Errorf("%d events were alive at once, want a few for each of some dozens of calls", most)
	}
	check.Equal(t, "the untimed calls", rowOf(t, summary, "ToStream", profile.Upload, 1000).Untimed, 0)
	check.OK(t, d.Close())
	check.Equal(t, "the events left at the end", events.Load(), 0)
}
