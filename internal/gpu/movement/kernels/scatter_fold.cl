// Combines the updates of each index in a fixed order. A column is PACK elements of a row, each APART from the next,
// so that a warp reads neighbouring ones at any alignment.

#include "prefetch.h"
#include "scatter_combine.h"

#define BATCH (PACK > 1 ? 4 : 8)  // entries whose loads are started together
#define VACANT (~(u64)0)               // an entry with no index

typedef struct { Bits at[PACK]; } Stored;
typedef struct { Wide at[PACK]; } ALIGNED(PACK * sizeof(Wide)) Pack;

INLINE Pack identities(const ScatterParams* p) {
  Pack x;
  UNROLL for (int j = 0; j < PACK; j++) x.at[j] = identity(p);
  return x;
}

INLINE Pack decode_all(Stored s, const ScatterParams* p) {
  Pack x;
  UNROLL for (int j = 0; j < PACK; j++) x.at[j] = decode(s.at[j], p);
  return x;
}

INLINE Pack combine_all(Pack a, Pack b, const ScatterParams* p) {
  UNROLL for (int j = 0; j < PACK; j++) a.at[j] = combine(a.at[j], b.at[j], p);
  return a;
}

// spread_column moves a place to its column's first element, and returns how many elements of the row lie from there on.
INLINE i32 spread_column(Place* at, const ScatterParams* p) {
  if (PACK == 1) return 1;
  u32 outer = at->column, column = divmod(&outer, p->axes.size[0]), skipped = column / APART * APART * (PACK - 1);
  at->dst += skipped * WIDTH, at->updates += skipped * WIDTH;
  return p->row_length - column - skipped;
}

INLINE void store_combined(GLOBAL u8* to, i32 left, Stored old, Pack total, const ScatterParams* p) {
  UNROLL for (int j = 0; j < PACK; j++) {
    if (j == 0 || j * APART < left) ((GLOBAL Element*)to)[j * APART] = encode(combine(decode(old.at[j], p), total.at[j], p), p);
  }
}

INLINE Stored load_stored(GLOBAL const u8* from, i32 left) {
  Stored x;
  UNROLL for (int j = 0; j < PACK; j++) x.at[j] = j == 0 || j * APART < left ? ((GLOBAL const Element*)from)[j * APART] : 0;
  return x;
}

// scatter_few needs no sort: a row is an update, and the first of each index looks for the others.
KERNEL void scatter_few(SCATTER_POINTERS, ScatterParams p) {
  Place at;
  if (!find_place(&at, &p)) return;
  indices += at.indices;
  i32 left = spread_column(&at, &p);
  if (left <= 0) return;
  bool good = true, first = true;
  i64 index = index_at(indices, &p.list, at.row, &good);
  Pack total = identities(&p);
  for (u32 other = 0; other < p.rows && first; other++) {
    if (index_at(indices, &p.list, other, &good) != index) continue;
    first = other >= at.row;
    if (first) total = combine_all(total, decode_all(load_stored(updates + at.updates + other * p.update_step, left), &p), &p);
  }
  GLOBAL u8* to = dst + at.dst + index * p.list.lookup.stride;
  if (first) store_combined(to, left, load_stored(to, left), total, &p);
  if (!good) raise_fault(fault);
}

#define FOLD_POINTERS                                                                               \
  GLOBAL u8* RESTRICT dst, GLOBAL const u8* RESTRICT values, GLOBAL const u64* RESTRICT entries, \
      GLOBAL Pack* RESTRICT partials, GLOBAL u64* RESTRICT next_entries

// find_edge moves the edge between two rows past the rest of a short run of one index. It reports whether a run still crosses it.
INLINE bool find_edge(u32* edge, GLOBAL const u64* entries, const Indices* list) {
  if (*edge == 0 || *edge >= list->count) return false;
  u64 index = entries[*edge - 1] >> list->position_bits;
  if (index == VACANT >> list->position_bits) return false;
  NO_UNROLL for (u32 end = *edge; end < *edge + CHUNK / 2; end++) {
    if (end == list->count || entries[end] >> list->position_bits != index) {
      *edge = end;
      return false;
    }
  }
  return true;
}

