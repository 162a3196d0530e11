package attention

import (
	"bytes"
	"fmt"
	"math"
	"runtime"
	"testing"

	"github.com/tenon/tenon/internal/core/isa"
	matrixunit "github.com/tenon/tenon/internal/simd/matrix"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/tensor"
)

// paths has a problem for each way through the code: narrow and wide panels, with the keys whole and in parts.
var paths = []sizes{
	{2, 2, 2, 1, 300, 24, 20},
	{1, 6, 3, 3, 200, 9, 17},
	{2, 4, 2, 53, 210, 8, 7},
	{2, 4, 2, 2, 2*leastPart + 70, 3, 4},
	{1, 2, 2, 9, 2*leastPart + 70, 3, 4},
}

func TestShapes(t *testing.T) {
	shapes := append([]sizes{
		{1, 2, 1, 3, 0, 4, 5}, {1, 1, 1, 20, 0, 4, 5}, {1, 2, 2, 2, 9, 0, 5}, {1, 1, 1, 20, 9, 0, 5}, {1, 1, 1, 2, 3, 4, 0}, {1, 0, 0, 2, 3, 4, 5},
		{1, 1, 1, 1, 1, 1, 1}, {1, 1, 1, 130, 40, 6, 3}, {1, 53, 1, 1, 99, 7, 8}, {1, 14, 2, 5, 99, 7, 8}, {1, 1, 1, 17*48 + 1, 100, 2, 2},
		{1, 1, 1, 1, 70, 300, 279}, {1, 19, 19, 7, 140, 4, 3}, {1, 1, 1, 18, 20, 1100, 1030}, {1, 1, 1, 3, 5, 4200, 2},
	}, paths...)
	for i, s := range shapes {
		t.Run(fmt.Sprint(s), func(t *testing.T) {
			for j, dt := range floatTypes {
				for how := range arrangements {
					if testing.Short() && (i+j+int(how))%6 != 0 {
						continue
					}
					f := newFixture(t, dt, s, how)
					f.Causal = (j+int(how))%2 == 0
					f.verify(t)
				}
			}
		})
	}
}

// Every count of rows meets every remainder of the loops over keys and depths.
func TestEdgesOfTiles(t *testing.T) {
	for _, queries := range []int{1, 2, 3, 4, 5, 7, 9, 13, 16, 17, 33, 48} {
		t.Run(fmt.Sprint(queries), func(t *testing.T) {
			for n := 1; n <= 20; n++ {
				for j, dt := range floatTypes {
					if !testing.Short() || (n+j)%4 == 0 {
						newFixture(t, dt, sizes{1, 1, 1, queries, n, 1 + n*7%37, n + 31*(n%5)}, dense).verify(t)
					}
				}
			}
		})
	}
}

func TestMasks(t *testing.T) {
	masks := []struct {
		name  string
		axes  [4]int // 1 where the mask is not broadcast
		added func(i [4]int) float64
	}{
		{"right padding", [4]int{1, 0, 0, 1}, func(i [4]int) float64 { return hideIf(i[3] > 100+i[0]*91) }},
		{"left padding", [4]int{1, 0, 0, 1}, func(i [4]int) float64 { return hideIf(i[3] < 130+i[0]*1000) }},
		{"band", [4]int{0, 0, 1, 1}, func(i [4]int) float64 { return hideIf(i[3] < 3*i[2] || i[3] > 3*i[2]+100) }},
		{"whole rows", [4]int{0, 1, 1, 0}, func(i [4]int) float64 { return hideIf((i[1]+i[2])%3 == 0) }},
		{"one hole", [4]int{1, 1, 1, 1}, func(i [4]int) float64 { return hideIf(i[1] == 1 && i[2]%5 != 2 && i[3] == 95) }},
		{"bias", [4]int{0, 1, 1, 1}, func(i [4]int) float64 { return float64((i[1]+i[2]*3+i[3])%7) + hideIf(i[3]%11 == i[2]) }},
		{"everything", [4]int{}, func([4]int) float64 { return math.Inf(-1) }},
	}
	for i, m := range masks {
		for j, s := range paths {
			t.Run(fmt.Sprint(m.name, s), func(t *testing.T) {
				shape := [4]int{s.batch, s.heads, s.queries, s.keys}
				for axis := range shape {
					shape[axis] = max(1, shape[axis]*m.axes[axis])
				}
				for k, dt := range floatTypes {
					if testing.Short() && (i+j+k)%9 != 0 {
						continue
					}
					for _, maskType := range []tensor.DType{tensor.Bool, dt} {
						f := newFixture(t, dt, s, arrangement(i+j)%arrangements)
						f.Causal = (i+k)%2 == 0
						f.setMask(t, maskType, shape, arrangement(j+k)%arrangements, m.added)
						f.verify(t)
					}
				}
			})
		}
	}
}

