// float16 and bfloat16 on tensor cores, for heads of up to HEAD elements.
//
// A warp takes ROW_TILES tiles of 16 rows against KEYS keys at a time, while the next keys arrive.
// Scores never leave its registers: rounded, the fragments of the first product are those that the second takes.

#define WARP_ROWS (16 * ROW_TILES)
#define ROWS (GROUP_SIZE / 32 * WARP_ROWS)

#include "fold.h"
#include "mask.h"
#include "mma_tiles.h"
#include "pages.h"
#include "redo.h"
#include "softmax.h"

// A work-item holds parts of OWN_ROWS rows, 8 apart. OWN names its i'th number of row r in an array of fragments.
#define OWN_ROWS (2 * ROW_TILES)
#define OWN(fragments, r, i) fragments[(r) / 2][(i) / 2][(r) % 2 * 2 + (i) % 2]
#define OWN_KEYS (KEYS / 4)
#define EACH_ROW(r) UNROLL for (int r = 0; r < OWN_ROWS; r++)
#define EACH_KEY(i) UNROLL for (int i = 0; i < OWN_KEYS; i++)

// own_place is the key or column of that number.
INLINE i32 own_place(int i) { return i / 2 * 8 + local_id() % 4 * 2 + i % 2; }

typedef float Scores[ROW_TILES][KEYS / 8][4];

// The sums end with a fragment for values that are all 1, which totals the weights as they were rounded.
#define TOTAL (HEAD / 4)
#define ONES pack_halves(1, 1)
typedef float Sums[ROW_TILES][HEAD / 8 + 1][4];

// A peak stays until a score passes it by this many powers of two, so that most blocks leave the sums alone.
#define PEAK_SLACK 6.0f

// Past this, a peak's exponent is too coarse to be subtracted after scaling.
#define LARGE_EXPONENT 1024.0f

INLINE bool any_in_warp(bool condition) { return __any_sync(0xffffffff, condition); }

INLINE float greater(float a, float b) { return fmax(a, b); }
DEFINE_FOLD(greatest, float, greater)

INLINE void multiply_keys(Scores s, const u8* queries, const u8* keys) {
  u32 lane = local_id() % 32;
  u32 query_address = shared_address(queries) + lane % 16 * PITCH + lane / 16 * 16;
  u32 key_address = shared_address(keys) + (lane / 16 * 8 + lane % 8) * PITCH + lane / 8 % 2 * 16;
  EACH_ROW(r) EACH_KEY(i) OWN(s, r, i) = 0;
  UNROLL for (int d = 0; d < HEAD; d += 16) {
    u32 a[ROW_TILES][4], b[4];
    UNROLL for (int m = 0; m < ROW_TILES; m++) load_matrices(a[m], query_address + m * 16 * PITCH + d * WIDTH, false);
    UNROLL for (int n = 0; n < KEYS / 8; n += 2) {
      load_matrices(b, key_address + n * 8 * PITCH + d * WIDTH, false);
      UNROLL for (int m = 0; m < ROW_TILES; m++) {
        mma(s[m][n], a[m], b[0], b[1]);
        mma(s[m][n + 1], a[m], b[2], b[3]);
      }
    }
  }
}

// apply_mask scales the products of the work-item's rows, from row on, and adds the mask.
INLINE void apply_mask(Scores s, const u8* mask, const Params* p, const Task* t, i32 row, i32 first) {
  float bias[OWN_KEYS];
  EACH_ROW(r) {
    if (r == 0 || mask_varies(p)) load_biases(bias, OWN_KEYS, mask, p, t, row + 8 * r, first + own_place(0), 2, 8);
    EACH_KEY(i) OWN(s, r, i) = score_of(OWN(s, r, i), bias[i], p, true);
  }
}

