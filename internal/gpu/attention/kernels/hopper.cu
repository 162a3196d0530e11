// float16 and bfloat16 on Hopper's warp-group products, for heads of up to HEAD elements, with or without pages.
//
// A group stays on its multiprocessor and works through tiles. Its first warp group loads them, and each of CONSUMERS others
// has 64 of their rows. A step starts the scores of KEYS keys, then the product of the step before with its values, and
// takes the softmax of those scores while that product runs. The steps go on from one tile to the next without a pause.
// The consumers take turns at starting their products, so that the tensor cores work for one during another's softmax.

#undef RESTRICT
#define RESTRICT  // for await_earlier_kernels

#include "fold.h"
#include "hopper_tiles.h"
#include "redo.h"
#include "wgmma.h"

// A peak stays until a score passes it by this many powers of two, so that most steps leave the sums alone.
#define PEAK_SLACK 6.0f
#define LARGE_EXPONENT 1024.0f
INLINE bool any_in_warp(bool condition) { return __any_sync(0xffffffff, condition); }

#define LOADER_REGISTERS (CONSUMERS == 2 ? 40 : 32)
#define CONSUMER_REGISTERS (CONSUMERS == 2 ? 232 : 160)

// A work-item holds parts of two rows, 8 apart. OWN names its i'th number of row r in an array of fragments.
#define OWN(fragments, r, i) fragments[(i) / 2 * 4 + 2 * (r) + (i) % 2]
#define EACH_ROW(r) UNROLL for (int r = 0; r < 2; r++)
#define EACH_KEY(i) UNROLL for (int i = 0; i < KEYS / 4; i++)

typedef float Scores[KEYS / 2];
typedef float Sums[HEAD / 2];
typedef u32 Weights[KEYS / 16][4];

INLINE float greater(float a, float b) { return fmax(a, b); }
INLINE float plus(float a, float b) { return a + b; }
DEFINE_FOLD(greatest, float, greater)
DEFINE_FOLD(total, float, plus)

INLINE i32 own_row(int r) { return (local_id() - WARP_GROUP) / 32 * 16 + local_id() % 32 / 4 + 8 * r; }
INLINE i32 own_column(void) { return local_id() % 4 * 2; }

INLINE void start_scores(Scores& s, u64 a, u64 b) {
  wgmma_fence();
  UNROLL for (int d = 0; d < HEAD; d += 16) wgmma<0, 0>(s, a + (d / 64 * ROWS * 128 + d % 64 * WIDTH) / 16, b + (d / 64 * KEYS * 128 + d % 64 * WIDTH) / 16, d > 0);
}

INLINE void start_sums(Sums& sums, Weights& weights, u64 b, bool add) {
  wgmma_fence();
  UNROLL for (int n = 0; n < KEYS / 16; n++) wgmma<1>(sums, weights[n], b + n * 2048 / 16, add || n > 0);
}

// own_query returns the query of one of the work-item's rows, and sets its head. The rows past the tile's end have later queries.
INLINE i32 own_query(const Tile* tile, const Schedule* s, int r, u32* head) {
  u32 query = own_row(r);
  *head = tile->first_head + divmod(&query, s->pack);
  return tile->first_query + query;
}

// keys_left is how far past the work-item's first key of a step a query sees.
INLINE i32 keys_left(const Tile* tile, i32 query, i32 first) { return min(query + tile->reach, tile->keys) - first - own_column(); }

INLINE void hide_unseen(Scores& s, const Tile* tile, const Schedule* schedule, i32 first) {
  EACH_ROW(r) {
    u32 head;
    i32 left = keys_left(tile, own_query(tile, schedule, r, &head), first);
    EACH_KEY(i) OWN(s, r, i) = i / 2 * 8 + i % 2 < left ? OWN(s, r, i) : -INFINITY;
  }
}

