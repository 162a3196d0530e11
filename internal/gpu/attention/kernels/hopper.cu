// float16 and bfloat16 on Hopper's warp-group products, for heads of up to HEAD elements, with or without pages.
//
// A group stays on its multiprocessor and works through tiles. Its first warp group loads them, and each of CONSUMERS others
// has 64 of their rows. A step starts the scores of KEYS keys, then the product of the step before with its values, and
// takes the softmax of those scores, starting while that product runs. The steps go on from one tile to the next without a pause.
// The consumers take turns at starting their products, so that the tensor cores work for one during another's softmax.

#undef RESTRICT
#define RESTRICT  // for await_earlier_kernels

#include "fold.h"
#include "hopper_tiles.h"
#include "prefetch.h"
#include "redo.h"
#include "wgmma.h"

// In a steady step the peaks stay, unless a work-item's weights add up to more than this. float16 can hold such a weight.
#define MAX_WEIGHT 1024.0f

// Past this exponent, its rounding would show in the weights.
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

INLINE float plus(float a, float b) { return a + b; }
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

// hide_unseen goes by 32 keys, and passes over the step's first keys, which all rows see.
INLINE void hide_unseen(Scores& s, const Tile* tile, const Schedule* schedule, i32 first, i32 all_see) {
  u32 head;
  i32 left[2];
  EACH_ROW(r) left[r] = keys_left(tile, own_query(tile, schedule, r, &head), first);
  UNROLL for (int before = 0; before < KEYS; before += 32) {
    if (before + 32 <= all_see) continue;
    EACH_ROW(r) EACH_KEY(i) {
      if (i / 8 == before / 32 && i / 2 * 8 + i % 2 >= left[r]) OWN(s, r, i) = -INFINITY;
    }
    pin_registers(s);
  }
}

// A MaskPairs has the mask's elements for a step, two to a word. hopper.go sees to it that they are aligned pairs.
typedef u32 MaskPairs[2][KEYS / 8];

// load_mask reads no key past the last. It has no branch between its loads, so that they overlap.
INLINE void load_mask(MaskPairs& pairs, const u8* mask, const Params* p, const Tile* tile, const Schedule* schedule, i32 first) {
  i32 left = tile->keys - first - own_column();
  i64 start[2];
  EACH_ROW(r) {
    u32 head;
    i32 query = min(own_query(tile, schedule, r, &head), tile->end_query - 1);
    start[r] = p->mask.offset + tile->batch * p->mask.batch + head * p->mask.head + query * p->mask.row + first + own_column();
  }
#define LOAD_PAIRS(type, width)                                                                                        \
  UNROLL for (int j = 0; j < KEYS / 8; j++) {                                                                          \
    asm volatile("{ .reg .pred p; setp.gt.s32 p, %4, 0; @p ld.global." type " %0, [%2]; @p ld.global." type " %1, [%3]; }" \
                 : "+r"(pairs[0][j]), "+r"(pairs[1][j])                                                                \
                 : "l"(mask + start[0] * width + 8 * j * width), "l"(mask + start[1] * width + 8 * j * width), "r"(left - 8 * j)); \
  }
  if (p->mask_kind == MASK_BOOL) LOAD_PAIRS("u16", 1)
  else LOAD_PAIRS("u32", WIDTH)
}

// apply_mask scales the products and adds the mask.
INLINE void apply_mask(Scores& s, MaskPairs& pairs, const Params* p) {
  if (p->mask_kind == MASK_BOOL) {
    u32 hidden = narrow(-INFINITY);
    EACH_ROW(r) UNROLL for (int j = 0; j < KEYS / 8; j++) pairs[r][j] = (pairs[r][j] & 0xff ? 0 : hidden) | (pairs[r][j] & 0xff00 ? 0 : hidden << 16);
  }
  EACH_ROW(r) EACH_KEY(i) OWN(s, r, i) = score_of(OWN(s, r, i), widen(pairs[r][i / 2] >> i % 2 * 16), p, true);
}

// A Softmax is that of the work-item's rows. Its totals are of the work-item's own keys. A score times rate is an exponent of two.
typedef struct { float peak[2], total[2]; } Softmax;