INLINE void hide_unseen(Scores s, const Params* p, const Task* t, i32 row, i32 first) {
  EACH_ROW(r) {
    i32 seen = min(keys_seen(p, row + 8 * r), t->end_key) - first - own_place(0);
    EACH_KEY(i) OWN(s, r, i) = i / 2 * 8 + i % 2 < seen ? OWN(s, r, i) : -INFINITY;
  }
}

// follow_peaks keeps every score within PEAK_SLACK of its row's peak. A score times rate is an exponent of two.
INLINE void follow_peaks(float peak[OWN_ROWS], Sums sums, Scores s, float rate) {
  float top[OWN_ROWS];
  bool passed = false;
  EACH_ROW(r) {
    top[r] = peak[r];
    EACH_KEY(i) top[r] = fmax(top[r], OWN(s, r, i));
    passed |= (top[r] - peak[r]) * rate > PEAK_SLACK;
  }
  if (!any_in_warp(passed)) return;
  EACH_ROW(r) {
    top[r] = greatest_in_warp(top[r], 4);
    float shrink = power_of_two((peak[r] - base_of(top[r])) * rate);
    peak[r] = top[r];
    UNROLL for (int i = 0; i <= TOTAL; i++) OWN(sums, r, i) *= shrink;
  }
}

INLINE void add_values(Sums sums, Scores s, const float peak[OWN_ROWS], float rate, const u8* values) {
  float exponent[OWN_ROWS];
  bool large = false;
  EACH_ROW(r) {
    exponent[r] = base_of(peak[r]) * rate;
    large |= fabs(exponent[r]) > LARGE_EXPONENT;
  }
  if (any_in_warp(large)) {
    EACH_ROW(r) {
      EACH_KEY(i) OWN(s, r, i) -= base_of(peak[r]);
      exponent[r] = 0;
    }
  }
  u32 lane = local_id() % 32, address = shared_address(values) + lane % 16 * PITCH + lane / 16 * 16;
  UNROLL for (int key = 0; key < KEYS; key += 16) {
    u32 a[ROW_TILES][4], b[4];
    EACH_ROW(r) {
      float weight[4];
      UNROLL for (int i = 0; i < 4; i++) weight[i] = power_of_two(fma(OWN(s, r, key / 4 + i), rate, -exponent[r]));
      a[r / 2][r % 2] = pack_halves(weight[0], weight[1]);
      a[r / 2][r % 2 + 2] = pack_halves(weight[2], weight[3]);
    }
    UNROLL for (int n = 0; n < HEAD / 8; n += 2) {
      load_matrices(b, address + key * PITCH + n * 8 * WIDTH, true);
      UNROLL for (int m = 0; m < ROW_TILES; m++) {
        mma(sums[m][n], a[m], b[0], b[1]);
        mma(sums[m][n + 1], a[m], b[2], b[3]);
      }
    }
    UNROLL for (int m = 0; m < ROW_TILES; m++) mma(sums[m][HEAD / 8], a[m], ONES, ONES);
  }
}

INLINE void store_partials(float* partials, Sums sums, const float peak[OWN_ROWS], float scale, const Params* p, const Task* t, i32 row) {
  EACH_ROW(r) {
    if (row + 8 * r >= p->rows) return;
    float* partial = partials + partial_offset(p, t, row + 8 * r);
    float total = OWN(sums, r, TOTAL);
    if (own_place(0) == 0) partial[0] = peak[r] * scale, partial[1] = total;
    UNROLL for (int i = 0; i < TOTAL; i++) {
      if (own_place(i) < p->out.columns) partial[PARTIAL_SUMS + own_place(i)] = average(OWN(sums, r, i), total);
    }
  }
}

INLINE void put_averages(u8* tile, Sums sums) {
  EACH_ROW(r) {
    u8* row = tile + (local_id() % 32 / 4 + 8 * r) * PITCH;
    float total = OWN(sums, r, TOTAL), inverse = 1 / total;
    UNROLL for (int i = 0; i < TOTAL; i += 2) {
      u32 pair = pack_halves(OWN(sums, r, i) * inverse, OWN(sums, r, i + 1) * inverse);
      *(u32*)(row + own_place(i) * WIDTH) = total == 0 ? 0 : pair;
    }
  }
}

