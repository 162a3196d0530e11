// The slow path, for outputs whose sums are not finite although their weights are. Either large values have overflowed,
// or tensor cores have multiplied a hidden NaN or infinity by its weight of 0.

#include "mask.h"
#include "softmax.h"

// needs_redo leaves out a row whose scores have made it NaN.
INLINE bool needs_redo(Wide sum, Wide total) { return !is_finite(sum) && total == total; }

// A Part is some neighbours in one row of the output, over some of the keys.
typedef struct { Wide peak, total, averages[LANES]; } Part;

// recompute returns count neighbours, with no help from other work-items.
// count is a constant, at most LANES. k and v point to the task's head.
INLINE Part recompute(GLOBAL const Element* q, GLOBAL const Element* k, GLOBAL const Element* v, GLOBAL const u8* mask,
                      const Params* p, const Task* t, i32 row, i32 column, int count) {
  i64 query = row_offset(&p->q, p, t, row);
  Part part = {-INFINITY, 0};
  Wide sums[LANES] = {0}, scaled[LANES] = {0};
  i32 end = min(keys_seen(p, row), t->end_key);
  NO_UNROLL for (i32 key = t->first_key; key < end; key++) {
    Wide bias, product = 0;
    load_biases(&bias, 1, mask, p, t, row, key, 1, 1);
    if (bias == -INFINITY) continue;
    i64 in_k = key_offset(&p->k, p, t, key), in_v = key_offset(&p->v, p, t, key);
    NO_UNROLL for (i32 d = 0; d < p->q.columns; d++) {
      product += element_at(q, &p->q, query + d * p->q.column) * element_at(k, &p->k, in_k + d * p->k.column);
    }
    Wide score = score_of(product, bias, p, true);
    if (score == -INFINITY) continue;
    Wide shrink = raise_peak(&part.peak, score), weight = weight_of(score - base_of(part.peak));
    part.total = part.total * shrink + weight;
    UNROLL for (int i = 0; i < count; i++) {
      Wide value = element_at(v, &p->v, in_v + min(column + i, p->v.columns - 1) * p->v.column);
      sums[i] = fma(weight, value, sums[i] * shrink);
      scaled[i] = fma(weight, scale_down(value), scaled[i] * shrink);
    }
  }
  UNROLL for (int i = 0; i < count; i++) part.averages[i] = safe_average(sums[i], scaled[i], part.total);
  return part;
}

// redo recomputes and stores them.
INLINE void redo(OPERANDS, const Params* p, const Task* t, i32 row, i32 column, int count) {
  if (row >= p->rows || column >= p->out.columns) return;
  Part part = recompute(q, k, v, mask, p, t, row, column, count);
  store_averages(out, partials, p, t, row, column, part.peak, part.total, part.averages, count);
}
