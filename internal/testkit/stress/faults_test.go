package stress

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/internal/testkit/fake"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

// A job uses a device, gives every tensor that it makes to a scope, and returns its results.
type job func(d *device.Device, s *tensor.Scope) ([]*tensor.Tensor, error)

// complete runs j and reads its results.
func (j job) complete(d *device.Device) (values []byte, err error) {
	var s tensor.Scope
	defer s.Close()
	results, err := j(d, &s)
	if s.Err() != nil {
		err = s.Err() // any later one is only of a nil tensor
	}
	for i := 0; err == nil && i < len(results); i++ {
		var part []byte
		part, err = results[i].Bytes()
		values = append(values, part...)
	}
	return values, err
}

// failEachRequest runs j on a new device for each request that it makes, with that one failing.
func failEachRequest(t *testing.T, platform string, j job) {
	want := check.Must(j.complete(device.Host()))
	reported := 0
	for n, failed := 0, true; failed && !t.Failed(); n++ {
		t.Run(fmt.Sprint(n), func(t *testing.T) {
			d, drv := newDevice(t, platform)
			verify := func(got []byte, err error) {
				t.Helper()
				if check.OK(t, err); computes(platform) && !bytes.Equal(got, want) {
					t.Error("the result is wrong")
				}
			}
			drv.FailAfter(n)
			got, err := j.complete(d)
			if failed = drv.FailAfter(-1); failed && err != nil {
				check.Fails(t, err, fake.ErrInjected)
				reported++
			} else {
				verify(got, err) // a copy does without the staging memory that it could not get
			}
			verify(j.complete(d))
			check.OK(t, d.Stream().Sync())
			const spareFaultFlag = 64
			if inUse := d.Stats().InUse; inUse > spareFaultFlag {
				t.Errorf("%d bytes are still in use", inUse)
			}
			check.OK(t, d.Trim())
			check.Equal(t, "what the driver holds", drv.Held(), d.Stats().InUse)
		})
	}
	if reported < 3 && !t.Failed() {
		t.Errorf("only %d failures reached the caller", reported)
	}
}

// onDevice is the plainest way to make a call.
func (c call) onDevice(d *device.Device, s *tensor.Scope) ([]*tensor.Tensor, error) {
	inputs := slices.Clone(c.inputs)
	for i, x := range inputs {
		if x != nil && x.DType() != tensor.I64 || c.op == "Gather" {
			inputs[i] = s.Track(x.To(d))
		}
	}
	return s.TrackAll(ops.Call(c.op, inputs, c.attrs)), nil
}

// awkwardly makes a call on another stream, from flipped views and the host, into flipped views.
func (c call) awkwardly(d *device.Device, s *tensor.Scope) (_ []*tensor.Tensor, err error) {
	inputs, into := slices.Clone(c.inputs), check.Must(ops.Call(c.op, c.inputs, c.attrs))
	inputs[0] = s.Track(s.Track(s.Track(inputs[0].Flip()).To(d)).Flip())
	for i, y := range into {
		into[i] = s.Track(s.Track(tensor.ZerosOn(d, y.DType(), y.Shape()...)).Flip())
	}
	stream, err := d.NewStream()
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, stream.Close()) }()
	return ops.Call(c.op, inputs, c.attrs, ops.On(stream), ops.Into(into...))
}

func TestEachRequestOfEachOpCanFail(t *testing.T) {
	for i, c := range validCalls() {
		for _, platform := range []string{fake.Full, fake.Bare, "cuda"} {
			// What is not a GPU treats most ops alike, and may copy a view with a request for each element.
			if computes(platform) && (c.largestInput() > 24 || c.attrs == nil && i%4 > 0) {
				continue
			}
			if !computes(platform) && c.op == "NonZero" { // it needs a true count
				continue
			}
			t.Run(c.op+"/"+platform, func(t *testing.T) {
				failEachRequest(t, platform, c.onDevice)
				if c.largestInput() <= 1<<12 {
					failEachRequest(t, platform, c.awkwardly)
				}
			})
		}
	}
}

func TestEachRequestOfTransfersAndStreamsCanFail(t *testing.T) {
	x, large := counting(tensor.I32, 5, 5), check.Iota[int32](1<<20+1000)
	jobs := map[string]job{
		"several staging slots": func(d *device.Device, s *tensor.Scope) ([]*tensor.Tensor, error) {
			return []*tensor.Tensor{s.Track(large.To(d))}, nil
		},
		"pinned memory": func(d *device.Device, s *tensor.Scope) (_ []*tensor.Tensor, err error) {
			pinned, err := d.AllocPinned(1 << 17)
			if err != nil {
				return nil, err
			}
			defer func() { err = errors.Join(err, pinned.Close()) }()
			clear(pinned.Bytes())
			return []*tensor.Tensor{s.Track(ops.Copy(s.Track(tensor.Vector(pinned.Bytes()).To(d))))}, nil
		},
		"by way of another device": func(d *device.Device, s *tensor.Scope) ([]*tensor.Tensor, error) {
			there := s.Track(s.Track(s.Track(x.To(d)).Permute(1, 0)).To(check.Must(device.Open(fake.Full))))
			return []*tensor.Tensor{s.Track(s.Track(there.Flip()).To(d))}, nil
		},
		"in place": func(d *device.Device, s *tensor.Scope) ([]*tensor.Tensor, error) {
			a := s.Track(ops.Copy(x, ops.On(d.Stream())))
			return []*tensor.Tensor{s.Track(ops.Add(a, s.Track(a.Permute(1, 0)), ops.Into(a)))}, nil
		},
		"deferred, behind a callback": func(d *device.Device, s *tensor.Scope) (_ []*tensor.Tensor, err error) {
			stream, err := d.NewStream()
			if err != nil {
				return nil, err
			}
			defer func() { err = errors.Join(err, stream.Close()) }()
			a, begin := s.Track(x.To(d)), s.Track(tensor.Vector([]int32{1, 2}).To(d))
			if err := stream.Callback(func() {}); err != nil {
				return nil, err
			}
			y := s.Track(ops.SliceAt(a, begin, []int{2, 2}, ops.On(stream), ops.Deferred()))
			event, err := stream.Record()
			if err != nil {
				return nil, err
			}
			return []*tensor.Tensor{y}, d.Stream().Wait(event)
		},
	}
	for name, j := range jobs {
		for _, platform := range platforms {
			t.Run(name+"/"+platform, func(t *testing.T) { failEachRequest(t, platform, j) })
		}
	}
}

func TestAnEmptyResultMakesNoRequest(t *testing.T) {
	for _, platform := range platforms {
		d, drv := newDevice(t, platform)
		empty, row := check.Must(tensor.ZerosOn(d, tensor.F32, 0, 3)), check.Must(tensor.ZerosOn(d, tensor.F32, 1, 3))
		drv.FailAfter(0)
		check.Shape(t, check.Must(ops.Add(empty, row)), 0, 3)
		check.Equal(t, "whether "+platform+" had a request", drv.FailAfter(-1), false)
	}
}
