package attention

import (
	"math"
	"unsafe"

	"golang.org/x/exp/constraints"
)

type float = constraints.Float

func elements[T any](p unsafe.Pointer, n int) []T { return unsafe.Slice((*T)(p), n) }

// line returns row j of a block of the cache.
func line[T float](cache unsafe.Pointer, j, stride, depth int) []T {
	return elements[T](unsafe.Add(cache, j*stride), depth)
}

// fourSums returns the products of count elements, step bytes apart, with four adjacent columns of a wide panel.
// Inlined, its loop would lose its registers to the caller's variables.
//
//go:noinline
func fourSums[T float](first unsafe.Pointer, step, count int, panel []T, column, pitch int) (a, b, c, d T) {
	for x := range count {
		element, row := *(*T)(unsafe.Add(first, x*step)), (*[4]T)(unsafe.Pointer(&panel[column]))
		a, b, c, d = a+element*row[0], b+element*row[1], c+element*row[2], d+element*row[3]
		column += pitch
	}
	return a, b, c, d
}

func scoreWideFallback[T float](dst, cache, panel, _ unsafe.Pointer, keys, depth, stride, _, pitch, _ int) {
	scores, queries := elements[T](dst, keys*pitch), elements[T](panel, depth*pitch)
	for j := range keys {
		for i := 0; i < pitch; i += 4 {
			s := scores[j*pitch+i:]
			s[0], s[1], s[2], s[3] = fourSums(unsafe.Add(cache, j*stride), int(unsafe.Sizeof(T(0))), depth, queries, i, pitch)
		}
	}
}

func pvWideFallback[T float](dst, cache, panel, factors unsafe.Pointer, keys, depth, stride, _, pitch, _ int) {
	out, weights, factor := elements[T](dst, depth*pitch), elements[T](panel, keys*pitch), elements[T](factors, pitch)
	for x := range depth {
		for i := 0; i < pitch; i += 4 {
			a, b, c, d := fourSums(unsafe.Add(cache, x*int(unsafe.Sizeof(T(0)))), stride, keys, weights, i, pitch)
			o, f := out[x*pitch+i:], factor[i:]
			o[0], o[1], o[2], o[3] = o[0]*f[0]+a, o[1]*f[1]+b, o[2]*f[2]+c, o[3]*f[3]+d
		}
	}
}

func scoreNarrowFallback[T float](dst, cache, panel, _ unsafe.Pointer, keys, depth, stride, rows, pitch, _ int) {
	scores, queries := elements[T](dst, rows*pitch), elements[T](panel, rows*depth)
	for j := range keys {
		key := line[T](cache, j, stride, depth)
		for i := range rows {
			var sum T
			for x, element := range queries[i*depth:][:depth] {
				sum += element * key[x]
			}
			scores[i*pitch+j] = sum
		}
	}
}

func pvNarrowFallback[T float](dst, cache, panel, factors unsafe.Pointer, keys, depth, stride, rows, pitch, _ int) {
	weights := elements[T](panel, rows*pitch)
	for i, factor := range elements[T](factors, rows) {
		out := elements[T](dst, rows*depth)[i*depth:][:depth]
		var room [64]T // the block is summed apart from the running total, which keeps the error of a long cache small
		for first := 0; first < depth; first += len(room) {
			sums := room[:min(len(room), depth-first)]
			clear(sums)
			for j, weight := range weights[i*pitch:][:keys] {
				for x, element := range line[T](cache, j, stride, depth)[first:][:len(sums)] {
					sums[x] += weight * element
				}
			}
			for x, sum := range sums {
				out[first+x] = out[first+x]*factor + sum
			}
		}
	}
}

func softmaxWideFallback[T float](scores, maxima, sums, factors unsafe.Pointer, keys, _, pitch int) {
	softmaxRows(elements[T](scores, keys*pitch), maxima, sums, factors, keys, pitch, 1, pitch)
}

func softmaxNarrowFallback[T float](scores, maxima, sums, factors unsafe.Pointer, keys, rows, pitch int) {
	softmaxRows(elements[T](scores, rows*pitch), maxima, sums, factors, keys, rows, pitch, 1)
}

func softmaxRows[T float](scores []T, maxima, sums, factors unsafe.Pointer, keys, rows, rowStep, keyStep int) {
	maximum, sum, factor := elements[T](maxima, rows), elements[T](sums, rows), elements[T](factors, rows)
	for i := range rows {
		row, greatest, total := scores[i*rowStep:], maximum[i], T(0)
		for j := range keys {
			greatest = max(greatest, row[j*keyStep])
		}
		for j := range keys {
			row[j*keyStep] = T(math.Exp(float64(row[j*keyStep] - greatest)))
			total += row[j*keyStep]
		}
		factor[i] = T(math.Exp(float64(maximum[i] - greatest)))
		maximum[i], sum[i] = greatest, sum[i]*factor[i]+total
	}
}

func addFallback[T float](scores, mask unsafe.Pointer, n int) {
	s := elements[T](scores, n)
	for i, added := range elements[T](mask, n) {
		if s[i] += added; math.IsInf(float64(added), -1) {
			s[i] = added
		}
	}
}

func boolMaskFallback[T float](scores, mask unsafe.Pointer, n int) {
	s := elements[T](scores, n)
	for i, attends := range elements[byte](mask, n) {
		if attends == 0 {
			s[i] = T(math.Inf(-1))
		}
	}
}
