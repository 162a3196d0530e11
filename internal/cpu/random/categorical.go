package random

import (
	"math"
	"slices"
	"time"
	"unsafe"

	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/simd/elementwise"
	simd "github.com/tenon/tenon/internal/simd/random"
	"github.com/tenon/tenon/internal/simd/reduce"
	"github.com/tenon/tenon/tensor"
)

// A draw is the greatest of a row's logits after adding Gumbel noise to each. The noise takes two logarithms,
// so it is computed only where a cheap bound on it could beat the best so far, which is in a few places of any row.

const (
	leastNoise = -2.82 // so the greatest logit scores more than this, relative to itself
	margin     = 1e-3  // covers the rounding of a bound
)

// Draw takes the floats as rows of logits, and sets drawn to an index for each.
// It reports false if the greatest of a row is not finite.
func (s *Source) Draw(drawn []int64) bool {
	w := s.lead((*worker).drawRows)
	w.drawn = drawn
	w.bad.Store(false)
	w.run(len(drawn), time.Duration(100+s.Len/len(drawn)/2))
	ok := !w.bad.Load()
	w.release()
	return ok
}

func (w *worker) drawRows(first, end int) {
	length := w.Len / len(w.drawn)
	held := span{} // the elements whose words the worker has
	for row := first; row < end; row++ {
		start, stop := row*length, (row+1)*length
		best := draw{greatest: w.greatestOf(start, stop), score: leastNoise}
		if !numeric.IsFinite(best.greatest) {
			w.bad.Store(true)
			return
		}
		for at := start; at < stop; at = held.end {
			if at >= held.end {
				held.first = at &^ 3
				held.end = held.first + w.fillWords(held.first, min(chunk, end*length-held.first))
			}
			w.improve(&best, at, w.words[at-held.first:min(stop, held.end)-held.first])
		}
		w.drawn[row] = int64(best.at - start)
	}
}

type span struct{ first, end int }

// A draw is the best element of a row so far. Its score is relative to the greatest logit, or large ones would swallow the noise.
type draw struct {
	greatest, score float64
	at              int
}

func (d *draw) offer(at int, logit float64, word uint32) {
	if logit -= d.greatest; logit+float64(simd.MostNoise(word)) >= d.score-margin {
		if score := logit - math.Log(-math.Log1p(-float64(min(simd.Positive(word), 1-0x1p-24)))); score > d.score {
			d.score, d.at = score, at
		}
	}
}

// improve offers a draw the elements from the first'th on, which have some words.
func (w *worker) improve(best *draw, first int, words []uint32) {
	const widestVector = 16
	if w.DType == tensor.F64 {
		for i, logit := range w.doubles(first, len(words)) {
			best.offer(first+i, logit, words[i])
		}
		return
	}
	logits := w.singles(first, len(words))
	for i := 0; i < len(logits); {
		w.bounds = [2]float32{float32(best.greatest), float32(best.score - margin)}
		simd.Skip[w.Tier](&w.skipped, &logits[i], &words[i], &w.bounds[0], len(logits)-i)
		i += int(w.skipped)
		for end := min(i+widestVector, len(logits)); i < end; i++ {
			best.offer(first+i, float64(logits[i]), words[i])
		}
	}
}

func (w *worker) doubles(first, n int) []float64 {
	return unsafe.Slice((*float64)(unsafe.Add(w.Data, 8*first)), n)
}

// singles returns at most a chunk of the logits as float32.
func (w *worker) singles(first, n int) []float32 {
	src := unsafe.Add(w.Data, first*w.DType.Size())
	if w.DType == tensor.F32 {
		return unsafe.Slice((*float32)(src), n)
	}
	elementwise.Cast[tensor.F32][w.DType].Routine(w.Tier)(unsafe.Pointer(&w.floats), src, nil, nil, n, false)
	return w.floats[:n]
}

// greatestOf returns NaN if any of the logits is.
func (w *worker) greatestOf(first, end int) float64 {
	if w.DType == tensor.F64 {
		return slices.Max(w.doubles(first, end-first))
	}
	greatest, t := math.Inf(-1), &w.tile
	for ; first < end; first += chunk {
		logits := w.singles(first, min(chunk, end-first))
		t.Src, t.Lines, t.Length = reduce.Block{Data: unsafe.Pointer(&logits[0]), Step: 4}, 1, len(logits)
		t.Totals[0] = unsafe.Pointer(&w.greatest)
		reduce.Max.Run(w.Tier, tensor.F32, false, t)
		greatest = max(greatest, float64(w.greatest))
	}
	return greatest
}
