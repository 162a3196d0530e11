package machine

import (
	"errors"
	"testing"
)

// Close waits for the calls under way, so they must not wait for Close.
func TestACallCanWaitForAStreamThatIsClosing(t *testing.T) {
	closing, _ := host.NewStream()
	other, _ := host.NewStream()
	b, _ := closing.Alloc(1)
	ran := false
	if err := errors.Join(closing.Enter(), closing.Callback(func() { ran = true })); err != nil {
		t.Fatal(err)
	}
	closing.After(b, Write)
	closed := make(chan error)
	go func() { closed <- closing.Close() }()
	pollUntil(func() bool { return closing.callers.Load()&closingBit != 0 })

	err := errors.Join(other.Before(b, Read), host.stream.Before(b, Read))
	if !ran {
		t.Error("the wait ended before the work had run")
	}
	closing.Leave()
	if err := errors.Join(err, <-closed, other.Close()); err != nil {
		t.Error(err)
	}
}
