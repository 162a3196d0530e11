// Blocks of rows against blocks of keys, as two products through shared memory, for heads of any size.
//
// A subgroup of work-items shares ROWS_EACH rows. Each work-item has KEYS_EACH of their scores in a block,
// and COLUMNS_EACH of their sums. If DEEP, a score may have any number of terms.

#include "cascade.h"
#include "mask.h"
#include "pages.h"
#include "redo.h"
#include "softmax.h"
#include "subgroup.h"

// plan.go knows these too.
#define SUBGROUP LESSER(GROUP_SIZE, 8)
#define ROWS_EACH 4

#define SUBGROUPS (GROUP_SIZE / SUBGROUP)
#define ROWS (SUBGROUPS * ROWS_EACH)
#define ROW_STEP LESSER(SUBGROUPS, 4)  // between a subgroup's rows, so that those of a warp are all neighbours
#define COLUMNS (SUBGROUP * COLUMNS_EACH)

// Shared memory is read in Runs of 16 bytes.
#define RUN (WIDTH == 8 ? 2 : 4)
typedef struct ALIGNED(16) { Wide at[RUN]; } Run;

// NVIDIA's devices have 48 KB of it, and OpenCL promises 32.
#define KEYS_EACH (HAS_PTX && COLUMNS_EACH < 16 ? 2 * RUN : RUN)
#define KEYS (SUBGROUP * KEYS_EACH)
#define DEPTH (HAS_PTX ? 16 * RUN : 8 * RUN)

// Pitches count Runs, and are odd so that neighbouring rows fall in different banks.
#define PITCH (DEPTH / RUN + 1)
#define VALUE_PITCH (COLUMNS / RUN + 1)

DEFINE_CASCADE(Wide, KEYS_EACH)

INLINE void put_chunk(LOCAL Run* to, uint4 chunk) {
  Wide x[LANES];
  widen_chunk(x, chunk);
  UNROLL for (int n = 0; n < LANES / RUN; n++) {
    Run run;
    UNROLL for (int i = 0; i < RUN; i++) run.at[i] = x[n * RUN + i];
    to[n] = run;
  }
}

// chunk_of reads LANES elements of a view that is in chunks. A module for any float has such a path only in float32.
#if defined(ANY_FLOAT) && WIDTH == 4
#define HAS_CHUNKS 1

INLINE u32 widened(u32 bits, const View* view) { return f32_bits(view->is_bf16 ? bf16_to_f32(bits) : f16_to_f32(bits)); }

INLINE uint4 chunk_of(bool exists, GLOBAL const Element* data, const View* view, i64 offset) {
  GLOBAL const uint2* at = (GLOBAL const uint2*)((GLOBAL const u8*)data + offset * view->width);
  uint2 low = exists ? at[0] : make_uint2(0, 0), high = exists ? at[view->width / 4] : low;
  if (view->width == 4) return make_uint4(low.x, low.y, high.x, high.y);
  return make_uint4(widened(low.x, view), widened(low.x >> 16, view), widened(low.y, view), widened(low.y >> 16, view));
}
#else
#define HAS_CHUNKS (!PAGED)
INLINE uint4 chunk_of(bool exists, GLOBAL const Element* data, const View* view, i64 offset) { return chunk_if(exists, data + offset); }
#endif

// stage fills a tile with some columns of q's rows if of_queries, and otherwise of k's or v's, from row first on.
// Keys past the task's end are 0. The tile's sizes and of_queries must be constants.
INLINE void stage(LOCAL Run* tile, i32 rows, i32 columns, GLOBAL const Element* data, const View* view,
                  const Params* p, const Task* t, bool of_queries, i32 first, i32 first_column) {
  const i32 across = LESSER(GROUP_SIZE, 32 / LANES), down = GROUP_SIZE / across;
  if (HAS_CHUNKS && rows % down == 0 && columns % (across * LANES) == 0 && view->in_chunks) {
    // With no branch between them, the loads overlap.
    UNROLL for (i32 above = 0; above < rows; above += down) {
      i32 row = above + local_id() / across;
      i64 offset = of_queries ? row_offset(view, p, t, first + row) : key_offset(view, p, t, first + row);
      UNROLL for (i32 before = 0; before < columns; before += across * LANES) {
        i32 column = before + local_id() % across * LANES;
        bool exists = (of_queries || first + row < t->end_key) && first_column + column < view->columns;
        put_chunk(tile + row * (columns / RUN + 1) + column / RUN, chunk_of(exists, data, view, offset + first_column + column));
      }
    }
    return;
  }
  NO_UNROLL for (i32 n = local_id(); n < rows * columns; n += GROUP_SIZE) {
    i32 row = n / columns, column = n % columns;
    i64 offset = of_queries ? row_offset(view, p, t, first + row) : key_offset(view, p, t, first + row);
    bool exists = (of_queries || first + row < t->end_key) && first_column + column < view->columns;
    tile[row * (columns / RUN + 1) + column / RUN].at[column % RUN] = exists ? element_at(data, view, offset + (first_column + column) * view->column) : 0;
  }
}

