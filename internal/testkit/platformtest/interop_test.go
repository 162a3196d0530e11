package platformtest

import (
	"testing"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/tensor"
)

func TestHandlesNeedAnOpenDeviceOfThePlatform(t *testing.T) {
	for name, p := range platforms {
		for _, d := range []*device.Device{nil, device.Host()} {
			check.Fails(t, check.ErrOf(p.streamHandle(d.Stream())), tensor.ErrArgument, name)
			check.Fails(t, check.ErrOf(p.adoptStream(d, 0)), tensor.ErrArgument, name)
			if p.exportPrograms != nil {
				check.Fails(t, check.ErrOf(p.exportPrograms(d)), tensor.ErrArgument, name)
				check.Fails(t, p.importPrograms(d, nil), tensor.ErrArgument, name)
			}
		}
		check.Fails(t, check.ErrOf(p.memoryHandle(nil)), tensor.ErrArgument, name)
	}
	eachPlatform(t, func(t *testing.T, d *device.Device) {
		s := check.Must(d.NewStream())
		check.OK(t, s.Close())
		check.Fails(t, check.ErrOf(platformOf(d).streamHandle(s)), device.ErrClosed)
	})
}

func TestAdoptedStreamFollowsAHeldOne(t *testing.T) {
	eachPlatform(t, func(t *testing.T, d *device.Device) {
		p, owner, held := platformOf(d), newStream(t, d), newStream(t, d)
		adopted := check.Must(p.adoptStream(d, check.Must(p.streamHandle(owner))))
		release := check.Hold(t, held)
		x := upload(held, sequence(64, 1))
		go release()
		check.OK(t, scramble(adopted, x, 2))
		called := false
		check.OK(t, adopted.Callback(func() { called = true }))
		if !called {
			t.Error("Callback returned before its function ran")
		}
		check.OK(t, adopted.Close())
		check.OK(t, scramble(owner, x, 3)) // closing left the native stream alive
		wantWords(t, x, scrambled(sequence(64, 1), 5))
	})
}