// apply_mask scales the products and adds the mask, whose keys are neighbours. It reads none past the last.
INLINE void apply_mask(Scores& s, const u8* mask, const Params* p, const Tile* tile, const Schedule* schedule, i32 first) {
  i32 left = tile->keys - first - own_column();
  float bias[KEYS / 4];
  EACH_ROW(r) {
    u32 head;
    i32 query = min(own_query(tile, schedule, r, &head), tile->end_query - 1);
    i64 start = p->mask.offset + tile->batch * p->mask.batch + head * p->mask.head + query * p->mask.row + first + own_column();
    if (r == 0 || mask_varies(p)) {
      if (p->mask_kind == MASK_BOOL) {
        EACH_KEY(i) bias[i] = (i / 2 * 8 + i % 2 < left ? mask[start + i / 2 * 8 + i % 2] : 0) ? 0 : -INFINITY;
      } else {
        EACH_KEY(i) bias[i] = widen(i / 2 * 8 + i % 2 < left ? ((const Element*)mask)[start + i / 2 * 8 + i % 2] : 0);
      }
    }
    EACH_KEY(i) OWN(s, r, i) = score_of(OWN(s, r, i), bias[i], p, true);
  }
}

// A Softmax is that of the work-item's rows. Its totals are of the work-item's own keys.
typedef struct {
  float peak[2], total[2];
  i32 limit[2];  // the bits of a score up to which the peak stays
  bool large;
} Softmax;

// follow_peaks keeps every score within PEAK_SLACK of its row's peak, and reports whether the sums must shrink.
// A score times rate is an exponent of two.
INLINE bool follow_peaks(Softmax* m, float shrink[2], Scores& s, float rate) {
  bool passed = false;
#if PREFILTER
  // Positive floats have the order of their bits, and one instruction takes the greatest of three integers.
  EACH_ROW(r) {
    i32 top = f32_bits(OWN(s, r, 0));
    EACH_KEY(i) top = max(top, (i32)f32_bits(OWN(s, r, i)));
    passed |= top >= m->limit[r];
  }
  if (!any_in_warp(passed)) return false;
#endif
  float top[2];
  EACH_ROW(r) {
    top[r] = m->peak[r];
    EACH_KEY(i) top[r] = fmax(top[r], OWN(s, r, i));
    passed |= (top[r] - m->peak[r]) * rate > PEAK_SLACK;
  }
  if (!PREFILTER && !any_in_warp(passed)) return false;
  bool large = false;
  EACH_ROW(r) {
    top[r] = greatest_in_warp(top[r], 4);
    shrink[r] = power_of_two((m->peak[r] - base_of(top[r])) * rate);
    m->peak[r] = top[r];
    m->total[r] *= shrink[r];
    float limit = top[r] + __fdividef(PEAK_SLACK, rate);
    m->limit[r] = limit > 0 ? f32_bits(limit) : 0x80000000;
    large |= fabs(base_of(top[r]) * rate) > LARGE_EXPONENT;
  }
  m->large = any_in_warp(large);
  return true;
}

// weigh replaces the scores with their weights.
INLINE void weigh(Softmax* m, Scores& s, float rate) {
  float exponent[2];
  EACH_ROW(r) exponent[r] = base_of(m->peak[r]) * rate;
  if (m->large) {
    EACH_ROW(r) {
      EACH_KEY(i) OWN(s, r, i) -= base_of(m->peak[r]);
      exponent[r] = 0;
    }
  }
  float totals[2][2] = {};
  EACH_KEY(i) EACH_ROW(r) {
    OWN(s, r, i) = power_of_two(fma(OWN(s, r, i), rate, -exponent[r]));
    totals[r][i % 2] = i < 2 ? OWN(s, r, i) : totals[r][i % 2] + OWN(s, r, i);
  }
  EACH_ROW(r) m->total[r] += totals[r][0] + totals[r][1];
}

// redo_row divides a row among the four work-items that hold it.
INLINE void redo_row(OPERANDS, const i32* pages, Params p, const Tile* tile, i32 query, u32 head) {
  Task t = {};
  t.batch = tile->batch, t.splits = 1, t.end_key = tile->keys, t.pages = pages, t.table = p.pages.offset + tile->sequence * p.table_step;
  p.rows = tile->end_query * p.gqa_ratio.value, p.keys = tile->keys, p.reach = tile->reach;
  i32 row = query * p.gqa_ratio.value + divmod(&head, p.gqa_ratio);
  t.key_head = head;
  NO_UNROLL for (i32 column = local_id() % 4 * LANES; column < p.out.columns; column += 4 * LANES) redo(out, partials, q, k, v, mask, &p, &t, row, column, LANES);
}

