package ops_test

import (
	"flag"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

var soakRounds = flag.Int("soak", 12, "the rounds of the soak that each goroutine runs, after a third as many to warm up")

// A soak is work for many goroutines on inputs that they share.
type soak struct {
	target
	streams            []*device.Stream
	x, long, good, bad *tensor.Tensor
}

const soakSide, soakLength = 32, 40_000 // the latter is enough for threads, and for the host's pool

// round makes a few calls of each kind, and checks their results.
func (k *soak) round(t *testing.T, number int) {
	var s tensor.Scope
	defer s.Close()
	stream, other := k.streams[number%len(k.streams)], k.streams[number/len(k.streams)%len(k.streams)]
	if number%5 == 0 {
		stream = check.Must(k.device.NewStream())
		defer func() { check.OK(t, stream.Close()) }()
	}
	shift := tensor.Scalar(int32(number))
	y := s.Track(ops.Add(s.Track(k.x.Permute(1, 0)), shift, ops.On(stream)))
	s.Track(ops.Add(y, s.Track(y.Permute(1, 0)), ops.Into(y), ops.On(other)))
	y = s.Track(ops.SliceAt(y, k.good, []int{1, 1}, ops.On(stream)))
	check.Values(t, y, int32(3*(soakSide+1)+2*number))

	switch number % 4 {
	case 0:
		check.Fails(t, check.ErrOf(ops.SliceAt(k.x, k.bad, []int{1, 1}, ops.On(stream))), tensor.ErrArgument, "begin[1] is 99")
	case 1:
		called := make(chan struct{})
		check.OK(t, stream.Callback(func() { close(called) }))
		check.OK(t, other.Wait(check.Must(stream.Record())))
		<-called
	case 2:
		dropped := check.Must(ops.Add(k.long, shift, ops.On(stream))) // left to the collector
		check.Values(t, s.Track(ops.Slice(dropped, []int{soakLength - 1}, []int{1}, ops.On(other))), int32(soakLength-1+number))
	default:
		check.Values(t, s.Track(s.Track(shift.ToStream(stream)).To(device.Host())), int32(number))
	}
	check.OK(t, s.Err())
}

func (k *soak) run(t *testing.T, rounds int) {
	var all sync.WaitGroup
	for goroutine := range 64 {
		all.Go(func() {
			for round := range rounds {
				k.round(t, goroutine+round)
			}
		})
	}
	all.Wait()
	for _, s := range k.streams {
		check.OK(t, s.Sync())
	}
}

// A footprint is what the process holds when it is at rest.
type footprint struct{ goroutines, heapObjects, heapBytes, deviceBytes int64 }

func (k *soak) footprint(t *testing.T) footprint {
	// Pooled memory takes two collections, and cleanups run after them.
	for range 3 {
		runtime.GC()
		time.Sleep(5 * time.Millisecond)
		check.OK(t, k.device.Trim())
		check.OK(t, device.Host().Trim())
	}
	var heap runtime.MemStats
	runtime.ReadMemStats(&heap)
	return footprint{int64(runtime.NumGoroutine()), int64(heap.HeapObjects), int64(heap.HeapAlloc), k.device.Stats().InUse}
}

func TestSoakLeavesMemoryAndGoroutinesFlat(t *testing.T) {
	eachPlace(t, func(t *testing.T, g target, streams []*device.Stream) {
		k := &soak{
			g, streams, g.put(check.Iota[int32](soakSide, soakSide)), g.put(check.Iota[int32](soakLength)),
			g.put(tensor.Vector([]int32{1, 2})), g.put(tensor.Vector([]int32{0, 99})),
		}
		k.run(t, *soakRounds/3)
		before := k.footprint(t)
		k.run(t, *soakRounds)
		// The runtime keeps its records of goroutines, and a device keeps a fault flag for each caller.
		flat := func(now footprint) bool {
			return now.goroutines <= before.goroutines && now.deviceBytes <= before.deviceBytes+64*64 &&
				now.heapObjects <= before.heapObjects+600 && now.heapBytes <= before.heapBytes+512<<10
		}
		after := k.footprint(t)
		for retry := 0; retry < 20 && !flat(after); retry++ {
			after = k.footprint(t)
		}
		if t.Logf("before: %+v\nafter:  %+v", before, after); !flat(after) {
			t.Error("the soak left something behind")
		}
		runtime.KeepAlive(k)
	})
}
