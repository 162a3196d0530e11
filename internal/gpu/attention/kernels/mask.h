// The mask, as a bias to add to each score.

#include "task.h"

// mask_varies is false if the rows of a unit share their biases, as under a mask for padding.
INLINE bool mask_varies(const Params* p) { return p->mask.row != 0 || (p->mask.head != 0 && p->gqa_ratio.value > 1); }

// load_biases reads a row's biases for count keys, which come in runs of run neighbours, step apart.
// count and run must be constants. Keys past the end stand for the last.
INLINE void load_biases(Wide* bias, int count, GLOBAL const u8* mask, const Params* p, const Task* t, i32 row, i32 first, int run, i32 step) {
  i64 start = row_offset(&p->mask, p, t, row);
#define MASK_OFFSET(i) (start + min(first + (i) / run * step + (i) % run, p->keys - 1) * p->mask.column)
  if (p->mask_kind == MASK_BOOL) {
    UNROLL for (int i = 0; i < count; i++) bias[i] = mask[MASK_OFFSET(i)] ? 0 : -INFINITY;
  } else if (p->mask_kind == MASK_ADDED) {
    UNROLL for (int i = 0; i < count; i++) bias[i] = widen(((GLOBAL const Element*)mask)[MASK_OFFSET(i)]);
  } else {
    UNROLL for (int i = 0; i < count; i++) bias[i] = 0;
  }
}

// score_of gives -Inf for a hidden key, even if its product is NaN.
INLINE Wide score_of(Wide product, Wide bias, const Params* p, bool seen) {
  return !seen || bias == -INFINITY ? -INFINITY : product * scale_of(p) + bias;
}