func TestSpecialValues(t *testing.T) {
	nan, inf := math.NaN(), math.Inf(1)
	for name, spoil := range map[string]func(*testing.T, *fixture){
		"NaN query":  func(_ *testing.T, f *fixture) { f.q.set([4]int{0, 1, f.Queries - 1, 2}, nan) },
		"NaN key":    func(_ *testing.T, f *fixture) { f.k.set([4]int{0, 0, 70, 1}, nan) },
		"last key":   func(_ *testing.T, f *fixture) { f.k.set([4]int{0, 0, f.Keys - 1, 1}, nan) },
		"last value": func(_ *testing.T, f *fixture) { f.v.set([4]int{0, 0, f.Keys - 1, 3}, inf) },
		"rising scores": func(t *testing.T, f *fixture) {
			f.Scale = 0
			f.setMask(t, f.DType, [4]int{1, 1, 1, f.Keys}, dense, func(i [4]int) float64 { return float64(i[3]/50*300 - 2000) })
		},
		"lowest mask": func(t *testing.T, f *fixture) { // finite, so the weights are equal
			f.setMask(t, f.DType, [4]int{1, 1, 1, 1}, dense, func([4]int) float64 { return -math.MaxFloat32 })
		},
		"infinity that only the first query sees": func(t *testing.T, f *fixture) {
			f.v.set([4]int{0, 0, 5, 0}, inf)
			f.setMask(t, tensor.Bool, [4]int{1, f.Heads, f.Queries, f.Keys}, dense, func(i [4]int) float64 { return hideIf(i[1]+i[2] > 0 && i[3] == 5) })
		},
		"masked row of NaN values": func(t *testing.T, f *fixture) {
			f.v.set([4]int{0, 0, 5, 0}, nan)
			f.setMask(t, tensor.Bool, [4]int{1, f.Heads, f.Queries, 1}, dense, func(i [4]int) float64 { return hideIf(i[1]+i[2] == 0) })
		},
	} {
		t.Run(name, func(t *testing.T) {
			for i, s := range paths {
				if testing.Short() && (i+len(name))%3 != 0 {
					continue
				}
				for _, dt := range []tensor.DType{tensor.F32, tensor.BF16} {
					f := newFixture(t, dt, s, dense)
					f.Causal = true
					spoil(t, f)
					f.verify(t)
				}
			}
		})
	}
}

// Each non-finite key is hidden from some queries and seen by others.
func TestHiddenKeysChangeNoBit(t *testing.T) {
	// One query reads each arrangement in its own way, so it gets all of them in every dtype.
	for i, s := range append([]sizes{paths[0], paths[0]}, paths...) {
		for j, dt := range floatTypes {
			for _, maskType := range []tensor.DType{tensor.Bool, dt} {
				if testing.Short() && (i+j)%4 != 0 {
					continue
				}
				f := newFixture(t, dt, s, arrangement(i+j)%arrangements)
				f.setMask(t, maskType, [4]int{1, s.heads, s.queries, s.keys}, dense, func(i [4]int) float64 {
					return hideIf(i[3]%50 == 7 || i[3] == 99 && (i[1]+i[2])%2 == 0)
				})
				if dt == tensor.BF16 && maskType == dt && isa.Best() != isa.Generic {
					f.Unit = matrixunit.Model(isa.AMXBF16)
				}
				f.Run()
				want := bytes.Clone(f.out.memory)
				for key := 7; key < s.keys; key += 50 {
					f.k.set([4]int{0, 0, key, 1}, math.NaN())
					f.v.set([4]int{0, 0, key, key % s.valueDepth}, math.Inf(key%4-2))
				}
				if f.Run(); !bytes.Equal(f.out.memory, want) {
					t.Errorf("%v, %v: hidden keys change the result", s, dt)
				}
				f.Unit = nil
				f.v.set([4]int{0, 0, 99, 2}, []float64{math.Inf(-1), math.NaN()}[j%2])
				f.verify(t)
			}
		}
	}
}

