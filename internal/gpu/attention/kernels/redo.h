// The slow way, for a kernel that multiplies hidden values by their weight of 0 and has met one that is not finite.

#include "mask.h"
#include "softmax.h"

INLINE bool hides_keys(const Params* p) { return p->mask_kind != MASK_NONE || p->reach < p->keys; }

// redo_chunk delivers a chunk of one row, with no help from other work-items. k and v point to the task's head.
INLINE void redo_chunk(OPERANDS, const Params* p, const Task* t, i32 row, i32 column) {
  q += row_offset(&p->q, p, t, row);
  Wide peak = -INFINITY, total = 0, sums[LANES] = {0};
  i32 end = min(keys_seen(p, row), t->end_key);
  NO_UNROLL for (i32 key = t->first_key; key < end; key++) {
    Wide bias, product = 0, values[LANES];
    load_biases(&bias, 1, mask, p, t, row, key, 1, 1);
    if (bias == -INFINITY) continue;
    NO_UNROLL for (i32 d = 0; d < p->q.columns; d++) product += widen(q[d * p->q.column]) * widen(k[key * p->k.row + d * p->k.column]);
    Wide score = score_of(product, bias, p, true), shrink = raise_peak(&peak, score), weight = weight_of(score - base_of(peak));
    widen_chunk(values, gather_chunk(v + key * p->v.row + column * p->v.column, p->v.column, p->v.columns - column));
    total = total * shrink + weight;
    UNROLL for (int i = 0; i < LANES; i++) sums[i] = add_value(sums[i] * shrink, weight, values[i], score == -INFINITY);
  }
  deliver(out, partials, p, t, row, column, peak, total, sums, LANES);
}

// redo_rows has one of some members take its share of some rows.
INLINE void redo_rows(OPERANDS, const Params* p, const Task* t, i32 first_row, i32 rows, i32 member, i32 members) {
  i32 chunks = (p->out.columns + LANES - 1) / LANES, count = min(rows, p->rows - first_row) * chunks;
  NO_UNROLL for (i32 n = member; n < count; n += members) {
    redo_chunk(out, partials, q, k, v, mask, p, t, first_row + n / chunks, n % chunks * LANES);
  }
}
