// One pass of a stable radix sort of a scatter's entries. The first pass, whose source is null, makes them from the indices.

#include "prefix.h"
#include "scatter.h"

#define DIGITS 256
#define OWNED GREATER(DIGITS / GROUP_SIZE, 1)  // the neighbouring digits whose counts one work-item adds up
#define BATCH 32                                // counts whose loads are started together
#define WORDS ((GROUP_SIZE + 31) / 32)

typedef struct {
  Indices list;
  u32 shift;  // of the digit, in an entry
  u32 chunk;  // the entries that a group takes
} SortParams;

#define SORT_POINTERS GLOBAL u32* RESTRICT counts, GLOBAL const u64* RESTRICT source, GLOBAL const u8* RESTRICT indices

INLINE u64 load_entry(GLOBAL const u64* source, GLOBAL const u8* indices, const SortParams* p, u32 position, bool* good) {
  return source ? source[position] : (u64)index_at(indices, &p->list, position, good) << p->list.position_bits | position;
}

INLINE u32 digit_of(u64 entry, const SortParams* p) { return (u32)(entry >> p->shift) % DIGITS; }

KERNEL void count_digits(SORT_POINTERS, GLOBAL u32* fault, SortParams p) {
  SHARED u32 own[DIGITS];
  u32 me = local_id(), begin = group_id() * p.chunk, end = min(begin + p.chunk, p.list.count);
  for (u32 digit = me; digit < DIGITS; digit += GROUP_SIZE) own[digit] = 0;
  group_barrier();
  bool good = true;
  for (u32 base = begin + me; base < end; base += 4 * GROUP_SIZE) {
    u64 entry[4];
    UNROLL for (int i = 0; i < 4; i++) entry[i] = load_entry(source, indices, &p, min(base + i * GROUP_SIZE, end - 1), &good);
    UNROLL for (int i = 0; i < 4; i++) {
      if (base + i * GROUP_SIZE < end) atomic_add_u32(&own[digit_of(entry[i], &p)], 1u);
    }
  }
  group_barrier();
  for (u32 digit = me; digit < DIGITS; digit += GROUP_SIZE) counts[group_id() * DIGITS + digit] = own[digit];
  if (!good) raise_fault(fault);
}

// Work-items that hold the same digit mark themselves in a mask, which gives each its rank among them.
KERNEL void place_entries(SORT_POINTERS, GLOBAL u64* RESTRICT sorted, SortParams p) {
  SHARED u32 next[DIGITS], masks[WORDS][DIGITS], scratch[FOLD_SCRATCH];
  u32 me = local_id(), begin = group_id() * p.chunk, end = min(begin + p.chunk, p.list.count);
  bool good = true;
  u64 ahead = load_entry(source, indices, &p, min(begin + me, end - 1), &good);
  u32 first = me * OWNED, last = min(first + OWNED, (u32)DIGITS), own = 0, all;
  for (u32 digit = first; digit < last; digit++) {
    u32 earlier = own;
    NO_UNROLL for (u32 base = 0; base < group_count(); base += BATCH) {
      u32 held[BATCH];
      UNROLL for (u32 i = 0; i < BATCH; i++) held[i] = base + i < group_count() ? counts[(base + i) * DIGITS + digit] : 0;
      UNROLL for (u32 i = 0; i < BATCH; i++) own += held[i], earlier += base + i < group_id() ? held[i] : 0;
    }
    next[digit] = earlier;
    for (int w = 0; w < WORDS; w++) masks[w][digit] = 0;
  }
  u32 lower = exclusive_sum(own, &all, scratch);
  for (u32 digit = first; digit < last; digit++) next[digit] += lower;
  for (u32 base = begin; base < end; base += GROUP_SIZE) {
    u64 entry = ahead;
    ahead = load_entry(source, indices, &p, min(base + GROUP_SIZE + me, end - 1), &good);
    u32 digit = digit_of(entry, &p), rank = 0, peers = 0;
    bool live = base + me < end;
    if (live) atomic_or_u32(&masks[me / 32][digit], 1u << me % 32);
    group_barrier();
    UNROLL for (u32 w = 0; w < WORDS; w++) {
      u32 mask = masks[w][digit];
      if (w == me / 32) rank = peers + count_ones(mask & ((1u << me % 32) - 1));
      peers += count_ones(mask);
    }
    if (live) sorted[next[digit] + rank] = entry;
    group_barrier();
    if (live && rank == 0) {
      next[digit] += peers;
      UNROLL for (int w = 0; w < WORDS; w++) masks[w][digit] = 0;
    }
    group_barrier();
  }
}
