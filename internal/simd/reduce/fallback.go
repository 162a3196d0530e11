package reduce

import (
	"math"
	"unsafe"

	"github.com/tenon/tenon/internal/core/numeric"

	"golang.org/x/exp/constraints"
)

type (
	float  = constraints.Float
	number interface{ constraints.Integer | float }
)

// A line is one line of a Block.
type line[T number] struct {
	first unsafe.Pointer
	step  int
}

func lineOf[T number](b *Block, i int) line[T] { return line[T]{unsafe.Add(b.Data, i*b.Line), b.Step} }

func (l line[T]) at(j int) *T { return (*T)(unsafe.Add(l.first, j*l.step)) }

func item[T number](array unsafe.Pointer, i int) *T {
	return (*T)(unsafe.Add(array, uintptr(i)*unsafe.Sizeof(T(0))))
}

// resumed returns what line i's total number which starts from.
func resumed[T number](t *Tile, which, i int, otherwise T) T {
	if t.Resume != 0 {
		return *item[T](t.Totals[which], i)
	}
	return otherwise
}

func sumFallback[T number](tile unsafe.Pointer) { sumAs[T, T](tile) }

func sumAs[Total, T number](tile unsafe.Pointer) {
	t := (*Tile)(tile)
	for i := range t.Lines {
		x, total, j := lineOf[T](&t.Src, i), resumed[Total](t, 0, i, 0), 0
		for ; j+4 <= t.Length; j += 4 {
			total += (Total(*x.at(j)) + Total(*x.at(j + 1))) + (Total(*x.at(j + 2)) + Total(*x.at(j + 3)))
		}
		for ; j < t.Length; j++ {
			total += Total(*x.at(j))
		}
		*item[Total](t.Totals[0], i) = total
	}
}

func prodFallback[T number](tile unsafe.Pointer) {
	t, leastNormal := (*Tile)(tile), 0x1p-1022
	if unsafe.Sizeof(T(0)) == 4 {
		leastNormal = 0x1p-126
	}
	for i := range t.Lines {
		x, total := lineOf[T](&t.Src, i), resumed[T](t, 0, i, 1)
		for j := range t.Length {
			if total *= *x.at(j); math.Abs(float64(total)) < leastNormal {
				total = 0
			}
		}
		*item[T](t.Totals[0], i) = total
	}
}

// split returns x as a fraction between 2⁻⁵² and 4, and an exponent. Zeros, infinities and NaN are their own fractions.
func split(x float64) (fraction, exponent float64) {
	biased := min(max(math.Float64bits(x)>>52&0x7ff, 1), 2045)
	return x * math.Float64frombits((2046-biased)<<52), float64(int(biased) - 1023)
}

func splitProdFallback[T float64](tile unsafe.Pointer) {
	t := (*Tile)(tile)
	for i := range t.Lines {
		x, total, exponent := lineOf[float64](&t.Src, i), resumed(t, 0, i, 1.0), resumed(t, 1, i, 0.0)
		for j := range t.Length {
			fraction, own := split(*x.at(j))
			fraction, carried := split(total * fraction)
			total, exponent = fraction, exponent+(own+carried)
		}
		*item[float64](t.Totals[0], i), *item[float64](t.Totals[1], i) = total, exponent
	}
}

func mergeSplitProdFallback[T float64](tile unsafe.Pointer) {
	t := (*Tile)(tile)
	splitProdFallback[T](tile)
	for i := range t.Lines {
		*item[T](t.Totals[1], i) += *item[T](t.Given[0], i)
	}
}

// above and below report whether a later value replaces the best so far. Nothing replaces a NaN.
func above[T number](later, best T) bool { return later > best || isNaN(later) && !isNaN(best) }
func below[T number](later, best T) bool { return later < best || isNaN(later) && !isNaN(best) }

func isNaN[T number](v T) bool { return v != v } //nolint:gocritic // this is the definition

// best returns the value and position that win line i, if they beat what the totals hold. Otherwise at is -1.
func best[T number](t *Tile, i int, largest bool) (value T, at int) {
	x := lineOf[T](&t.Src, i)
	value, at = resumed(t, 0, i, *x.at(0)), -t.Resume
	for j := range t.Length {
		if v := *x.at(j); largest && above(v, value) || !largest && below(v, value) {
			value, at = v, j
		}
	}
	return value, at
}

func extreme[T number](t *Tile, largest bool) {
	for i := range t.Lines {
		*item[T](t.Totals[0], i), _ = best[T](t, i, largest)
	}
}

func maxFallback[T number](tile unsafe.Pointer)    { extreme[T]((*Tile)(tile), true) }
func minFallback[T number](tile unsafe.Pointer)    { extreme[T]((*Tile)(tile), false) }
func fastMaxFallback[T float](tile unsafe.Pointer) { extreme[T]((*Tile)(tile), true) }

// search is for the passes whose second total is a position. Those that merge take it from Given[0].
func search[T number](t *Tile, largest, merges bool) {
	for i := range t.Lines {
		value, at := best[T](t, i, largest)
		*item[T](t.Totals[0], i) = value
		switch {
		case at < 0:
		case merges:
			*item[T](t.Totals[1], i) = *item[T](t.Given[0], i)
		case unsafe.Sizeof(value) == 4:
			*item[int32](t.Totals[1], i) = int32(t.Start + at)
		default:
			*item[int64](t.Totals[1], i) = int64(t.Start + at)
		}
	}
}

func argMaxFallback[T number](tile unsafe.Pointer)      { search[T]((*Tile)(tile), true, false) }
func argMinFallback[T number](tile unsafe.Pointer)      { search[T]((*Tile)(tile), false, false) }
func mergeArgMaxFallback[T number](tile unsafe.Pointer) { search[T]((*Tile)(tile), true, true) }
func mergeArgMinFallback[T number](tile unsafe.Pointer) { search[T]((*Tile)(tile), false, true) }