// weigh raises the peaks to the greatest scores, and replaces the scores with their weights. The sums must then shrink.
INLINE void weigh(Softmax* m, float shrink[2], Scores& s, float rate) {
  float top[2] = {m->peak[0], m->peak[1]}, base[2], totals[2];
  EACH_KEY(i) EACH_ROW(r) top[r] = fmax(top[r], OWN(s, r, i));
  UNROLL for (int lanes = 1; lanes < 4; lanes *= 2) EACH_ROW(r) top[r] = fmax(top[r], __shfl_xor_sync(~0u, top[r], lanes));
  EACH_ROW(r) {
    base[r] = base_of(top[r]), shrink[r] = power_of_two((m->peak[r] - base[r]) * rate);
    m->peak[r] = top[r], totals[r] = m->total[r] * shrink[r];
  }
  EACH_KEY(i) EACH_ROW(r) totals[r] += OWN(s, r, i) = power_of_two((OWN(s, r, i) - base[r]) * rate);
  EACH_ROW(r) m->total[r] = totals[r];
}

INLINE void pack_weights(Weights& weights, Scores& s) {
  UNROLL for (int i = 0; i < KEYS / 4; i++) weights[i / 4][i % 4] = pack_halves(s[2 * i], s[2 * i + 1]);
}

INLINE void shrink_sums(Sums& sums, const float shrink[2]) { EACH_ROW(r) UNROLL for (int i = 0; i < HEAD / 4; i++) OWN(sums, r, i) *= shrink[r]; }

// peak_exponent is -Inf if a peak cannot stay, so that the weights overflow.
INLINE float peak_exponent(float peak, float rate) { return fabs(peak * rate) <= LARGE_EXPONENT ? peak * rate : -INFINITY; }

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
  if (next_turn == 1) named_arrive(next_turn, 2 * WARP_GROUP);

  u64 keys = descriptor_along(shared_address(shared->key_rows[0])), values = descriptor_across(shared_address(shared->key_rows[1]), KEYS * 128);
  u64 queries;
  Scores s;
  Sums sums;
  Weights weights;
  Softmax m = {};
  Ring<QUERY_STAGES> query_ring;
  Ring<STAGES> key_ring, value_ring;

  // A product that lacks its operands runs all the same, since the compiler would serialise one under a condition.
  auto start_step = [&](bool has_keys, bool has_weights, bool has_sums) {
    if (has_keys) mbarrier_wait(shared_address(&shared->keys[0][key_ring.stage].full), key_ring.parity);
    named_sync(own_turn, 2 * WARP_GROUP);
    start_scores(s, queries, keys + key_ring.stage * (KEY_BYTES / 16));
    wgmma_commit();
    if (has_weights) mbarrier_wait(shared_address(&shared->keys[1][value_ring.stage].full), value_ring.parity);
    start_sums(sums, weights, values + value_ring.stage * (KEY_BYTES / 16), has_sums);
    wgmma_commit();
    named_arrive(next_turn, 2 * WARP_GROUP);
    WGMMA_WAIT(1);
    pin_registers(s);
    if (has_keys) release(&shared->keys[0][key_ring.stage]);
  };
  auto await_sums = [&](bool has_weights) {
    WGMMA_WAIT(0);
    pin_registers(sums);
    UNROLL for (int n = 0; n < KEYS / 16; n++) pin_registers(weights[n]);
    if (has_weights) release(&shared->keys[1][value_ring.stage]);
    value_ring = key_ring;
    key_ring.advance();
  };

  i32 current = -1, finished = 0, first = 0, end = 0, all_see = 0;
  bool has_sums = false;
  NO_UNROLL for (;;) {
    bool has_weights = current >= 0, fresh = first == end;
    if (fresh) {
      finished = current, current = current == DESCRIBED_TILES - 1 ? 0 : current + 1;
      const Tile* tile = &shared->tiles[current];
      mbarrier_wait(shared_address(&shared->queries[query_ring.stage].full), query_ring.parity);
      first = 0, end = __shfl_sync(~0u, tile->steps, 0) * KEYS, all_see = __shfl_sync(~0u, min(tile->first_query + tile->reach, tile->keys), 0);
      queries = descriptor_along(shared_address(shared->query_rows[query_ring.stage]) + consumer * 64 * 128);
    }
    MaskPairs pairs = {};
    if (masked && end > 0) load_mask(pairs, mask, p, &shared->tiles[current], schedule, first);
    start_step(end > 0, has_weights, has_sums);
    float finished_totals[2] = {m.total[0], m.total[1]}, shrink[2];
    if (end > 0) {
      if (first + KEYS == end) {
        mbarrier_arrive(shared_address(&shared->queries[query_ring.stage].empty));
        query_ring.advance();
      }
      if (fresh) m = {{-INFINITY, -INFINITY}, {0, 0}};
      if (masked) apply_mask(s, pairs, p);
      if (first + KEYS > all_see) hide_unseen(s, &shared->tiles[current], schedule, first, all_see - first);
      weigh(&m, shrink, s, rate);
    }
    pin_registers(s);
    await_sums(has_weights);
    pack_weights(weights, s);
    if (fresh) {
      if (has_weights) store_tile(out, partials, q, k, v, mask, pages, p, schedule, &shared->tiles[finished], sums, finished_totals);
      if (end == 0) return;
    } else {
      shrink_sums(sums, shrink);
    }
    has_sums = !fresh, first += KEYS;

    // Most steps are steady: every row sees all their keys, and they are not the last. They do not look for the greatest scores.
    float exponent[2] = {peak_exponent(m.peak[0], rate), peak_exponent(m.peak[1], rate)};
    NO_UNROLL for (i32 last = masked ? 0 : min(all_see, end - 1) - KEYS; first <= last; first += KEYS, has_sums = true) {
      start_step(true, true, has_sums);
      await_sums(true);
      Scores w;  // the scores stay, in case these overflow
      EACH_KEY(i) EACH_ROW(r) OWN(w, r, i) = power_of_two(fma(OWN(s, r, i), rate, -exponent[r]));
      pack_weights(weights, w);
      float totals[2];
      EACH_ROW(r) EACH_KEY(i) totals[r] = i == 0 ? OWN(w, r, i) : totals[r] + OWN(w, r, i);
      if (__builtin_expect(any_in_warp(!(totals[0] + totals[1] <= MAX_WEIGHT)), 0)) {
        weigh(&m, shrink, s, rate);
        pack_weights(weights, s);
        shrink_sums(sums, shrink);
        EACH_ROW(r) exponent[r] = peak_exponent(m.peak[r], rate), totals[r] = 0;
      }
      EACH_ROW(r) m.total[r] += totals[r];
    }
  }
}

