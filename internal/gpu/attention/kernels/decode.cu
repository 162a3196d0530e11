// One query against paged keys on tensor cores, for heads of up to HEAD elements whose rows are in chunks.
//
// A group takes up to ROWS heads that share their keys. Its warps take turns at KEYS keys, which go from memory straight
// to registers, and each has a softmax of its own. Shared memory joins the warps. If CLUSTERED, the splits of the keys
// are the groups of a cluster, and the first joins them, so that the call is one launch.
//
// The sums are transposed, with the heads along the fragments' short side. Neither product minds the order of a head's
// elements, so a work-item's part of a fragment is simply a chunk of a row.

#if CLUSTERED
#undef RESTRICT
#define RESTRICT                            // for await_earlier_kernels
#define TABLE_LOAD "ld.relaxed.gpu.global"  // which leaves no stale line in the first-level cache
#endif

#include "bytes.h"
#include "fold.h"
#include "hopper.h"
#include "pages.h"
#include "prefetch.h"
#include "redo.h"

// modules.go knows these too.
#define ROWS 8
#define WARPS (GROUP_SIZE / 32)
#define ROUND (WARPS * KEYS)
#define PITCH (HEAD + 4)  // of a part of a row in shared memory: its averages, its peak and its total
#define ROW_PITCH (8 * PITCH + 4)

#define ALL_LANES 0xffffffff

INLINE float greater(float a, float b) { return fmax(a, b); }
DEFINE_FOLD(greatest, float, greater)

// A work-item has the chunks of k for key lane / 4 of every 8, and those of v for two neighbouring keys of every 8.
typedef uint4 Keys[KEYS / 8][HEAD / 32];
typedef uint4 Values[KEYS / 4][HEAD / 64];

// Sums[j][w][i] is column 8 * (8 * j + lane / 4) + 2 * w + i / 2 of row 2 * (lane % 4) + i % 2.
typedef float Sums[HEAD / 64][4][4];

// A Place locates one of a turn's keys, that of the lane's own number, in chunks from the start of its head.
// paged_plan.go sees to it that those fit.
typedef struct { u32 k, v; } Place;

INLINE u32 lane(void) { return local_id() % 32; }

INLINE Place place_of(const Params* p, u32 entry, i32 key) {
  u32 page = page_of(p, entry), slot = slot_of(p, key);
#define CHUNKS(view) (page * (u32)(view.batch >> 3) + slot * (u32)(view.row >> 3))
  Place place = {CHUNKS(p->k), CHUNKS(p->v)};
  return place;
}

INLINE const Element* head_of(const Element* cache, const View* view, const Task* t) { return cache + view->offset + t->key_head * view->head; }

// A Run is a work-item's chunks of one row: where the first is, and how many of the row's columns are left from there.
typedef struct { const Element* at; i32 columns; } Run;

// load_run leaves the chunks that do not exist as they were. Those past a head's end stay 0, and those of keys past the end get no weight.
template <int COUNT> INLINE void load_run(uint4 (&x)[COUNT], Run run) {
  UNROLL for (int j = 0; j < COUNT; j++) {
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %5, 0; @p ld.global.L1::no_allocate.L2::128B.v4.u32 {%0,%1,%2,%3}, [%4]; }"
                 : "+r"(x[j].x), "+r"(x[j].y), "+r"(x[j].z), "+r"(x[j].w) : "l"(run.at + j * HEAD / COUNT), "r"((u32)(j * HEAD / COUNT < run.columns)));
  }
}

// computed_now keeps the compiler from putting off a run's arithmetic until its loads.
INLINE Run computed_now(Run run) {
  asm volatile("" : "+l"(run.at), "+r"(run.columns));
  return run;
}

INLINE Run run_of(const Element* head, const View* view, u32 place, i32 key, i32 chunk, i32 count) {
  return {head + (u64)(__shfl_sync(ALL_LANES, place, key) + chunk) * LANES, key < count ? view->columns - chunk * LANES : 0};
}

// These two return the n'th of a work-item's runs in a turn of count keys.
INLINE Run key_run(const Element* k, const Params* p, Place place, int n, i32 count) { return run_of(k, &p->k, place.k, 8 * n + lane() / 4, lane() % 4, count); }
INLINE Run value_run(const Element* v, const Params* p, Place place, int n, i32 count) {
  return run_of(v, &p->v, place.v, n / 2 * 8 + lane() % 4 * 2 + n % 2, lane() / 4, count);
}

INLINE void prefetch_turn(const Element* k, const Element* v, const Params* p, Place place, i32 count) {
  if ((i32)(lane() % KEYS) >= count) return;
  UNROLL for (int before = 0; before < HEAD; before += 32 / KEYS * 64) {
    i32 column = before + lane() / KEYS * 64;
    if (column < p->k.columns) prefetch_l2(k + (u64)place.k * LANES + column);
    if (column < p->v.columns) prefetch_l2(v + (u64)place.v * LANES + column);
  }
}