func scanFallback[T int64 | float](tile unsafe.Pointer) {
	t := (*Tile)(tile)
	for i := range t.Lines {
		x, y := lineOf[T](&t.Src, i), lineOf[T](&t.Dst, i)
		base, total := *item[T](t.Given[0], i), *item[T](t.Given[1], i)
		for j := range t.Length {
			total += *x.at(j)
			*y.at(j) = base + total
		}
		*item[T](t.Totals[0], i), *item[T](t.Totals[1], i) = numeric.TwoSum(base, total)
	}
}

func divideFallback[T float](tile unsafe.Pointer) {
	t := (*Tile)(tile)
	for i := range t.Lines {
		x, y := lineOf[T](&t.Src, i), lineOf[T](&t.Dst, i)
		for j := range t.Length {
			*y.at(j) = *x.at(j) / T(t.Count.double)
		}
	}
}

func expFallback[T float](tile unsafe.Pointer) {
	t := (*Tile)(tile)
	for i := range t.Lines {
		x, y := lineOf[T](&t.Src, i), lineOf[T](&t.Dst, i)
		maximum, total := *item[T](t.Given[0], i), resumed[T](t, 0, i, 0)
		for j := range t.Length {
			power := T(math.Exp(float64(*x.at(j) - maximum)))
			*y.at(j), total = power, total+power
		}
		*item[T](t.Totals[0], i) = total
	}
}

func normalizeFallback[T float](tile unsafe.Pointer) {
	t := (*Tile)(tile)
	for i := range t.Lines {
		x, y, factor := lineOf[T](&t.Src, i), lineOf[T](&t.Dst, i), 1 / *item[T](t.Given[0], i)
		for j := range t.Length {
			*y.at(j) = *x.at(j) * factor
		}
	}
}

func shiftFallback[T float](tile unsafe.Pointer) {
	t := (*Tile)(tile)
	for i := range t.Lines {
		x, y := lineOf[T](&t.Src, i), lineOf[T](&t.Dst, i)
		first, second := *item[T](t.Given[0], i), *item[T](t.Given[1], i)
		for j := range t.Length {
			*y.at(j) = *x.at(j) - first - second
		}
	}
}

func squaresFallback[T float](tile unsafe.Pointer) {
	t := (*Tile)(tile)
	for i := range t.Lines {
		x, total := lineOf[T](&t.Src, i), resumed[T](t, 0, i, 0)
		for j := range t.Length {
			total += *x.at(j) * *x.at(j)
		}
		*item[T](t.Totals[0], i) = total
	}
}

// average returns line i's value in Given[which], divided by Count.
func average[T float](t *Tile, which, i int) T {
	return *item[T](t.Given[which], i) / T(t.Count.double)
}

func inverseStdDev[T float](t *Tile, variance T) T {
	return 1 / T(math.Sqrt(float64(variance+T(t.Epsilon.double))))
}

func rescaleFallback[T float](tile unsafe.Pointer) {
	t := (*Tile)(tile)
	for i := range t.Lines {
		x, y, factor := lineOf[T](&t.Src, i), lineOf[T](&t.Dst, i), inverseStdDev(t, average[T](t, 0, i))
		for j := range t.Length {
			*y.at(j) = *x.at(j) * factor * *item[T](t.Scale, j)
		}
	}
}

func deviationsFallback[T float](tile unsafe.Pointer) {
	t := (*Tile)(tile)
	for i := range t.Lines {
		deviate(t, i, average[T](t, 0, i))
	}
}

func momentsFallback[T float](tile unsafe.Pointer) {
	t := (*Tile)(tile)
	for i := range t.Lines {
		deviate[T](t, i, 0)
	}
}

func deviate[T float](t *Tile, i int, origin T) {
	x, total, squares := lineOf[T](&t.Src, i), resumed[T](t, 0, i, 0), resumed[T](t, 1, i, 0)
	for j := range t.Length {
		d := *x.at(j) - origin
		total, squares = total+d, squares+d*d
	}
	*item[T](t.Totals[0], i), *item[T](t.Totals[1], i) = total, squares
}

func mergeDeviationsFallback[T float](tile unsafe.Pointer) {
	t := (*Tile)(tile)
	sumFallback[T](tile)
	for i := range t.Lines {
		*item[T](t.Totals[1], i) = resumed[T](t, 1, i, 0) + *item[T](t.Given[0], i)
	}
}

// standardize moves on by weightStep in the weights for each position.
func standardize[T float](t *Tile, biased bool, weightStep int) {
	for i := range t.Lines {
		x, y := lineOf[T](&t.Src, i), lineOf[T](&t.Dst, i)
		mean, lost := average[T](t, 0, i), average[T](t, 1, i)
		factor := inverseStdDev(t, max(average[T](t, 2, i)-lost*lost, 0))
		for j := range t.Length {
			standard, scale := (*x.at(j)-mean-lost)*factor, *item[T](t.Scale, j*weightStep)
			v := standard * scale
			if biased {
				bias := *item[T](t.Bias, j*weightStep)
				if v += bias; !numeric.IsFinite(v) { // the bias may bring the product back in range
					v = T(math.FMA(float64(standard), float64(scale), float64(bias)))
				}
			}
			*y.at(j) = v
		}
	}
}

func standardizeFallback[T float](tile unsafe.Pointer)       { standardize[T]((*Tile)(tile), false, 1) }
func standardizeBiasedFallback[T float](tile unsafe.Pointer) { standardize[T]((*Tile)(tile), true, 1) }
func standardizeEvenlyFallback[T float](tile unsafe.Pointer) { standardize[T]((*Tile)(tile), true, 0) }
