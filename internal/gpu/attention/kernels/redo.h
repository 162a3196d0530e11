// The slow path, for outputs whose sums are not finite although their weights are. Either large values have overflowed,
// or tensor cores have multiplied a hidden NaN or infinity by its weight of 0.

#include "mask.h"
#include "softmax.h"

// needs_redo leaves out a row whose scores have made it NaN.
INLINE bool needs_redo(Wide sum, Wide total) { return !is_finite(sum) && total == total; }

// redo stores count neighbours in one row, with no help from other work-items.
// count is a constant, at most LANES. k and v point to the task's head.
INLINE void redo(OPERANDS, const Params* p, const Task* t, i32 row, i32 column, int count) {
  if (row >= p->rows || column >= p->out.columns) return;
  q += row_offset(&p->q, p, t, row);
  Wide peak = -INFINITY, total = 0, sums[LANES] = {0}, scaled[LANES] = {0};
  i32 end = min(keys_seen(p, row), t->end_key);
  NO_UNROLL for (i32 key = t->first_key; key < end; key++) {
    Wide bias, product = 0;
    load_biases(&bias, 1, mask, p, t, row, key, 1, 1);
    if (bias == -INFINITY) continue;
    NO_UNROLL for (i32 d = 0; d < p->q.columns; d++) product += widen(q[d * p->q.column]) * widen(k[key * p->k.row + d * p->k.column]);
    Wide score = score_of(product, bias, p, true);
    if (score == -INFINITY) continue;
    Wide shrink = raise_peak(&peak, score), weight = weight_of(score - base_of(peak));
    total = total * shrink + weight;
    UNROLL for (int i = 0; i < count; i++) {
      Wide value = widen(v[key * p->v.row + min(column + i, p->v.columns - 1) * p->v.column]);
      sums[i] = fma(weight, value, sums[i] * shrink);
      scaled[i] = fma(weight, scale_down(value), scaled[i] * shrink);
    }
  }
  UNROLL for (int i = 0; i < count; i++) sums[i] = safe_average(sums[i], scaled[i], total);
  store_averages(out, partials, p, t, row, column, peak, total, sums, count);
}