// store_tile has neighbouring lanes trade pairs, so that each stores 8 bytes and a row's four fill a sector.
INLINE void store_tile(OPERANDS, const i32* pages, const Params* p, const Schedule* s, const Tile* tile, Sums& sums, const float totals[2]) {
  bool odd = local_id() % 2;
  i32 column = local_id() % 4 / 2 * 4 + odd * 8;
  u32 spoiled = 0;
  EACH_ROW(r) {
    u32 head, probe = 0;
    i32 query = own_query(tile, s, r, &head), columns = query < tile->end_query ? p->out.columns - column : 0;
    Element* row = out + p->out.offset + tile->batch * p->out.batch + head * p->out.head + query * p->out.row + column;
    float total = total_in_warp(totals[r], 4), inverse = total == 0 ? 0 : __fdividef(1, total);
    UNROLL for (int i = 0; i < HEAD / 4; i += 4) {
      u32 pair[2];
      UNROLL for (int j = 0; j < 2; j++) {
        pair[j] = pack_halves(OWN(sums, r, i + 2 * j) * inverse, OWN(sums, r, i + 2 * j + 1) * inverse);
        asm("fma.rn.bf16x2 %0, %1, %2, %0;" : "+r"(probe) : "r"(pair[j]), "r"(0));  // NaN unless both are finite
      }
      u32 other = shuffle_xor(odd ? pair[0] : pair[1], 1);
      if (4 * i < columns) *(uint2*)(row + 4 * i) = odd ? make_uint2(other, pair[1]) : make_uint2(pair[0], other);
    }
    u32 lanes = __ballot_sync(~0u, probe != 0 && total == total && query < tile->end_query);
    spoiled |= (lanes >> (local_id() % 32 & ~3) & 15) ? 1 << r : 0;
  }
  if (!any_in_warp(spoiled)) return;
  __syncwarp();
  NO_UNROLL for (int r = 0; r < 2; r++) {
    u32 head;
    i32 query = own_query(tile, s, r, &head);
    if (spoiled >> r & 1) redo_row(out, partials, q, k, v, mask, pages, *p, tile, query, head);
  }
  __syncwarp();
}

INLINE void release(Stage* stage) {
  if (elect_one()) mbarrier_arrive(shared_address(&stage->empty));
}