// shortenSweeps makes small problems take their keys pairwise.
func shortenSweeps(t *testing.T) {
	usual := sweepBlocks
	sweepBlocks = 1
	t.Cleanup(func() { sweepBlocks = usual })
}

func TestKeysInHalves(t *testing.T) {
	shortenSweeps(t)
	for i, s := range paths {
		f := newFixture(t, floatTypes[i%len(floatTypes)], s, permuted)
		f.Causal = i%2 == 0
		f.verify(t)
	}
}

// With so many heads, the keys are not cut into parts for threads.
func TestLongCacheKeepsItsAccuracy(t *testing.T) {
	if testing.Short() {
		t.Skip("too long for -short")
	}
	f := newFixture(t, tensor.F32, sizes{1, enoughTasks, enoughTasks, 1, 1, 1, 1}, dense)
	f.Keys, f.V.Strides = 1<<20, [4]int{} // every key is the first
	f.v.set([4]int{}, 0.1)
	f.Run()
	if got := f.out.get(0, 0, 0, 0); math.Abs(got-0.1) > 0.1*128*0x1p-24 {
		t.Errorf("the mean of 0.1 is %v", got)
	}
}

func TestSameBitsAtAnyThreadCount(t *testing.T) {
	t.Run("usual", sameBitsAtAnyThreadCount)
	shortenSweeps(t)
	t.Run("in halves", sameBitsAtAnyThreadCount)
}

func sameBitsAtAnyThreadCount(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	for _, s := range []sizes{{1, 3, 3, 330, 330, 16, 16}, {1, 4, 1, 1, 9000, 32, 32}, {1, 20, 20, 1, 700, 16, 16}} {
		newFixture(t, tensor.F32, s, permuted).compareThreadCounts(t)
	}
	f := newFixture(t, tensor.BF16, sizes{1, 2, 1, 330, 330, 16, 16}, permuted)
	for _, f.Unit = range matrixunit.All() {
		f.Tier = f.Unit.Tier
		f.compareThreadCounts(t)
	}
}

func (f *fixture) compareThreadCounts(t *testing.T) {
	t.Helper()
	f.Causal = true
	var want []byte
	for _, threads := range []int{1, 2, 7} {
		runtime.GOMAXPROCS(threads)
		clear(f.out.memory)
		if f.Run(); threads == 1 {
			want = bytes.Clone(f.out.memory)
		} else if !bytes.Equal(f.out.memory, want) {
			t.Errorf("%v, %d queries, %d keys: %d threads differ from one", f.DType, f.Queries, f.Keys, threads)
		}
	}
}

func TestLongSequenceNeedsNoScoreMatrix(t *testing.T) {
	tokens := 16384
	if testing.Short() || isa.Best() == isa.Generic {
		tokens = 2048
	}
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	f := newFixture(t, tensor.F32, sizes{1, 1, 1, tokens, tokens, 16, 16}, dense)
	f.Causal = true
	runtime.GC() // twice empties the pool of workers
	runtime.GC()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f.Run()
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 2<<20 {
		t.Errorf("allocated %d bytes; the scores would take %d", allocated, 4*int64(tokens)*int64(tokens))
	}
	for query := tokens - 1; query >= 0; query -= 509 {
		check.OK(t, f.compare(0, 0, query, f.formula(0, 0, query)))
	}
}

func TestSmallCallsDoNotAllocate(t *testing.T) {
	for _, dt := range floatTypes {
		for _, queries := range []int{1, 20} {
			f := newFixture(t, dt, sizes{1, 2, 1, queries, 30, 8, 8}, permuted)
			f.setMask(t, tensor.Bool, [4]int{1, 1, 1, 30}, dense, func(i [4]int) float64 { return hideIf(i[3] > 20) })
			// The race detector makes pools drop a worker now and then, so take the best run.
			least := math.Inf(1)
			for range 10 {
				least = min(least, testing.AllocsPerRun(1, f.Run))
			}
			check.Equal(t, fmt.Sprint("allocations for ", queries, " queries of ", dt), least, 0)
		}
	}
}
