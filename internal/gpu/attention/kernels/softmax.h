// The online softmax. A row keeps a peak near its greatest score so far, and sums of weights exp(score - peak),
// which shrink when the peak rises. A NaN never becomes the peak, but reaches the sums through its weight.

#include "task.h"

#define LOG2_E 1.44269504f

#if HAS_PTX && WIDTH < 8
INLINE float power_of_two(float x) {
  float y;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
  return y;
}

INLINE Wide weight_of(Wide excess) { return power_of_two(excess * LOG2_E); }
#else
INLINE Wide weight_of(Wide excess) { return exp(excess); }
#endif

// base_of is what to subtract from scores. While all are masked, it keeps their weights 0 rather than NaN.
INLINE Wide base_of(Wide peak) { return peak == -INFINITY ? 0 : peak; }

// raise_peak takes in a score, and returns the factor for the sums so far.
INLINE Wide raise_peak(Wide* peak, Wide score) {
  Wide old = *peak;
  *peak = fmax(old, score);
  return weight_of(old - base_of(*peak));
}

// add_value passes over a hidden value, since 0 times NaN or an infinity is NaN.
INLINE Wide add_value(Wide sum, Wide weight, Wide value, bool hidden) { return hidden ? sum : fma(weight, value, sum); }

// A Summary is one element of the output over some of the keys.
typedef struct { Wide peak, total, sum; } Summary;

INLINE void merge_summary(Summary* s, Wide peak, Wide total, Wide sum) {
  Wide old = raise_peak(&s->peak, peak), added = weight_of(peak - base_of(s->peak));
  s->total = s->total * old + total * added;
  s->sum = s->sum * old + sum * added;
}

// average gives 0 for a row with every key masked.
INLINE Wide average(Wide sum, Wide total) { return total == 0 ? 0 : sum * (1 / total); }

// safe_average also takes the sum of the scaled-down values, and uses it if the plain one has overflowed.
INLINE Wide safe_average(Wide sum, Wide scaled, Wide total) {
  return is_finite(sum) ? average(sum, total) : scale_up_mean(average(scaled, total));
}

// A partial is a row's peak, its total and then its averages, over one split of the keys. Unlike sums, those always fit.
#define PARTIAL_SUMS 2

INLINE i64 partial_offset(const Params* p, const Task* t, i32 row) {
  return (((i64)t->unit * p->unit_rows + row) * p->splits.value + t->split) * (PARTIAL_SUMS + p->out.columns);
}

// store_averages stores count neighbours, a constant, in a row of the output, or of a partial if the keys are split.
INLINE void store_averages(GLOBAL Element* out, GLOBAL Wide* partials, const Params* p, const Task* t, i32 row, i32 column,
                    Wide peak, Wide total, const Wide* averages, int count) {
  i32 inside = p->out.columns - column;
  if (row >= p->rows || inside <= 0) return;
  if (t->splits == 1) {
    i64 first = row_offset(&p->out, p, t, row) + column * p->out.column;
    UNROLL for (int i = 0; i < count; i++) {
      if (i < inside) set_element(out, &p->out, first + i * p->out.column, averages[i]);
    }
    return;
  }
  GLOBAL Wide* partial = partials + partial_offset(p, t, row);
  UNROLL for (int i = 0; i < count; i++) {
    if (i < inside) partial[PARTIAL_SUMS + column + i] = averages[i];
  }
  if (column == 0) partial[0] = peak, partial[1] = total;
}
