package models

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"runtime/debug"
	"testing"

	"example.com/models/internal/modeltest"
	"example.com/models/minilm"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/tensor"
)

var requests = flag.Int("requests", 0, "how many requests TestMemoryIsFlat serves on each device, such as 10000 (default: a few)")

type footprint struct {
	inUse, cached, heap, resident int64
	goroutines                    int
}

func footprintOn(d *device.Device) footprint {
	var heap runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&heap)
	f := footprint{inUse: d.Stats().InUse, cached: d.Stats().Cached, heap: int64(heap.HeapAlloc), goroutines: runtime.NumGoroutine()}
	var size, pages int64
	if statm, err := os.ReadFile("/proc/self/statm"); err == nil { // on Linux
		must(fmt.Sscan(string(statm), &size, &pages))
	}
	f.resident = pages * int64(os.Getpagesize())
	return f
}

func (f footprint) String() string {
	const mib = 1 << 20
	return fmt.Sprintf("in use %.2f MiB, cached %.2f, Go's heap %.2f, resident %.1f; %d goroutines",
		float64(f.inUse)/mib, float64(f.cached)/mib, float64(f.heap)/mib, float64(f.resident)/mib, f.goroutines)
}

// A pool's cache grows until it has met every size, so the same requests come round in each fifth of the run.
func TestMemoryIsFlat(t *testing.T) {
	const rounds = 5
	modeltest.On(t, everywhere, func(t *testing.T, d *device.Device) {
		model := must(minilm.New(randomMiniLM(), d, tensor.F32))
		defer model.Close()
		count, longest := *requests, minilm.MaxTokens
		if isEmulated(d) {
			longest = 12
		}
		if count == 0 && isEmulated(d) {
			count = 10
		} else if count == 0 {
			count = 100
		}
		// Forget the loading, and the other tests.
		runtime.GC()
		must(0, errors.Join(d.Trim(), device.Host().Trim()))
		debug.FreeOSMemory()

		var first footprint
		for round := range rounds {
			rng := rand.New(rand.NewPCG(3, 4))
			for range count / rounds {
				// Most sentences are short, and most requests have one.
				lengths := make([]int, 1+rng.IntN(4)*rng.IntN(2)*rng.IntN(2))
				for i := range lengths {
					lengths[i] = 2 + rng.IntN(max((longest-1)>>rng.IntN(7), 8))
				}
				vectors := must(model.Embed(randomSentences(rng, lengths...)))
				must(tensor.Values[float32](vectors))
				vectors.Release()
			}
			now := footprintOn(d)
			t.Logf("after %5d requests: %v", (round+1)*(count/rounds), now)
			if round == 0 {
				first = now
			}
			// Scratch memory comes and goes with the collector.
			const heapSlack, residentSlack = 4 << 20, 64 << 20
			if now.inUse > first.inUse || now.cached > first.cached+first.cached/4 || now.goroutines > first.goroutines+runtime.GOMAXPROCS(0) ||
				now.heap > first.heap+heapSlack || now.resident > first.resident+residentSlack {
				t.Fatal("memory has grown since the first round")
			}
		}
	})
}
