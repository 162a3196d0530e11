package main

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"runtime"
	"slices"

	"github.com/tenon/tenon/bench/internal/workload"
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/tensor"
)

// These say how much dearer than its neighbours a call must be to count as a cliff.
const (
	perSize    = 2.5
	perThreads = 1.2
	perInner   = 8
	perStride  = 2
	perDType   = 4
)

// inCache is the number of elements in the calls that are compared by shape and dtype.
const inCache = 1 << 16

func allSeries(yield func(series) bool) {
	sweeps := []struct {
		name, unit string
		measure    func(kind, tensor.DType) ([]point, error)
	}{
		{"size", "copies", bySize},
		{"memory", "KiB", byMemory},
		{"threads", "of one thread's time", byThreads(fastest)},
		{"cold", "of one thread's time", byThreads(afterIdling)},
		{"inner", "ns a byte", byInnerAxis},
		{"stride", "of its neighbours' time", byStride},
	}
	var all []series
	for _, s := range sweeps {
		for _, k := range kinds {
			for _, dt := range k.dtypes {
				all = append(all, series{fmt.Sprint(s.name, "/", k.name, "/", dt), s.unit, func() ([]point, error) { return s.measure(k, dt) }})
			}
		}
	}
	addDTypes := func(name, op string, arity int, a attrs) {
		all = append(all, series{"dtype/" + name, "ns an element", func() ([]point, error) { return byDType(op, arity, a) }})
	}
	for arity, names := range byArity {
		for _, op := range names {
			addDTypes(op, op, arity, nil)
		}
	}
	for to := tensor.Bool; to <= tensor.F64; to++ {
		addDTypes(fmt.Sprint("Cast/", to), "Cast", 1, attrs{"to": to.String()})
	}
	slices.Values(all)(yield)
}

func root(n int) int { return int(math.Sqrt(float64(n))) }

func primeBelow(n int) int {
	for n > 2 && !big.NewInt(int64(n)).ProbablyPrime(0) {
		n--
	}
	return n
}

// eachSize measures matrices from first elements up, growing by a factor. Their rows have a prime length.
func eachSize(k kind, dt tensor.DType, first, last, factor int, measure func(call func(), bytes int) float64) (points []point, err error) {
	last = min(last, *maxBytes/dt.Size())
	for n := first; err == nil; n = min(n*factor, last) {
		columns := primeBelow(root(n))
		p := point{label: fmt.Sprint(n)}
		p.value, err = using(k.row(dt, n/columns, columns), measure)
		if points = append(points, p); n >= last {
			break
		}
	}
	return points, err
}

func bySize(k kind, dt tensor.DType) ([]point, error) {
	var perByte []float64
	points, err := eachSize(k, dt, 16, math.MaxInt, 10, func(call func(), bytes int) float64 {
		taken := alone(call)
		perByte = append(perByte, taken/float64(bytes))
		return taken / copyTime(bytes)
	})
	for i := 1; i < len(perByte); i++ {
		points[i].cliff = perByte[i] > perSize*perByte[i-1] && points[i].value > perSize*max(points[i-1].value, 1)
	}
	return points, err
}

func byMemory(k kind, dt tensor.DType) ([]point, error) {
	const blocking = 1024 // KiB that a thread may work in at any size
	points, err := eachSize(k, dt, 1600, math.MaxInt, 10, func(call func(), _ int) float64 {
		return float64(workload.Allocated(call)) / 1024
	})
	for i := range points {
		points[i].cliff = points[i].value > blocking*float64(runtime.GOMAXPROCS(0))
	}
	return points, err
}

func byThreads(timer func(func()) float64) func(kind, tensor.DType) ([]point, error) {
	return func(k kind, dt tensor.DType) ([]point, error) {
		points, err := eachSize(k, dt, 1<<12, 1<<22, 4, func(call func(), _ int) float64 {
			one := onThreads(1, func() float64 { return timer(call) })
			return timer(call) / one
		})
		for i := range points {
			points[i].cliff = points[i].value > perThreads
		}
		return points, err
	}
}

// perElement returns one thread's nanoseconds for each of a row's n elements.
func perElement(row workload.Row, n int) (float64, error) {
	return using(row, func(call func(), _ int) float64 { return alone(call) / float64(n) })
}

func byInnerAxis(k kind, dt tensor.DType) ([]point, error) {
	const cheap = 0.5 // nanoseconds: less than any scalar loop
	var points []point
	for _, columns := range []int{251, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 31, 33, 63} {
		value, err := using(k.row(dt, inCache/columns, columns), func(call func(), bytes int) float64 { return alone(call) / float64(bytes) })
		if err != nil {
			return nil, err
		}
		points = append(points, point{fmt.Sprint(columns), value, len(points) > 0 && value > max(perInner*points[0].value, cheap)})
	}
	return points, nil
}

func byStride(k kind, dt tensor.DType) (points []point, err error) {
	for side := 64; side*side*dt.Size() <= min(*maxBytes, 64<<20); side *= 2 {
		var times [3]float64
		for i, columns := range []int{side - 1, side, side + 1} {
			if times[i], err = perElement(k.row(dt, columns, columns), columns*columns); err != nil {
				return nil, err
			}
		}
		worst := slices.Max(times[:]) / slices.Min(times[:])
		points = append(points, point{fmt.Sprint(side - 1 + slices.Index(times[:], slices.Max(times[:]))), worst, worst > perStride})
	}
	return points, nil
}

func byDType(op string, arity int, a attrs) (points []point, err error) {
	measure := func(dt tensor.DType) (float64, error) {
		return perElement(call(op, a, slices.Repeat([]workload.Input{array(dt, inCache/8)}, arity)...), inCache/8)
	}
	usual, err := measure(tensor.F32)
	for dt := tensor.Bool; dt <= tensor.C128 && err == nil; dt++ {
		switch value, failure := measure(dt); {
		case failure == nil:
			points = append(points, point{dt.String(), value, value > perDType*usual*max(1, float64(dt.Size())/4)})
		case !errors.Is(failure, tensor.ErrArgument) && !errors.Is(failure, dispatch.ErrNoKernel): // it need not take every dtype
			err = failure
		}
	}
	return points, err
}
