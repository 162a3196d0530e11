// Combines the updates of each index in a fixed order. A column is PACK neighbouring elements.

#include "prefetch.h"
#include "scatter_combine.h"

#define BATCH (PACK * WIDTH > 8 ? 4 : 8)  // entries whose loads are started together

typedef struct { Element at[PACK]; } ALIGNED(PACK * WIDTH) Stored;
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

INLINE void store_combined(GLOBAL u8* to, Stored old, Pack total, const ScatterParams* p) {
  UNROLL for (int j = 0; j < PACK; j++) old.at[j] = encode(combine(decode(old.at[j], p), total.at[j], p), p);
  *(GLOBAL Stored*)to = old;
}

INLINE Stored load_stored(GLOBAL const u8* from) { return *(GLOBAL const Stored*)from; }

// scatter_few needs no sort: a row is an update, and the first of each index looks for the others.
KERNEL void scatter_few(SCATTER_POINTERS, ScatterParams p) {
  Place at;
  if (!find_place(&at, &p)) return;
  indices += at.indices;
  bool good = true, first = true;
  i64 index = index_at(indices, &p.list, at.row, &good);
  Pack total = identities(&p);
  for (u32 other = 0; other < p.rows && first; other++) {
    if (index_at(indices, &p.list, other, &good) != index) continue;
    first = other >= at.row;
    if (first) total = combine_all(total, decode_all(load_stored(updates + at.updates + other * p.update_step), &p), &p);
  }
  GLOBAL u8* to = dst + at.dst + index * p.list.lookup.stride;
  if (first) store_combined(to, load_stored(to), total, &p);
  if (!good) raise_fault(fault);
}

#define FOLD_POINTERS                                                                               \
  GLOBAL u8* RESTRICT dst, GLOBAL const u8* RESTRICT values, GLOBAL const u64* RESTRICT entries, \
      GLOBAL Pack* RESTRICT partials, GLOBAL u64* RESTRICT next_entries

// A row is CHUNK sorted entries. Its first and last index may go on in other rows, so their totals become two entries
// of the next level. The others go to dst, as all do at the last level, which has one row.
INLINE void fold_chunk(FOLD_POINTERS, const ScatterParams* p, bool reads_partials) {
  Place at;
  if (!find_place(&at, p)) return;
  u32 shift = p->list.position_bits, begin = at.row * CHUNK, last = min(begin + CHUNK, p->list.count) - 1;
  prefetch_l1(entries + min(begin + 4 * local_id() % CHUNK, last));  // so that each batch waits for memory once
  u64 low = entries[begin] >> shift, high = entries[last] >> shift;
  u64 slot = (u64)(2 * at.row) * p->columns + at.column;
  Pack total = identities(p);
  NO_UNROLL for (u32 base = begin; base <= last; base += BATCH) {
    u64 entry[BATCH + 1];
    UNROLL for (int i = 0; i <= BATCH; i++) entry[i] = entries[min(base + i, last)];
    Pack partial[BATCH];
    Stored update[BATCH], old[BATCH];
    bool ends[BATCH], whole[BATCH];
    UNROLL for (int i = 0; i < BATCH; i++) {
      u64 index = entry[i] >> shift;
      ends[i] = base + i == last || index != entry[i + 1] >> shift;
      whole[i] = ends[i] && (p->rows == 1 || (index != low && index != high));
      if (reads_partials) {
        partial[i] = ((GLOBAL const Pack*)values)[(u64)min(base + i, last) * p->columns + at.column];
      } else {
        update[i] = load_stored(values + at.updates + position_of(entry[i], &p->list) * p->update_step);
      }
      if (whole[i]) old[i] = load_stored(dst + at.dst + (i64)index * p->list.lookup.stride);
    }
    UNROLL for (int i = 0; i < BATCH; i++) {
      u64 index = entry[i] >> shift;
      if (reads_partials) {
        total = combine_all(total, partial[i], p);
      } else {
        total = combine_all(total, decode_all(update[i], p), p);
      }
      if (whole[i]) {
        store_combined(dst + at.dst + (i64)index * p->list.lookup.stride, old[i], total, p);
      } else if (ends[i]) {
        partials[slot + (index == low ? 0 : p->columns)] = total;
      }
      if (ends[i]) total = identities(p);
    }
  }
  if (p->rows == 1) return;
  if (low == high) partials[slot + p->columns] = identities(p);
  if (at.column == 0) next_entries[2 * at.row] = low << shift, next_entries[2 * at.row + 1] = high << shift;
}

KERNEL void scatter_fold(FOLD_POINTERS, ScatterParams p) { fold_chunk(dst, values, entries, partials, next_entries, &p, false); }

KERNEL void fold_partials(FOLD_POINTERS, ScatterParams p) { fold_chunk(dst, values, entries, partials, next_entries, &p, true); }
