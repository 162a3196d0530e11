// A few rows against many keys, which go from memory straight to registers.
//
// A group takes ROWS rows. A subgroup of p.subgroup work-items spans a key, a chunk each, and takes KEYS keys at a time.
// Each subgroup has a softmax of its own, and they are joined at the end.

#include "mask.h"
#include "pages.h"
#include "redo.h"
#include "softmax.h"
#include "subgroup.h"

// More keys keep more loads in flight, while the registers last.
#define KEYS (ROWS == 1 || WIDTH == 4 ? 4 : 2)

// load_keys reads a chunk of every step'th key from first. Those past the task's end are 0.
INLINE void load_keys(uint4* chunks, GLOBAL const Element* head, const View* view, const Params* p, const Task* t, i32 column, i32 first, i32 step) {
  GLOBAL const Element* at[KEYS];
  head += column * view->column;
  UNROLL for (int j = 0; j < KEYS; j++) at[j] = head + (PAGED ? key_offset(view, p, t, first + j * step) : first * view->row + j * step * view->row);
  i32 count = view->columns - column, end = t->end_key;
  if (view->in_chunks) {
    UNROLL for (int j = 0; j < KEYS; j++) chunks[j] = chunk_if(count > 0 && first + j * step < end, at[j]);
  } else {
    UNROLL for (int j = 0; j < KEYS; j++) chunks[j] = gather_chunk(at[j], view->column, first + j * step < end ? count : 0);
  }
}

INLINE void load_query(Wide* x, GLOBAL const Element* q, const View* view, i64 row, i32 column) {
#ifdef ANY_FLOAT
  UNROLL for (int i = 0; i < LANES; i++) x[i] = column + i < view->columns ? element_at(q, view, row + (column + i) * view->column) : 0;
#else
  widen_chunk(x, load_chunk(q + row, view, column));
#endif
}

KERNEL_RESIDENT(ROWS > 1 ? 4 : WIDTH == 2 ? 6 : 8) void attend(ARGUMENTS) {
  SHARED Wide shared[GREATER(SUBGROUP_SCRATCH(ROWS * KEYS), ROWS * GROUP_SIZE * (PARTIAL_SUMS + LANES))];

  START_TASK(t, ROWS, true);
  i32 subgroups = GROUP_SIZE / p.subgroup, subgroup = local_id() / p.subgroup, column = local_id() % p.subgroup * LANES;
  k += head_offset(&p.k, &t);
  v += head_offset(&p.v, &t);

  Wide query[ROWS][LANES], sums[ROWS][LANES], peak[ROWS], total[ROWS];
  i32 end[ROWS];
  UNROLL for (int r = 0; r < ROWS; r++) {
    load_query(query[r], q, &p.q, row_offset(&p.q, &p, &t, t.first_row + r), column);
    UNROLL for (int i = 0; i < LANES; i++) sums[r][i] = 0;
    peak[r] = -INFINITY, total[r] = 0;
    end[r] = min(keys_seen(&p, t.first_row + r), t.end_key);
  }

  NO_UNROLL for (i32 first = t.first_key; first < t.end_key; first += subgroups * KEYS) {
    uint4 keys[KEYS], values[KEYS];
    load_keys(keys, k, &p.k, &p, &t, column, first + subgroup, subgroups);
    load_keys(values, v, &p.v, &p, &t, column, first + subgroup, subgroups);

    Wide s[ROWS * KEYS], x[LANES], bias[KEYS];
    UNROLL for (int j = 0; j < KEYS; j++) {
      widen_chunk(x, keys[j]);
      UNROLL for (int r = 0; r < ROWS; r++) {
        s[r * KEYS + j] = 0;
        UNROLL for (int i = 0; i < LANES; i++) s[r * KEYS + j] += query[r][i] * x[i];
      }
    }
    combine_in_subgroup(s, ROWS * KEYS, false, p.subgroup, shared);

    UNROLL for (int r = 0; r < ROWS; r++) {
      if (r == 0 || mask_varies(&p)) load_biases(bias, KEYS, mask, &p, &t, t.first_row + r, first + subgroup, 1, subgroups);
      Wide top = -INFINITY;
      UNROLL for (int j = 0; j < KEYS; j++) {
        s[r * KEYS + j] = score_of(s[r * KEYS + j], bias[j], &p, first + subgroup + j * subgroups < end[r]);
        top = fmax(top, s[r * KEYS + j]);
      }
      Wide shrink = raise_peak(&peak[r], top);
      total[r] *= shrink;
      UNROLL for (int i = 0; i < LANES; i++) sums[r][i] *= shrink;
    }
    UNROLL for (int j = 0; j < KEYS; j++) {
      widen_chunk(x, values[j]);
      UNROLL for (int r = 0; r < ROWS; r++) {
        Wide weight = weight_of(s[r * KEYS + j] - base_of(peak[r]));
        total[r] += weight;
        if (s[r * KEYS + j] == -INFINITY) continue;  // its value may not be finite
        UNROLL for (int i = 0; i < LANES; i++) sums[r][i] += weight * x[i];
      }
    }
  }

  group_barrier();
  i32 partial_length = PARTIAL_SUMS + p.subgroup * LANES;
  UNROLL for (int r = 0; r < ROWS; r++) {
    LOCAL Wide* partial = shared + (r * subgroups + subgroup) * partial_length;
    if (column == 0) partial[0] = peak[r], partial[1] = total[r];
    UNROLL for (int i = 0; i < LANES; i++) partial[PARTIAL_SUMS + column + i] = sums[r][i];
  }
  group_barrier();
  for (i32 n = local_id(); n < ROWS * p.out.columns; n += GROUP_SIZE) {
    i32 r = n / p.out.columns, c = n % p.out.columns;
    Summary s = {-INFINITY, 0, 0};
    for (i32 i = 0; i < subgroups; i++) {
      LOCAL const Wide* partial = shared + (r * subgroups + i) * partial_length;
      merge_summary(&s, partial[0], partial[1], partial[PARTIAL_SUMS + c]);
    }
    Wide result = average(s.sum, s.total);
    store_averages(out, partials, &p, &t, t.first_row + r, c, s.peak, s.total, &result, 1);
    if (CAN_OVERFLOW && needs_redo(s.sum, s.total)) redo(out, partials, q, k, v, mask, &p, &t, t.first_row + r, c, 1);
  }
}
