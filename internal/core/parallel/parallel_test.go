package parallel

import (
	"fmt"
	"math"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func setThreads(t testing.TB, n int) {
	if runtime.GOARCH == "wasm" {
		t.Skip("WebAssembly has one thread")
	}
	old := runtime.GOMAXPROCS(n)
	t.Cleanup(func() { runtime.GOMAXPROCS(old) })
}

func checkCover(t *testing.T, n, grain int) {
	visits := make([]byte, n)
	For(n, grain, func(lo, hi int) {
		if lo >= hi || lo%grain != 0 || (hi%grain != 0 && hi != n) {
			t.Errorf("For(%d, %d) gave the range [%d, %d)", n, grain, lo, hi)
		}
		for i := lo; i < hi; i++ {
			visits[i]++
		}
	})
	for i, count := range visits {
		if count != 1 {
			t.Errorf("For(%d, %d) visited %d %d times", n, grain, i, count)
			return
		}
	}
}

func TestForCoversEachIndexOnce(t *testing.T) {
	for _, threads := range []int{1, 2, 5} {
		setThreads(t, threads)
		for _, n := range []int{0, 1, 2, 7, 64, 1000, 100003} {
			for _, grain := range []int{1, 3, 64, 5000} {
				checkCover(t, n, grain)
			}
		}
	}
}

func TestForDoesNotOverflow(t *testing.T) {
	setThreads(t, 3)
	for _, grain := range []int{1, 1000, math.MaxInt - 1} {
		var total atomic.Int64
		For(math.MaxInt, grain, func(lo, hi int) { total.Add(int64(hi - lo)) })
		if total.Load() != math.MaxInt {
			t.Errorf("grain %d: covered %d indices", grain, total.Load())
		}
	}
}

func TestConcurrentAndNestedCallsShareTheBudget(t *testing.T) {
	setThreads(t, 3)
	var group sync.WaitGroup
	const helpersAndThoseExiting = 8
	most := runtime.NumGoroutine() + 64 + helpersAndThoseExiting
	for range 64 {
		group.Go(func() {
			For(8, 1, func(lo, hi int) {
				runtime.Gosched() // so that the calls overlap
				if now := runtime.NumGoroutine(); now > most {
					t.Errorf("there are %d goroutines, want at most %d", now, most)
				}
				for range hi - lo {
					checkCover(t, 3000, 7)
				}
			})
		})
	}
	group.Wait()
	waitForHelpersToExit(t)
	if n := callers.Load(); n != 0 {
		t.Errorf("%d callers are still counted", n)
	}
}

func waitForHelpersToExit(t *testing.T) {
	deadline := time.Now().Add(time.Minute)
	for i := range helpers {
		for helpers[i].mailbox.Load() != nil {
			if time.Now().After(deadline) {
				t.Fatalf("helper %d never exited", i)
			}
			time.Sleep(time.Millisecond)
		}
	}
}

// meet runs two bodies that each wait for the other to start, so one of them is on a helper.
func meet(onCaller, onHelper func()) {
	var both sync.WaitGroup
	both.Add(2)
	For(2, 1, func(lo, _ int) {
		both.Done()
		both.Wait()
		[]func(){onCaller, onHelper}[lo]()
	})
}

func TestPanicReachesTheCaller(t *testing.T) {
	setThreads(t, 2)
	var finished atomic.Bool
	slow := func() {
		time.Sleep(10 * spinTime)
		finished.Store(true)
	}
	for name, c := range map[string]struct {
		onCaller, onHelper func()
		want               any
	}{
		"helper": {slow, func() { panic("boom") }, "boom"},
		"caller": {func() { panic("bang") }, slow, "bang"},
		"goexit": {slow, runtime.Goexit, errGoexit},
	} {
		t.Run(name, func(t *testing.T) {
			finished.Store(false)
			defer func() {
				if got := recover(); got != c.want || !finished.Load() {
					t.Errorf("recovered %v, want %v; the other body finished: %t", got, c.want, finished.Load())
				}
				checkCover(t, 1000, 1)
			}()
			meet(c.onCaller, c.onHelper)
		})
	}
}

// calmDown waits until earlier calls have left no trace.
func calmDown(t *testing.T) {
	waitForHelpersToExit(t)
	time.Sleep(longestBackoff + spinTime)
}

func TestRepaysShortWorkOnlyWhileHelpersAreAwake(t *testing.T) {
	setThreads(t, 2)
	const short = 20 * time.Microsecond
	calmDown(t)
	if Repays(short) || Repays(short+1) || Repays(time.Nanosecond) || !Repays(time.Millisecond) {
		t.Error("with the helpers asleep, only long work should repay")
	}
	for range 1000 { // on a busy machine, the helper may start late or the test be held up
		For(2, 1, func(int, int) {})
		if helpers[0].backoff.Store(0); Repays(minWorkAwake) {
			return
		}
		time.Sleep(2 * spinTime)
	}
	t.Error("just after a call that woke a helper, short work should repay")
}

func TestShortWorkRepaysDuringOneHoldAndHelpersStillExit(t *testing.T) {
	setThreads(t, 2)
	calmDown(t)
	Hold()
	defer Release()
	if !Repays(minWorkAwake) || Repays(time.Nanosecond) {
		t.Error("during a hold, all but the shortest work should repay")
	}
	Hold()
	if Repays(minWorkAwake) {
		t.Error("during two holds, short work should not repay")
	}
	Release()
	checkCover(t, 1000, 1)
	waitForHelpersToExit(t)
}

func TestABurstOfShortWorkRepays(t *testing.T) {
	calmDown(t)
	for range 10000 {
		if Repays(5 * time.Microsecond) {
			return
		}
	}
	t.Error("no call in a burst repaid")
}

func TestCallsSlowerThanTheirEstimatesAreStillABurst(t *testing.T) {
	const estimate = minWorkAsleep * 2 / 3
	calmDown(t)
	for range 1000 { // on a busy machine, the test may be held up
		if Repays(estimate) {
			return
		}
		for start := time.Now(); time.Since(start) < 4*estimate; {
			runtime.Gosched()
		}
	}
	t.Error("no call repaid")
}

func TestOnlyLongWorkRepaysWhileEveryThreadIsTaken(t *testing.T) {
	setThreads(t, 2)
	calmDown(t)
	var stop atomic.Bool
	var group sync.WaitGroup
	defer group.Wait()
	defer stop.Store(true)
	for range 4 {
		group.Go(func() {
			for !stop.Load() {
				pause()
			}
		})
	}
	for deadline := time.Now().Add(time.Minute); Repays(contendedWait / 2); For(2, 1, func(int, int) {}) {
		if time.Now().After(deadline) {
			t.Fatal("the crowd went unnoticed")
		}
	}
	if !Repays(time.Second) {
		t.Error("long work should repay even so")
	}
}

func BenchmarkFor(b *testing.B) {
	for _, n := range []int{1 << 6, 1 << 13, 1 << 16} {
		data := make([]int32, n)
		body := func(lo, hi int) {
			for i := lo; i < hi; i++ {
				data[i]++
			}
		}
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				For(n, n/(2*Threads()), body)
			}
		})
	}
}