// add_products adds to the first count scores of each row. count must be a constant.
INLINE void add_products(Wide s[ROWS_EACH][KEYS_EACH], int count, LOCAL const Run* queries, LOCAL const Run* keys, i32 depth) {
  NO_UNROLL for (i32 d = 0; d * RUN < depth; d++) {
    Run query[ROWS_EACH];
    UNROLL for (int r = 0; r < ROWS_EACH; r++) query[r] = queries[r * ROW_STEP * PITCH + d];
    UNROLL for (int j = 0; j < count; j++) {
      Run key = keys[j * SUBGROUP * PITCH + d];
      UNROLL for (int i = 0; i < RUN; i++) {
        UNROLL for (int r = 0; r < ROWS_EACH; r++) s[r][j] += query[r].at[i] * key.at[i];
      }
    }
  }
}

// A hidden key has the weight HIDDEN, which add_values looks for only if masked, a constant, says so.
#define HIDDEN (-1)

INLINE void add_values(Wide sums[ROWS_EACH][COLUMNS_EACH], LOCAL const Run* weights, LOCAL const Run* values, i32 keys, bool masked) {
  NO_UNROLL for (i32 n = 0; n * RUN < keys; n++) {
    Run weight[ROWS_EACH];
    UNROLL for (int r = 0; r < ROWS_EACH; r++) weight[r] = weights[r * ROW_STEP * PITCH + n];
    UNROLL for (int j = 0; j < RUN; j++) {
      UNROLL for (int c = 0; c < COLUMNS_EACH / RUN; c++) {
        Run value = values[(n * RUN + j) * VALUE_PITCH + c * SUBGROUP];
        UNROLL for (int i = 0; i < RUN; i++) {
          UNROLL for (int r = 0; r < ROWS_EACH; r++) {
            sums[r][c * RUN + i] = add_value(sums[r][c * RUN + i], weight[r].at[j], value.at[i], masked && weight[r].at[j] == HIDDEN);
          }
        }
      }
    }
  }
}