KERNEL_RESIDENT(1) void attend(OPERANDS, TABLES, u32* fault, GRID_CONSTANT Maps maps, HopperParams both) {
  Shared* shared = find_shared();
  const Params* p = &both.call;
  if (local_id() == 0) {
    prefetch_map(&maps.q), prefetch_map(&maps.k), prefetch_map(&maps.v);
    UNROLL for (int i = 0; i < QUERY_STAGES; i++) init_stage(&shared->queries[i], CONSUMERS * WARP_GROUP);
    UNROLL for (int i = 0; i < 2 * STAGES; i++) init_stage(&shared->keys[i / STAGES][i % STAGES], CONSUMERS * 4);
    mbarrier_init(shared_address(&shared->ragged_values), 1);
    publish_mbarriers();
    if (has_tables(p)) prefetch_l2(starts + p->starts.offset), prefetch_l2(lengths + p->lengths.offset), prefetch_l2(pages + p->pages.offset);
  }
  clear_spare_queries(shared, &both.schedule);
  group_barrier();
  await_earlier_kernels();
  admit_next_kernel();
  u32 warp = warp_index();
  if (warp < 4) {
    RELEASE_REGISTERS(LOADER_REGISTERS);
    if (warp < LOADERS) load_tiles(shared, &maps, pages, starts, lengths, p, &both.schedule, warp);
    else check_tables(pages, starts, lengths, fault, p, local_id() % 32, 32);
  } else {
    CLAIM_REGISTERS(CONSUMER_REGISTERS);
    consume(shared, out, partials, q, k, v, mask, pages, p, &both.schedule, warp / 4 - 1);
  }
}
