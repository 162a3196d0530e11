package gpustream

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/gpu"
)

// A journal is a native stream that only notes what it is given.
type journal struct {
	Native
	mu    sync.Mutex
	lines []string
}

var errRefused = errors.New("refused")

func (j *journal) note(words ...any) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.lines = append(j.lines, fmt.Sprint(words...))
	return nil
}

func (j *journal) want(t *testing.T, lines ...string) {
	t.Helper()
	j.mu.Lock()
	defer j.mu.Unlock()
	if !slices.Equal(j.lines, lines) {
		t.Errorf("the driver saw %q, want %q", j.lines, lines)
	}
}

func (j *journal) Upload(_ driver.Memory, _ int, src []byte) error { return j.note("upload", src) }
func (j *journal) Download([]byte, driver.Memory, int) error       { return j.note("download") }
func (j *journal) Record() (driver.Event, error)                   { return journalEvent{journal: j}, j.note("record") }
func (j *journal) Wait(driver.Event) error                         { return j.note("wait") }
func (j *journal) Sync() error                                     { return nil }
func (j *journal) Reaches(driver.Memory) bool                      { return false }

func (j *journal) Launch(_ driver.Function, _ driver.Grid, args []driver.Arg) error {
	if len(args) == 0 {
		return errRefused
	}
	return j.note("launch", args[0].Value)
}

type journalEvent struct {
	driver.Event
	journal *journal
}

func (journalEvent) Sync() error   { return nil }
func (e journalEvent) Free() error { return e.journal.note("free") }

func stream(j *journal) holder {
	return New(j, gpu.NewLibrary(nil, driver.Info{}, nil)).(holder)
}

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func TestHeldWorkKeepsItsOrderAndArguments(t *testing.T) {
	j := new(journal)
	s := stream(j)
	data := []byte{1}
	check(t, s.Upload(nil, 0, data))
	resume, err := s.Hold()
	data[0] = 2
	check(t, err, s.Launch(nil, driver.Grid{}, []driver.Arg{{Value: data}}))
	data[0] = 3
	check(t, s.Upload(nil, 0, data))
	data[0] = 4
	j.want(t, "upload[1]")
	if err := s.CopyFromPeer(nil, 0, nil, 0, 1); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("an unreachable peer gives %v, want ErrUnsupported at once", err)
	}
	check(t, resume(), s.Download(data, nil, 0))
	j.want(t, "upload[1]", "launch[2]", "upload[3]", "download")
}

func TestHeldFailureIsReportedOnce(t *testing.T) {
	s := stream(new(journal))
	resume, err := s.Hold()
	check(t, err, s.Launch(nil, driver.Grid{}, nil))
	e, err := s.Record()
	check(t, err, resume())
	if atEvent, atSync := e.Sync(), s.Sync(); !errors.Is(atEvent, errRefused) || !errors.Is(atSync, errRefused) {
		t.Errorf("the event gives %v and the stream %v, want %v", atEvent, atSync, errRefused)
	}
	check(t, s.Sync())
}

func TestEventOutlivesTheStepsThatNeedIt(t *testing.T) {
	j := new(journal)
	first, second := stream(j), stream(j)
	resumeFirst, err := first.Hold()
	check(t, err)
	resumeSecond, err := second.Hold()
	check(t, err)
	e, err := first.Record()
	check(t, err, second.Wait(e))
	if done, err := e.Done(); done || err != nil {
		t.Errorf("behind a hold, Done gives %v, %v", done, err)
	}
	check(t, e.Free(), resumeFirst(), first.Sync())
	j.want(t, "record")
	check(t, resumeSecond(), second.Sync())
	j.want(t, "record", "wait", "free")
}