// any_needs_redo tests two sums in each instruction. Sums so large that their product overflows are redone needlessly.
INLINE bool any_needs_redo(Sums sums) {
  bool found = false;
  EACH_ROW(r) {
    float all = 0;
    UNROLL for (int i = 0; i < TOTAL; i += 2) all = fma(OWN(sums, r, i), OWN(sums, r, i + 1), all);
    found |= needs_redo(all, OWN(sums, r, TOTAL));
  }
  return any_in_warp(found);
}

KERNEL_RESIDENT(RESIDENT) void attend(ARGUMENTS) {
  START_TASK(t, ROWS, false);
  i32 warp = local_id() / 32, warp_row = t.first_row + warp * WARP_ROWS, row = warp_row + local_id() % 32 / 4;
  u8* queries = dynamic_shared + warp * WARP_ROWS * PITCH;
  u8* stages = dynamic_shared + ROWS * PITCH;
  k += head_offset(&p.k, &t);
  v += head_offset(&p.v, &t);
  if (t.first_key < t.end_key) {
    fetch_keys(stages, k, &p.k, &p, &t, t.first_key);
    fetch_keys(stages + KEYS * PITCH, v, &p.v, &p, &t, t.first_key);
    fetch_queries(dynamic_shared, q, &p, &t);
    commit_copies();
  }

  // With no mask, an ordinary scale keeps the order of the products, and can wait for the exponent.
  bool plain = p.mask_kind == MASK_NONE && scale_of(&p) > 1e-9f && scale_of(&p) < 1e9f;
  float late_scale = plain ? scale_of(&p) : 1, rate = late_scale * LOG2_E;
  i32 all_see = min(keys_seen(&p, warp_row), t.end_key);
  i32 some_see = warp_row < p.rows ? keys_seen(&p, warp_row + WARP_ROWS - 1) : 0;

  Sums sums = {};
  float peak[OWN_ROWS];
  EACH_ROW(r) peak[r] = -INFINITY;
  u32 stage = 0;
  NO_UNROLL for (i32 first = t.first_key; first < t.end_key; first += KEYS) {
    const u8* keys = stages + stage;
    stage ^= STAGE_BYTES;
    AWAIT_COPIES(0);
    group_barrier();
    if (first + KEYS < t.end_key) {
      fetch_keys(stages + stage, k, &p.k, &p, &t, first + KEYS);
      fetch_keys(stages + stage + KEYS * PITCH, v, &p.v, &p, &t, first + KEYS);
      commit_copies();
    }
    if (first >= some_see) continue;
    Scores s;
    multiply_keys(s, queries, keys);
    if (!plain) apply_mask(s, mask, &p, &t, row, first);
    if (first + KEYS > all_see) hide_unseen(s, &p, &t, row, first);
    follow_peaks(peak, sums, s, rate);
    add_values(sums, s, peak, rate, keys + KEYS * PITCH);
  }

  if (any_needs_redo(sums)) {
    i32 chunks = (p.out.columns + LANES - 1) / LANES;
    NO_UNROLL for (i32 n = local_id() % 32; n < WARP_ROWS * chunks; n += 32) {
      redo(out, partials, q, k, v, mask, &p, &t, warp_row + n / chunks, n % chunks * LANES, LANES);
    }
    return;
  }
  if (t.splits > 1) {
    store_partials(partials, sums, peak, late_scale, &p, &t, row);
    return;
  }
  // The output passes through the warp's own queries, so as to be stored in whole chunks.
  __syncwarp();
  put_averages(queries, sums);
  __syncwarp();
  store_rows(out, queries, &p, &t, warp_row);
}
