package main

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
	"time"

	"github.com/tenon/tenon/bench/internal/workload"
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/kernels/table"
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

// usualLength is the number of elements in the calls that are compared by shape and dtype.
// They fit a CPU's cache, or outlast a GPU's launch.
func usualLength() int {
	if onHost() {
		return 1 << 16
	}
	return min(1<<24, *maxBytes/16)
}

// allSeries lists the longest first, so that jobs end together, and those that take every thread last.
func allSeries() (all []series) {
	add := func(name, unit string, allThreads bool, measure func(kind, tensor.DType, int) ([]point, error)) {
		for dt := tensor.Bool; dt <= tensor.C128; dt++ {
			for _, k := range kinds {
				if slices.Contains(k.dtypes, dt) {
					all = append(all, series{fmt.Sprint(name, "/", k.name, "/", dt), unit, dt, allThreads, func(points int) ([]point, error) {
						return measure(k, dt, points)
					}})
				}
			}
		}
	}
	add("size", "copies", false, bySize)
	add("stride", "of its neighbours' time", false, byStride)
	add("inner", "ns a KiB", false, byInnerAxis)
	addDTypes := func(name, op string, arity int, a attrs) {
		all = append(all, series{"dtype/" + name, "ns for 1000 elements", tensor.F32, false, func(int) ([]point, error) { return byDType(op, arity, a) }})
	}
	for _, op := range table.Ops {
		if row := op.Rows[0]; row.Attrs == nil && row.Types.Has(tensor.F32) && op.Name != "Where" {
			addDTypes(op.Name, op.Name, len(op.Inputs), nil)
		}
	}
	for _, op := range []string{"Sum", "Prod", "Mean", "Max"} {
		addDTypes(op, op, 1, nil)
	}
	for to := tensor.Bool; to <= tensor.F64; to++ {
		addDTypes(fmt.Sprint("Cast/", to), "Cast", 1, attrs{"to": to.String()})
	}
	if onHost() {
		add("threads", "of one thread's time", true, byThreads(inBurst, math.MaxInt))
		add("cold", "of one thread's time", true, byThreads(afterIdling, 1<<20))
	}
	return all
}

func root(n int) int { return int(math.Sqrt(float64(n))) }

func primeBelow(n int) int {
	for n > 2 && !big.NewInt(int64(n)).ProbablyPrime(0) {
		n--
	}
	return n
}

// matrix returns a call on about n elements, in rows of a prime length.
func (k kind) matrix(dt tensor.DType, n int) workload.Row {
	columns := primeBelow(root(n))
	return k.row(dt, n/columns, columns)
}

// mostElements returns the n at which the largest operand of k.matrix has about maxBytes.
func (k kind) mostElements(dt tensor.DType) (int, error) {
	const sample = 1 << 20
	inputs, outputs, err := specs(k.matrix(dt, sample))
	width := 1
	for _, operand := range slices.Concat(inputs, outputs) {
		width = max(width, (bytesOf(operand)+sample/2)/sample)
	}
	return *maxBytes / width, err
}

func bySize(k kind, dt tensor.DType, count int) (points []point, err error) {
	const blocking = 2 << 20 // bytes that a call may work in at any size
	last, err := k.mostElements(dt)
	var perByte float64
	for n := 16; err == nil && len(points) < count; n = min(10*n, last) {
		p, perByteBefore := point{label: fmt.Sprint(n)}, perByte
		p.value, err = using(k.matrix(dt, n), func(call func(), bytes int) float64 {
			var taken float64
			extra := onThreads(1, func() float64 { return extraMemory(func() { taken = timed(call, 1) }) })
			if taken < float64(50*time.Millisecond) || !onHost() { // a longer call finds nothing in the caches anyway
				taken = alone(call)
			}
			perByte = taken / float64(bytes)
			p.note, p.cliff = fmt.Sprintf("+%.0f", extra/1024), extra > blocking && (onHost() || extra > float64(bytes)/8)
			return taken / copyTime(bytes)
		})
		if len(points) > 0 && perByte > perSize*perByteBefore && p.value > perSize*max(points[len(points)-1].value, 1) {
			p.cliff = true
		}
		if points = append(points, p); n >= last {
			break
		}
	}
	return points, err
}

func byThreads(timer func(func()) float64, most int) func(kind, tensor.DType, int) ([]point, error) {
	const longestAlone = 1 << 22 // past it, one thread is taken to keep its pace
	return func(k kind, dt tensor.DType, count int) (points []point, err error) {
		last, err := k.mostElements(dt)
		last = min(last, most)
		var perElement float64
		for n := min(1<<12, last); err == nil && len(points) < count; n = min(4*n, last) {
			if n > longestAlone {
				n = last
			}
			p := point{label: fmt.Sprint(n)}
			p.value, err = using(k.matrix(dt, n), func(call func(), bytes int) float64 {
				if n <= longestAlone {
					perElement = onThreads(1, func() float64 { return timer(call) }) / float64(n)
					return timer(call) / (perElement * float64(n))
				}
				return timer(call) / max(perElement*float64(n), copyTime(bytes))
			})
			p.cliff = p.value > perThreads
			if points = append(points, p); n >= last {
				break
			}
		}
		return points, err
	}
}

// perElement returns one thread's nanoseconds for each of a row's n elements.
func perElement(row workload.Row, n int) (float64, error) {
	return using(row, func(call func(), _ int) float64 { return alone(call) / float64(n) })
}

func byInnerAxis(k kind, dt tensor.DType, _ int) ([]point, error) {
	cheap := 512.0 // less than any scalar loop
	if !onHost() {
		cheap = 0
	}
	var points []point
	for _, columns := range []int{251, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 31, 33, 63} {
		value, err := using(k.row(dt, usualLength()/columns, columns), func(call func(), bytes int) float64 { return 1024 * alone(call) / float64(bytes) })
		if err != nil {
			return nil, err
		}
		points = append(points, point{fmt.Sprint(columns), "", value, len(points) > 0 && value > max(perInner*points[0].value, cheap)})
	}
	return points, nil
}

func byStride(k kind, dt tensor.DType, count int) (points []point, err error) {
	for side := 64; side*side*dt.Size() <= min(*maxBytes, 64<<20) && len(points) < count; side *= 2 {
		var times [3]float64
		for i, columns := range []int{side - 1, side, side + 1} {
			if times[i], err = perElement(k.row(dt, columns, columns), columns*columns); err != nil {
				return nil, err
			}
		}
		worst := slices.Max(times[:]) / slices.Min(times[:])
		points = append(points, point{fmt.Sprint(side - 1 + slices.Index(times[:], slices.Max(times[:]))), "", worst, worst > perStride})
	}
	return points, nil
}

func byDType(op string, arity int, a attrs) (points []point, err error) {
	n := usualLength()
	if onHost() {
		n /= 8 // three operands of the widest dtype must fit too
	}
	measure := func(dt tensor.DType) (float64, error) {
		return perElement(call(op, a, slices.Repeat([]workload.Input{array(dt, n)}, arity)...), n)
	}
	usual, err := measure(tensor.F32)
	for dt := tensor.Bool; dt <= tensor.C128 && err == nil; dt++ {
		switch value, failure := measure(dt); {
		case failure == nil:
			points = append(points, point{dt.String(), "", 1000 * value, value > perDType*usual*max(1, float64(dt.Size())/4)})
		case !errors.Is(failure, tensor.ErrArgument) && !errors.Is(failure, dispatch.ErrNoKernel): // it need not take every dtype
			err = failure
		}
	}
	return points, err
}