INLINE void multiply_keys(float s[KEYS / 8][4], const uint4 query[HEAD / 32], Keys keys) {
  UNROLL for (int j = 0; j < HEAD / 32; j++) {
    u32 low[4] = {query[j].x, 0, query[j].y, 0}, high[4] = {query[j].z, 0, query[j].w, 0};
    UNROLL for (int n = 0; n < KEYS / 8; n++) {
      mma(s[n], low, keys[n][j].x, keys[n][j].y);
      mma(s[n], high, keys[n][j].z, keys[n][j].w);
    }
  }
}

INLINE u32 word_of(uint4 chunk, int w) { return w == 0 ? chunk.x : w == 1 ? chunk.y : w == 2 ? chunk.z : chunk.w; }

// add_values takes the first count products of row lane / 4 into its softmax. totals sums the weights as they were rounded.
INLINE void add_values(Sums sums, float totals[4], float* peak, float s[KEYS / 8][4], Values values, float scale, i32 count) {
  float top = -INFINITY;
  UNROLL for (int i = 0; i < KEYS / 4; i++) {
    float* score = &s[i / 2][i % 2];
    *score = i / 2 * 8 + (i32)lane() % 4 * 2 + i % 2 < count ? __fmul_rn(*score, scale) : -INFINITY;
    top = fmax(top, *score);
  }
  float own_shrink = raise_peak(peak, greatest_in_warp(top, 4)), base = base_of(*peak);
  UNROLL for (int r = 0; r < 2; r++) {
    float shrink = __shfl_sync(ALL_LANES, own_shrink, (lane() % 4 * 2 + r) * 4);
    totals[r] *= shrink;
    UNROLL for (int i = 0; i < HEAD / 8; i++) sums[i / 8][i / 2 % 4][i % 2 * 2 + r] *= shrink;
  }
  UNROLL for (int n = 0; n < KEYS / 8; n += 2) {
    u32 b[2], one = pack_halves(1, 1), ones[4] = {one, one, one, one};
    UNROLL for (int i = 0; i < 2; i++) b[i] = pack_halves(weight_of(s[n + i][0] - base), weight_of(s[n + i][1] - base));
    mma(totals, ones, b[0], b[1]);
    UNROLL for (int j = 0; j < HEAD / 64; j++) {
      UNROLL for (int w = 0; w < 4; w++) {
        u32 a[4];
        UNROLL for (int i = 0; i < 4; i++) {
          int key = 2 * n + i / 2 * 2;
          a[i] = permute_bytes(word_of(values[key][j], w), word_of(values[key + 1][j], w), i % 2 ? 0x7632 : 0x5410);
        }
        mma(sums[j][w], a, b[0], b[1]);
      }
    }
  }
}

// A total is 0 or at least about 1, since its peak's weight is 1.
INLINE float inverse_of(float total) {
  float inverse;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(inverse) : "f"(total));
  return total == 0 ? 0 : inverse;
}

// put_warp stores a warp's parts of the first rows.
INLINE void put_warp(float* parts, i32 rows, Sums sums, const float totals[4], float peak) {
  if (lane() % 4 == 0 && lane() / 4 < rows) parts[lane() / 4 * ROW_PITCH + HEAD] = peak;
  UNROLL for (int r = 0; r < 2; r++) {
    i32 row = lane() % 4 * 2 + r;
    if (row >= rows) return;
    float inverse = inverse_of(totals[r]);
    if (lane() < 4) parts[row * ROW_PITCH + HEAD + 1] = totals[r];
    UNROLL for (int i = 0; i < HEAD / 32; i++) {
      const float *first = sums[i / 2][i % 2 * 2], *second = sums[i / 2][i % 2 * 2 + 1];
      *(float4*)(parts + row * ROW_PITCH + i / 2 * 64 + lane() / 4 * 8 + i % 2 * 4) =
          make_float4(first[r] * inverse, first[2 + r] * inverse, second[r] * inverse, second[2 + r] * inverse);
    }
  }
}