KERNEL_RESIDENT(WIDTH == 8 || DEEP ? 2 : COLUMNS_EACH > 8 ? 3 : 4) void attend(ARGUMENTS) {
  SHARED Run left[ROWS * PITCH];                          // queries, then weights
  SHARED Run right[KEYS * GREATER(PITCH, VALUE_PITCH)];  // keys, then values
  SHARED Wide scratch[SUBGROUP_SCRATCH(ROWS_EACH)];

  START_TASK(t, ROWS, false);
  i32 subgroup = local_id() / SUBGROUP, lane = local_id() % SUBGROUP;
  i32 warp_row = subgroup / ROW_STEP * ROW_STEP * ROWS_EACH, subgroup_row = warp_row + subgroup % ROW_STEP;
  // A warp skips the products that none of its rows needs.
  i32 warp_end = t.end_key;
  if (WARP_SIZE > 1) warp_end = t.first_row + warp_row < p.rows ? min(warp_end, keys_seen(&p, t.first_row + warp_row + ROW_STEP * ROWS_EACH - 1)) : 0;
  i32 plain_end = p.mask_kind == MASK_NONE ? min(keys_seen(&p, t.first_row), t.end_key) : 0;  // no key before it is masked
  k += head_offset(&p.k, &t);
  v += head_offset(&p.v, &t);

  Wide sums[ROWS_EACH][COLUMNS_EACH], peak[ROWS_EACH], total[ROWS_EACH];
  UNROLL for (int r = 0; r < ROWS_EACH; r++) {
    peak[r] = -INFINITY, total[r] = 0;
    UNROLL for (int c = 0; c < COLUMNS_EACH; c++) sums[r][c] = 0;
  }

  NO_UNROLL for (i32 first = t.first_key; first < t.end_key; first += KEYS) {
    Wide s[ROWS_EACH][KEYS_EACH];
    UNROLL for (int r = 0; r < ROWS_EACH; r++) {
      UNROLL for (int j = 0; j < KEYS_EACH; j++) s[r][j] = 0;
    }
#if DEEP
    Cascade earlier[ROWS_EACH] = {{0}};
#endif
    NO_UNROLL for (i32 d = 0; d < p.q.columns; d += DEPTH) {
      stage(left, ROWS, DEPTH, q, &p.q, &p, &t, true, t.first_row, d);
      stage(right, KEYS, DEPTH, k, &p.k, &p, &t, false, first, d);
      group_barrier();
      i32 depth = first < warp_end ? min(p.q.columns - d, DEPTH) : 0;
      if (WARP_SIZE > 1 && first + KEYS / 2 >= warp_end) add_products(s, KEYS_EACH / 2, left + subgroup_row * PITCH, right + lane * PITCH, depth);
      else add_products(s, KEYS_EACH, left + subgroup_row * PITCH, right + lane * PITCH, depth);
#if DEEP
      UNROLL for (int r = 0; r < ROWS_EACH; r++) {
        if ((d + DEPTH) % ACCUM_LENGTH == 0) cascade_push(&earlier[r], s[r]);
        if (d + DEPTH >= p.q.columns) cascade_finish(&earlier[r], s[r]);
      }
#endif
      group_barrier();
    }
    stage(right, KEYS, COLUMNS, v, &p.v, &p, &t, false, first, t.slice * COLUMNS);

    bool masked = first + KEYS > plain_end;
    Wide top[ROWS_EACH], bias[KEYS_EACH];
    UNROLL for (int r = 0; r < ROWS_EACH; r++) {
      if (!masked) {
        UNROLL for (int j = 0; j < KEYS_EACH; j++) s[r][j] *= scale_of(&p);
      } else {
        i32 row = t.first_row + subgroup_row + r * ROW_STEP, end = min(keys_seen(&p, row), t.end_key);
        if (r == 0 || mask_varies(&p)) load_biases(bias, KEYS_EACH, mask, &p, &t, row, first + lane, 1, SUBGROUP);
        UNROLL for (int j = 0; j < KEYS_EACH; j++) s[r][j] = score_of(s[r][j], bias[j], &p, first + j * SUBGROUP + lane < end);
      }
      top[r] = -INFINITY;
      UNROLL for (int j = 0; j < KEYS_EACH; j++) top[r] = fmax(top[r], s[r][j]);
    }
    combine_in_subgroup(top, ROWS_EACH, true, SUBGROUP, scratch);

    UNROLL for (int r = 0; r < ROWS_EACH; r++) {
      Wide shrink = raise_peak(&peak[r], top[r]);
      total[r] *= shrink;
      UNROLL for (int c = 0; c < COLUMNS_EACH; c++) sums[r][c] *= shrink;
      UNROLL for (int j = 0; j < KEYS_EACH; j++) {
        Wide weight = weight_of(s[r][j] - base_of(peak[r]));
        total[r] += weight;
        u32 key = j * SUBGROUP + lane;
        left[(subgroup_row + r * ROW_STEP) * PITCH + key / RUN].at[key % RUN] = masked && s[r][j] == -INFINITY ? HIDDEN : weight;
      }
    }
    group_barrier();
    if (masked) add_values(sums, left + subgroup_row * PITCH, right + lane, min(warp_end - first, KEYS), true);
    else add_values(sums, left + subgroup_row * PITCH, right + lane, min(warp_end - first, KEYS), false);
    group_barrier();
  }

  combine_in_subgroup(total, ROWS_EACH, false, SUBGROUP, scratch);
  const int runs = COLUMNS_EACH / RUN;
  i32 own_row = t.first_row + subgroup_row, own_column = t.slice * COLUMNS + lane * RUN;
  u32 overflows = 0;  // a bit for each run of each row
  // Rows move up to be stored, so that the code holds the stores of only one.
  NO_UNROLL for (int r = 0; r < ROWS_EACH; r++) {
    UNROLL for (int c = 0; c < COLUMNS_EACH; c++) {
      if (CAN_OVERFLOW && needs_redo(sums[0][c], total[0])) overflows |= 1 << (r * runs + c / RUN);
      sums[0][c] = average(sums[0][c], total[0]);
    }
    UNROLL for (int c = 0; c < COLUMNS_EACH; c += RUN) {
      store_averages(out, partials, &p, &t, own_row + r * ROW_STEP, own_column + c * SUBGROUP, peak[0], total[0], &sums[0][c], RUN);
    }
    UNROLL for (int i = 1; i < ROWS_EACH; i++) {
      peak[i - 1] = peak[i], total[i - 1] = total[i];
      UNROLL for (int c = 0; c < COLUMNS_EACH; c++) sums[i - 1][c] = sums[i][c];
    }
  }
  NO_UNROLL for (int n = 0; overflows >> n != 0; n++) {
    if (overflows >> n & 1) redo(out, partials, q, k, v, mask, &p, &t, own_row + n / runs * ROW_STEP, own_column + n % runs * RUN * SUBGROUP, RUN);
  }
}
