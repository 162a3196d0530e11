package platformtest

import (
	"testing"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/tensor"
)

func TestHandlesNeedAnOpenDeviceOfThePlatform(t *testing.T) {
	for name, p := range platforms {
		for _, d := range []*device.Device{nil, device.Host()} {
			wantError(t, errorOf(p.streamHandle(d.Stream())), tensor.ErrArgument, name)
			wantError(t, errorOf(p.adoptStream(d, 0)), tensor.ErrArgument, name)
			wantError(t, errorOf(p.exportPrograms(d)), tensor.ErrArgument, name)
			wantError(t, p.importPrograms(d, nil), tensor.ErrArgument, name)
		}
		wantError(t, errorOf(p.memoryHandle(nil)), tensor.ErrArgument, name)
	}
	eachPlatform(t, func(t *testing.T, d *device.Device) {
		s := must(d.NewStream())
		check(t, s.Close())
		wantError(t, errorOf(platformOf(d).streamHandle(s)), device.ErrClosed)
	})
}

func TestAdoptedStreamFollowsAHeldOne(t *testing.T) {
	eachPlatform(t, func(t *testing.T, d *device.Device) {
		p, owner, held := platformOf(d), newStream(t, d), newStream(t, d)
		adopted := must(p.adoptStream(d, must(p.streamHandle(owner))))
		release := hold(t, held)
		x := upload(held, sequence(64, 1))
		go release()
		check(t, scramble(adopted, x, 2))
		called := false
		check(t, adopted.Callback(func() { called = true }))
		if !called {
			t.Error("Callback returned before its function ran")
		}
		check(t, adopted.Close())
		check(t, scramble(owner, x, 3)) // closing left the native stream alive
		wantWords(t, x, scrambled(sequence(64, 1), 5))
	})
}