INLINE bool are_vacant(GLOBAL const u64* entries, u32 begin, u32 end, u32 shift) {
  u64 all = VACANT;
  _Pragma("unroll 8") for (u32 i = begin; i < end; i++) all &= entries[i];
  return all >> shift == VACANT >> shift;
}

// A row is about CHUNK sorted entries. The total of a run that crosses one of its two edges becomes an entry of the
// next level, which is otherwise vacant. The other totals go to dst, as all do at the last level, which has one row.
INLINE void fold_chunk(FOLD_POINTERS, const ScatterParams* p, bool reads_partials) {
  Place at;
  if (!find_place(&at, p)) return;
  i32 left = spread_column(&at, p);
  if (left <= 0) return;
  u32 shift = p->list.position_bits, begin = at.row * CHUNK, end = min(begin + CHUNK, p->list.count);
  prefetch_l1(entries + min(max(begin + 4 * (local_id() % 16), 4u) - 4, p->list.count - 1));  // so that each batch waits for memory once
  u64 vacant = VACANT >> shift, low = vacant, high = vacant;
  if (find_edge(&begin, entries, &p->list)) low = entries[begin] >> shift;
  if (find_edge(&end, entries, &p->list)) high = entries[end] >> shift;
  if (reads_partials && are_vacant(entries, begin, end, shift)) end = begin;
  u64 slot = (u64)(2 * at.row) * p->columns + at.column;
  Pack total = identities(p);
  NO_UNROLL for (u32 base = begin, last = end - 1; base < end; base += BATCH) {
    u64 entry[BATCH + 1];
    UNROLL for (int i = 0; i <= BATCH; i++) entry[i] = entries[min(base + i, last)];
    Pack partial[BATCH];
    Stored update[BATCH], old[BATCH];
    bool ends[BATCH], whole[BATCH], live[BATCH];
    UNROLL for (int i = 0; i < BATCH; i++) {
      u64 index = entry[i] >> shift;
      live[i] = !reads_partials || index != vacant;
      ends[i] = live[i] && (base + i == last || index != entry[i + 1] >> shift);
      whole[i] = ends[i] && index != low && index != high;
      if (!reads_partials) {
        update[i] = load_stored(values + at.updates + position_of(entry[i], &p->list) * p->update_step, left);
      } else if (live[i]) {
        partial[i] = ((GLOBAL const Pack*)values)[(u64)min(base + i, last) * p->columns + at.column];
      }
      if (whole[i]) old[i] = load_stored(dst + at.dst + (i64)index * p->list.lookup.stride, left);
    }
    UNROLL for (int i = 0; i < BATCH; i++) {
      u64 index = entry[i] >> shift;
      if (live[i]) total = combine_all(total, reads_partials ? partial[i] : decode_all(update[i], p), p);
      if (whole[i]) {
        store_combined(dst + at.dst + (i64)index * p->list.lookup.stride, left, old[i], total, p);
      } else if (ends[i]) {
        partials[slot + (index == low ? 0 : p->columns)] = total;
      }
      if (ends[i]) total = identities(p);
    }
  }
  if (p->rows == 1) return;
  if (low == high && low != vacant) partials[slot + p->columns] = identities(p);
  if (at.column == 0) next_entries[2 * at.row] = low << shift, next_entries[2 * at.row + 1] = high << shift;
}

KERNEL_RESIDENT(6) void scatter_fold(FOLD_POINTERS, ScatterParams p) { fold_chunk(dst, values, entries, partials, next_entries, &p, false); }

KERNEL void fold_partials(FOLD_POINTERS, ScatterParams p) { fold_chunk(dst, values, entries, partials, next_entries, &p, true); }
