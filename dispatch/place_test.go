package dispatch_test

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/internal/testkit/fake"
	"github.com/tenon/tenon/tensor"
)

// Each call makes some copies. They must be counted, be foretold by Explain, and be refused by Strict.
func TestEveryCopyIsCountedExplainedAndRefusable(t *testing.T) {
	d, _ := fake.New(t, fake.Full)
	peer, _ := fake.New(t, fake.Full)
	bare, _ := fake.New(t, fake.Bare)
	host := device.Host()
	shared := vectorOn(host, 1, 2, 0)
	for name, c := range map[string]struct {
		x, dst *tensor.Tensor
		want   dispatch.Counters
	}{
		"upload":        {vectorOn(host, 1, 2), vectorOn(d, 0, 0), dispatch.Counters{Uploads: 1, UploadedBytes: 2}},
		"download":      {vectorOn(d, 1, 2), vectorOn(host, 0, 0), dispatch.Counters{Downloads: 1, DownloadedBytes: 2}},
		"peer":          {vectorOn(peer, 1, 2), vectorOn(d, 0, 0), dispatch.Counters{PeerCopies: 1}},
		"strided input": {check.Must(vectorOn(d, 2, 1).Flip()), vectorOn(d, 0, 0), dispatch.Counters{LayoutCopies: 1}},
		"strided dst":   {vectorOn(host, 1, 2), check.Must(vectorOn(host, 0, 0).Flip()), dispatch.Counters{LayoutCopies: 1}},
		"overlap":       {check.Must(shared.Narrow(0, 0, 2)), check.Must(shared.Narrow(0, 1, 2)), dispatch.Counters{LayoutCopies: 1}},
		"fallback": {
			check.Must(vectorOn(bare, 2, 1).Flip()), check.Must(vectorOn(bare, 0, 0, 0).Step(0, 2)),
			dispatch.Counters{Uploads: 1, UploadedBytes: 2, Downloads: 1, DownloadedBytes: 2, Fallbacks: 1},
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld().on("cpu", "host", 0).on("fake", "device", 0)
			before := check.Must(tensor.Values[int8](c.dst))
			check.Fails(t, check.ErrOf(w.shift(c.x, nil, dispatch.Into(c.dst), dispatch.Strict())), dispatch.ErrStrict, "TestShift")
			check.Fails(t, check.ErrOf(w.explain(c.x, dispatch.Into(c.dst), dispatch.Strict())), dispatch.ErrStrict)
			report := check.Must(w.explain(c.x, dispatch.Into(c.dst)))
			check.Values(t, c.dst, before...)

			check.Equal(t, "the result", check.Must(w.shift(c.x, nil, dispatch.Into(c.dst))), c.dst)
			check.Values[int8](t, c.dst, 2, 3)
			check.Equal(t, "the counts", w.Counts(), c.want)
			check.Equal(t, "the copies foretold", int64(len(report.Copies)), c.want.Uploads+c.want.Downloads+c.want.PeerCopies+c.want.LayoutCopies)
			check.Equal(t, "Fallback", report.Fallback, c.want.Fallbacks > 0)
		})
	}
}

func TestWhatNeedsNoCopy(t *testing.T) {
	d, _ := fake.New(t, fake.Full)
	w := newWorld().on("fake", "uploaded", 1).
		add(kernel{Name: "by value", Platform: "fake", ScalarsByValue: true}).
		add(kernel{Name: "in place", Platform: "cpu", InPlace: []string{"x"}})
	for _, name := range []string{"uploaded", "by value"} {
		y := check.Must(w.shift(vectorOn(d, 1, 2), tensor.Scalar[int8](10), dispatch.UseKernel(name), dispatch.Strict()))
		check.Values[int8](t, y, 12, 13)
	}
	data := []int8{1, 2}
	check.Values[int8](t, check.Must(w.shift(tensor.Vector(data), nil, dispatch.Into(tensor.Vector(data)), dispatch.Strict())), 2, 3)
	check.Equal(t, "the counts", w.Counts(), dispatch.Counters{})
}

func TestAFallbackIsLoggedOnce(t *testing.T) {
	var log strings.Builder
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&log, nil)))
	d, _ := fake.New(t, fake.Full)
	w := newWorld().on("cpu", "host", 0).add(kernel{Name: "fancy", Platform: "fake", Features: []string{"warp"}})
	for range 3 {
		check.Must(w.shift(vectorOn(d, 1), nil))
	}
	check.Equal(t, "the lines logged", strings.Count(log.String(), "\n"), 1)
	check.Contains(t, log.String(), "TestShift", "needs warp")
	check.Equal(t, "the fallbacks", w.Counts().Fallbacks, 3)
}