// join merges four columns of count parts, at most 8. The weights sum to 1, so nothing overflows.
INLINE Part join(const float* parts, i32 count, i32 column) {
  Part whole = {-INFINITY, 0, {0}};
  float2 summary[8];
  UNROLL for (int i = 0; i < 8; i++) {
    summary[i] = i < count ? *(const float2*)(parts + i * PITCH + HEAD) : make_float2(-INFINITY, 0);
    whole.peak = fmax(whole.peak, summary[i].x);
  }
  UNROLL for (int i = 0; i < 8; i++) whole.total += summary[i].y *= weight_of(summary[i].x - base_of(whole.peak));
  float inverse = inverse_of(whole.total);
  UNROLL for (int i = 0; i < 8; i++) {
    float4 x = i < count ? *(const float4*)(parts + i * PITCH + column) : make_float4(0, 0, 0, 0);
    float lanes[4] = {x.x, x.y, x.z, x.w};
    UNROLL for (int c = 0; c < 4; c++) whole.averages[c] += summary[i].y * inverse * lanes[c];
  }
  return whole;
}

#if CLUSTERED
INLINE float* in_first_group(float* own) {
  asm("mapa.u64 %0, %0, 0;" : "+l"(own));
  return own;
}

// The cluster's barrier does not wait for groups that have ended.
INLINE void announce_start(void) { asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory"); }
INLINE void announce_stores(void) { asm volatile("barrier.cluster.arrive;" ::: "memory"); }
INLINE void await_cluster(void) { asm volatile("barrier.cluster.wait;" ::: "memory"); }
#else
INLINE float* in_first_group(float* own) { return own; }
INLINE void announce_start(void) {}
INLINE void announce_stores(void) {}
INLINE void await_cluster(void) {}
#endif

// A Turn is a work-item's part of a warp's keys and values, and its part of the query.
typedef struct {
  uint4 query[HEAD / 32];
  Keys keys;
  Values values;
} Turn;

// attend_task goes on from a warp's first turn, which starts at the key first and is on its way. entry is that of the second.
INLINE void attend_task(OPERANDS, const Params* p, Task t, i32 warp, Turn* turn, i32 first, u32 entry) {
  i32 rows = min(p->rows - t.first_row, ROWS);
  bool in_cluster = CLUSTERED && t.splits > 1;
  if (in_cluster) announce_start();
  const Element *k_head = head_of(k, &p->k, &t), *v_head = head_of(v, &p->v, &t);
  float* parts = (float*)dynamic_shared;
  Sums sums = {};
  float totals[4] = {}, peak = -INFINITY;
  // Each pass loads the next turn into the registers that it has just done with.
  NO_UNROLL for (i32 left = t.end_key - first, next = first + ROUND + lane() % KEYS; left > 0; left -= ROUND, next += ROUND) {
    bool more = left > ROUND;
    Place place = {};
    if (more) {
      place = place_of(p, entry, next);
      if (HEAD == 64 || in_cluster) prefetch_turn(k_head, v_head, p, place, left - ROUND);  // otherwise the loads alone fill the memory's queues
      if (left > 2 * ROUND) entry = entry_of(p, &t, next + ROUND);
    }
    float s[KEYS / 8][4] = {};
    multiply_keys(s, turn->query, turn->keys);
    if (more) UNROLL for (int n = 0; n < KEYS / 8; n++) load_run(turn->keys[n], key_run(k_head, p, place, n, left - ROUND));
    add_values(sums, totals, &peak, s, turn->values, scale_of(p), left);
    if (more) UNROLL for (int n = 0; n < KEYS / 4; n++) load_run(turn->values[n], value_run(v_head, p, place, n, left - ROUND));
  }
  put_warp(parts + warp * PITCH, rows, sums, totals, peak);
  group_barrier();
  if (in_cluster) await_cluster();

  float* of_splits = parts + rows * ROW_PITCH;
  NO_UNROLL for (i32 r = local_id() / (HEAD / 4), column = local_id() % (HEAD / 4) * 4; r < rows; r += GROUP_SIZE / (HEAD / 4)) {
    Part part = join(parts + r * ROW_PITCH, WARPS, column);
    float* x = part.averages;
    if (needs_redo((x[0] + x[1]) * 0.25f + (x[2] + x[3]) * 0.25f, part.total)) part = recompute(q, k, v, mask, p, &t, t.first_row + r, column, 4);
    if (in_cluster) {
      float* to = in_first_group(of_splits) + r * ROW_PITCH + t.split * PITCH;
      *(float4*)(to + column) = make_float4(x[0], x[1], x[2], x[3]);
      if (column == 0) *(float2*)(to + HEAD) = make_float2(part.peak, part.total);
    } else {
      store_averages(out, partials, p, &t, t.first_row + r, column, part.peak, part.total, x, 4);
    }
  }
  if (!in_cluster) return;
  announce_stores();
  if (t.split > 0) return;
  await_cluster();
  i32 splits = t.splits;
  t.splits = 1;
  NO_UNROLL for (i32 r = local_id() / (HEAD / 4), column = local_id() % (HEAD / 4) * 4; r < rows; r += GROUP_SIZE / (HEAD / 4)) {
    Part part = join(of_splits + r * ROW_PITCH, splits, column);
    store_averages(out, partials, p, &t, t.first_row + r, column, part.peak, part.total, part.averages, 4);
  }
}

// A Watch is a word of the tables, and the value that a warp has taken it to have. With no address it always holds.
typedef struct { const i32* at; i32 value; } Watch;

INLINE Watch watch(bool exists, const i32* table, const Indices* x, i64 offset, i32 value) {
  Watch w = {exists && x->words ? table + offset : nullptr, value};
  asm volatile("" : "+l"(w.at), "+r"(w.value));
  return w;
}

// watch_sequence gives the first three lanes its start, its end and its length.
INLINE Watch watch_sequence(TABLES, const Params* p, Sequence s) {
  u32 number = s.number + (lane() == 1);
  if (lane() < 2) return watch(number <= p->sequences, starts, &p->starts, p->starts.offset + number * p->starts.step, (lane() ? s.end : s.start) + p->first_query);
  return watch(lane() == 2 && number < p->sequences, lengths, &p->lengths, p->lengths.offset + number * p->lengths.step, s.length);
}

INLINE i32 read_again(Watch w) {
  asm volatile("{ .reg .pred p; setp.ne.u64 p, %1, 0; @p " TABLE_LOAD ".b32 %0, [%1]; }" : "+r"(w.value) : "l"(w.at));
  return w.value;
}

// A short sequence takes as long as its trips to memory, from its length to its pages to its keys. So if CLUSTERED, a warp
// finds its keys while the kernel before still runs. It starts again if the tables then turn out to have changed.
INLINE void attend_query(OPERANDS, TABLES, const Params& p, Task t, i32 query) {
  i32 warp = warp_index();
  NO_UNROLL for (bool early = CLUSTERED;; early = false) {
    Params own = p;
    Sequence s = find_sequence(pages, starts, lengths, &p, query, 0);
    bool has_task = finish_task(&t, pages, &own, s, query, ROWS, true, KEYS);
    if (!has_task) t.first_key = t.end_key = 0;
    i32 first = t.first_key + warp * KEYS, left = t.end_key - first, key = first + lane() % KEYS;
    u32 entry = left > 0 ? entry_of(&own, &t, key) : 0;
    Place place = place_of(&own, entry, key);
    const Element *k_head = head_of(k, &p.k, &t), *v_head = head_of(v, &p.v, &t);
    if (early) prefetch_turn(k_head, v_head, &p, place, left);
    Watch of_sequence = watch_sequence(pages, starts, lengths, &p, s);
    Watch of_entry = watch(key < t.end_key, pages, &p.pages, t.table + divide(key, p.page_size) * p.pages.step, entry);
    Run of_query = computed_now({q + row_offset(&p.q, &own, &t, t.first_row + lane() / 4) + lane() % 4 * LANES, left > 0 ? p.q.columns - (i32)lane() % 4 * LANES : 0});
    Run of_keys[KEYS / 8], of_values[KEYS / 4];
    UNROLL for (int n = 0; n < KEYS / 8; n++) of_keys[n] = computed_now(key_run(k_head, &p, place, n, left));
    UNROLL for (int n = 0; n < KEYS / 4; n++) of_values[n] = computed_now(value_run(v_head, &p, place, n, left));
    if (early) await_earlier_kernels();
    i32 sequence_now = early ? read_again(of_sequence) : 0, entry_now = early ? read_again(of_entry) : 0;
    Turn turn = {};
    load_run(turn.query, of_query);
    UNROLL for (int n = 0; n < KEYS / 8; n++) load_run(turn.keys[n], of_keys[n]);
    UNROLL for (int n = 0; n < KEYS / 4; n++) load_run(turn.values[n], of_values[n]);
    u32 second = left > ROUND ? entry_of(&own, &t, key + ROUND) : 0;
    if (early && !__all_sync(ALL_LANES, (sequence_now == of_sequence.value) & (entry_now == of_entry.value) & (s.start <= query) & (query < s.end))) continue;
    if (has_task) attend_task(out, partials, q, k, v, mask, &own, t, warp, &turn, first, second);
    return;
  }
}

// The groups past the last block only check the tables, which spares the others some trips to memory.
KERNEL_RESIDENT(RESIDENT) void attend(ARGUMENTS) {
  if (CLUSTERED) admit_next_kernel();
  prefetch_l2(pages + p.pages.offset);
  Task t;
  i32 query = find_block(&t, &p);
  if (query >= 0) attend_query(out, partials, q, k, v, mask, pages, starts, lengths, p, t, query);
  else if (CLUSTERED) await_earlier_kernels();
  check_tables(pages, starts, lengths, fault, &p, local_id(), GROUP_SIZE);
}