INLINE void consume(Shared* shared, OPERANDS, const i32* pages, const Params* p, const Schedule* schedule, u32 consumer) {
  bool masked = MASKS && p->mask_kind != MASK_NONE;
  float rate = (masked ? 1 : scale_of(p)) * LOG2_E;
  u32 own_turn = 1 + consumer, next_turn = 1 + (consumer + 1) % CONSUMERS;
  if (TURNS && next_turn == 1) named_arrive(next_turn, 2 * WARP_GROUP);

  u64 queries = descriptor_along(shared_address(shared->query_rows) + consumer * 64 * 128);
  u64 keys = descriptor_along(shared_address(shared->key_rows[0])), values = descriptor_across(shared_address(shared->key_rows[1]), KEYS * 128);

  Scores s;
  Sums sums;
  Weights weights;
  Softmax m = {};
  Ring<QUERY_STAGES> query_ring;
  Ring<STAGES> key_ring, value_ring;
  i32 current = -1, finished = 0, first = 0, end = 0, all_see = 0;
  bool has_sums = false;
  NO_UNROLL for (;; first += KEYS) {
    bool has_weights = current >= 0, fresh = first == end;
    if (fresh) {
      finished = current, current = current == DESCRIBED_TILES - 1 ? 0 : current + 1;
      const Tile* tile = &shared->tiles[current];
      mbarrier_wait(shared_address(&shared->queries[query_ring.stage].full), query_ring.parity);
      first = 0, end = __shfl_sync(~0u, tile->steps, 0) * KEYS, all_see = __shfl_sync(~0u, min(tile->first_query + tile->reach, tile->keys), 0);
    }
    bool has_keys = end > 0;
    if (has_keys) mbarrier_wait(shared_address(&shared->keys[0][key_ring.stage].full), key_ring.parity);
    if (TURNS) named_sync(own_turn, 2 * WARP_GROUP);
    start_scores(s, queries + query_ring.stage * (QUERY_BYTES / 16), keys + key_ring.stage * (KEY_BYTES / 16));
    wgmma_commit();
    if (has_weights) mbarrier_wait(shared_address(&shared->keys[1][value_ring.stage].full), value_ring.parity);
    start_sums(sums, weights, values + value_ring.stage * (KEY_BYTES / 16), has_sums);
    wgmma_commit();
    if (TURNS) named_arrive(next_turn, 2 * WARP_GROUP);

    WGMMA_WAIT(1);
    pin_registers(s);
    float finished_totals[2] = {m.total[0], m.total[1]}, shrink[2];
    bool shrinks = false;
    if (has_keys) {
      release(&shared->keys[0][key_ring.stage]);
      key_ring.advance();
      if (first + KEYS == end) {
        release(&shared->queries[query_ring.stage]);
        query_ring.advance();
      }
      if (fresh) m = {{-INFINITY, -INFINITY}, {0, 0}, {(i32)0x80000000, (i32)0x80000000}, false};
      if (masked) apply_mask(s, mask, p, &shared->tiles[current], schedule, first);
      if (first + KEYS > all_see) hide_unseen(s, &shared->tiles[current], schedule, first);
      shrinks = follow_peaks(&m, shrink, s, rate);
      weigh(&m, s, rate);
    }
    pin_registers(s);

    WGMMA_WAIT(0);
    pin_registers(sums);
    UNROLL for (int n = 0; n < KEYS / 16; n++) pin_registers(weights[n]);
    if (has_weights) {
      release(&shared->keys[1][value_ring.stage]);
      value_ring.advance();
    }
    UNROLL for (int i = 0; i < KEYS / 4; i++) weights[i / 4][i % 4] = pack_halves(s[2 * i], s[2 * i + 1]);
    if (fresh) {
      if (has_weights) store_tile(out, partials, q, k, v, mask, pages, p, schedule, &shared->tiles[finished], sums, finished_totals);
      if (!has_keys) return;
    } else if (shrinks) {
      EACH_ROW(r) UNROLL for (int i = 0; i < HEAD / 4; i++) OWN(sums, r, i) *= shrink[r];
    }
    has_sums = !fresh;
  }
}

KERNEL_RESIDENT(1) void attend(OPERANDS, TABLES, u32* fault, GRID_CONSTANT Maps maps, HopperParams both) {
  Shared* shared = find_shared();
  const Params* p = &both.call;
  if (local_id() == 0) {
    prefetch_map(&maps.q), prefetch_map(&maps.k), prefetch_map(&maps.v);
    UNROLL for (int i = 0; i < QUERY_STAGES; i++) init_stage(&shared->queries[i]);
    UNROLL for (int i = 0; i < 2 * STAGES; i++) init_stage(&shared->keys[i / STAGES][i % STAGES]);
    mbarrier_init(shared_address(&shared->ragged_values), 1);
    publish_mbarriers();
  }
  clear_spare_queries(shared, &both.schedule);
  group_barrier();
  await_earlier_kernels();
  admit_next_kernel();
  u32 warp = warp_index();
  if (warp < 4) {
    RELEASE_REGISTERS(LOADER_REGISTERS);
    if (warp < 2) load_tiles(shared, &maps, pages, starts, lengths, p, &both.schedule, warp == 1);
    else check_tables(pages, starts, lengths, fault, p, local_id() - 64, 64);
  } else {
    CLAIM_REGISTERS(CONSUMER_REGISTERS);
    consume(shared, out, partials, q, k, v, mask, pages, p, &both.schedule, warp / 4 - 1);
  }
}