func TestTheGuardCoversKernelsThatCheckNothing(t *testing.T) {
	d, _ := fake.New(t, fake.Full)
	w := newWorld().on("cpu", "host", 0).on("fake", "device", 0)
	for _, at := range []*device.Device{device.Host(), d} {
		s := check.Must(at.NewStream())
		for _, stream := range []*device.Stream{s, at.Stream()} {
			err := check.ErrOf(w.shift(vectorOn(at, 1), vectorOn(at, -1), dispatch.On(stream)))
			check.Fails(t, err, tensor.ErrArgument, "TestShift: extra starts with -1")
		}
		check.OK(t, s.Close())
	}
	check.Equal(t, "the kernels run", len(w.ran), 0)
	check.Equal(t, "the downloads", w.Counts().Downloads, 2)
}

func TestBadDestinations(t *testing.T) {
	w, x := newWorld().on("cpu", "host", 0), tensor.Vector([]int8{1, 2})
	released := tensor.Vector([]int8{0, 0})
	released.Release()
	check.Fails(t, check.ErrOf(w.shift(x, nil, dispatch.Into(released))), tensor.ErrReleased, "destination for y")
	check.Fails(t, check.ErrOf(w.shift(released, nil)), tensor.ErrReleased, "TestShift: x was released")
	for phrase, option := range map[string]dispatch.Option{
		"is int8[3], want int8[2]":  dispatch.Into(tensor.Vector([]int8{0, 0, 0})),
		"is uint8[2], want int8[2]": dispatch.Into(tensor.Vector([]uint8{0, 0})),
		"broadcast view":            dispatch.Into(check.Must(tensor.Scalar[int8](0).BroadcastTo(2))),
		"for y is nil":              dispatch.Into(nil),
		"has 0 destinations":        dispatch.Into(),
		"has 2 destinations":        dispatch.Into(x, x),
		"stream of On is nil":       dispatch.On(nil),
		"stream from NewStream":     dispatch.Deferred(),
	} {
		check.Fails(t, check.ErrOf(w.shift(x, nil, option)), tensor.ErrArgument, phrase)
	}
	check.Values[int8](t, x, 1, 2)
}

func TestAFailedHostKernelPoisonsItsResultUntilSync(t *testing.T) {
	r, failure := dispatch.NewRegistry(), errors.New("broken")
	dispatch.RegisterIn(r, shift, kernel{Name: "bad", Platform: "cpu", Run: func(*dispatch.Call, *shiftParams) error { return failure }})
	inputs := []*tensor.Tensor{tensor.Scalar[int8](0)}
	check.Fails(t, check.ErrOf(dispatch.Run(shift.Name(), inputs, nil, dispatch.Using(r))), failure, "TestShift: kernel bad")

	s := check.Must(device.Host().NewStream())
	y := check.Must(dispatch.Run(shift.Name(), inputs, nil, dispatch.Using(r), dispatch.On(s)))
	check.Fails(t, check.ErrOf(y[0].Bytes()), failure)
	check.Fails(t, s.Sync(), failure)
	check.OK(t, s.Close())
}

func TestEachDeviceRequestCanFail(t *testing.T) {
	for _, platform := range []string{fake.Full, fake.Bare} {
		w := newWorld().on("cpu", "host", 0).on("fake", "device", 0)
		for n, failed := 0, true; failed; n++ {
			d, drv := fake.New(t, platform)
			var s tensor.Scope
			x, dst := s.Track(s.Track(vectorOn(d, 2, 1), nil).Flip()), s.Track(s.Track(vectorOn(d, 0, 0, 0), nil).Step(0, 2))
			drv.FailAfter(n)
			_, err := w.shift(x, tensor.Vector([]int8{10}), dispatch.Into(dst))
			if failed = drv.FailAfter(-1); err != nil {
				check.Fails(t, err, fake.ErrInjected)
			} else {
				check.Values[int8](t, dst, 12, 13) // an upload can do without its pinned memory
			}
			if !failed && n < 3 {
				t.Errorf("%s: the call made only %d requests", platform, n)
			}
			check.Values[int8](t, s.Track(w.shift(x, nil)), 2, 3)
			s.Close()
			check.Equal(t, fmt.Sprint("the memory in use after failure ", n), d.Stats().InUse, 0)
		}
	}
}
