package bench

import (
	"errors"
	"testing"

	"github.com/tenon/tenon/bench/internal/workload"
	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/ops"
	_ "github.com/tenon/tenon/ops/cuda"
	_ "github.com/tenon/tenon/ops/opencl"
	_ "github.com/tenon/tenon/ops/sycl"
	"github.com/tenon/tenon/tensor"
)

func eachDevice(b *testing.B, run func(*testing.B, *device.Device)) {
	for _, name := range []string{"cpu", "cuda", "opencl", "sycl"} {
		b.Run(name, func(b *testing.B) {
			d, err := device.Open(name)
			if err != nil {
				b.Skip(err)
			}
			run(b, d)
		})
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if errors.Is(err, errSkipped) {
		t.Skip(err)
	}
	if err != nil {
		t.Fatal(err)
	}
}

// measure uses b.N, since b.Loop would stop the clock before the device has finished.
func measure(b *testing.B, d *device.Device, call func() error) {
	check(b, repeat(d, call, 1))
	b.ResetTimer()
	check(b, repeat(d, call, b.N))
	b.StopTimer()
}

func BenchmarkWorkloads(b *testing.B) {
	rows, err := loadWorkloads(*listName)
	check(b, err)
	eachDevice(b, func(b *testing.B, d *device.Device) {
		for _, w := range rows {
			if w.On == classOf(d) {
				benchmarkWorkload(b, w, d)
			}
		}
	})
}

func benchmarkWorkload(b *testing.B, w workload.Row, d *device.Device) {
	var j *job // made by the first run that the filter lets through, and kept while b.N grows
	run := func(name string, choose func() (func() error, error)) {
		b.Run(w.Group+"/"+name, func(b *testing.B) {
			var err error
			if j == nil {
				j, err = prepare(w, d)
				check(b, err)
			}
			call, err := choose()
			check(b, err)
			measure(b, d, call)
			b.ReportMetric(float64(j.traffic())*float64(b.N)/b.Elapsed().Seconds()/1e9, "GB/s")
			if flops := j.flops(); flops > 0 {
				b.ReportMetric(float64(flops)*float64(b.N)/b.Elapsed().Seconds()/1e9, "GFLOP/s")
			}
		})
	}
	run(w.Name, func() (func() error, error) { return j.call, nil })
	if hasTwoLayouts(w) {
		run(w.Name+"-channels-last", func() (func() error, error) { return j.channelsLast() })
	}
	if hasLongRows(w) {
		run(w.Name+"-plain-copy", func() (func() error, error) {
			plain, err := j.plainCopy()
			return plain.call, err
		})
	}
	if j != nil {
		j.close()
	}
}

// BenchmarkOverhead times calls on 16 floats, where all the cost is Tenon's and the driver's.
func BenchmarkOverhead(b *testing.B) {
	eachDevice(b, func(b *testing.B, d *device.Device) {
		var s tensor.Scope
		defer s.Close()
		wide := s.Track(tensor.ZerosOn(d, tensor.F32, 4, 6))
		x, y := s.Track(tensor.ZerosOn(d, tensor.F32, 4, 4)), s.Track(tensor.ZerosOn(d, tensor.F32, 4, 4))
		check(b, s.Err())
		kept := func(_ *tensor.Tensor, err error) error { return err }
		released := func(t *tensor.Tensor, err error) error {
			t.Release()
			return err
		}
		for _, c := range []struct {
			name string
			call func() error
		}{
			{"Slice/into", func() error { return kept(ops.Slice(wide, []int{0, 1}, []int{4, 4}, ops.Into(y))) }},
			{"Slice/new", func() error { return released(ops.Slice(wide, []int{0, 1}, []int{4, 4})) }},
			{"Add/into", func() error { return kept(ops.Add(x, x, ops.Into(y))) }},
			{"Add/new", func() error { return released(ops.Add(x, x)) }},
		} {
			b.Run(c.name, func(b *testing.B) {
				b.ReportAllocs()
				measure(b, d, c.call)
			})
		}
	})
}
