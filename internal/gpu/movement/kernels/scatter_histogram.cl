// Combines many updates into a short axis through tables in shared memory, in a fixed order and with no sort.

#include "scatter_combine.h"
#include "warp.h"

#define BATCH 8                          // updates whose loads are started together
#define TABLES ((GROUP_SIZE + 31) / 32)  // one for each 32 work-items

// combine_warp is for a warp whose indices are all equal.
INLINE Wide combine_warp(Wide x, const ScatterParams* p) {
  NO_UNROLL for (u32 mask = 1; mask < WARP_SIZE; mask *= 2) {
    union { Wide whole; u32 word[sizeof(Wide) / 4]; } other = {x};
    UNROLL for (u32 i = 0; i < sizeof(Wide) / 4; i++) other.word[i] = shuffle_xor(other.word[i], mask);
    x = combine(x, other.whole, p);
  }
  return x;
}

// A group takes a chunk of the updates of one column, and keeps those in one window of BINS indices.
// Work-items that hold the same index mark themselves in a mask, and the first of them combines their values.
KERNEL void scatter_histogram(GLOBAL Wide* RESTRICT partials, GLOBAL const u8* RESTRICT updates, GLOBAL const u8* RESTRICT indices,
                              GLOBAL u32* fault, ScatterParams p) {
  SHARED Wide tables[TABLES * BINS], values[GROUP_SIZE];
  SHARED u32 masks[TABLES * BINS];
  u32 me = local_id(), bit = 1u << me % 32, group = group_id(), first_bin = divmod(&group, p.column_groups) * BINS;
  Place at;
  at.column = group % p.columns;
  locate_column(&at, &p);
  NO_UNROLL for (u32 i = me; i < TABLES * BINS; i += GROUP_SIZE) tables[i] = identity(&p), masks[i] = 0;
  group_barrier();

  bool good = true;
  u32 begin = group / p.columns * p.chunk, end = min(begin + p.chunk, p.list.count);
  for (u32 base = begin; base < end; base += BATCH * GROUP_SIZE) {
    i64 index[BATCH];
    Element held[BATCH];
    UNROLL for (int i = 0; i < BATCH; i++) {
      u32 position = min(base + i * GROUP_SIZE + me, end - 1);
      index[i] = given_index(indices, &p.list, position);
      held[i] = *(GLOBAL const Element*)(updates + at.updates + position * p.update_step);
    }
    UNROLL for (int i = 0; i < BATCH; i++) {
      resolve(&index[i], &p.list.lookup, &good);
      u32 bin = (u32)index[i] - first_bin, slot = me / 32 * BINS + bin;
      bool kept = bin < BINS && base + i * GROUP_SIZE + me < end;
      Wide total = values[me] = decode(held[i], &p);
      if (kept) atomic_add_u32(&masks[slot], bit);
      warp_barrier();
      u32 peers = kept ? masks[slot] : 0;
      bool leads = (peers & -peers) == bit;
      u32 rest = leads ? peers ^ bit : 0;
      if (WARP_SIZE > 1 && peers == ~0u) total = combine_warp(total, &p), rest = 0;
      NO_UNROLL for (; rest != 0; rest &= rest - 1) total = combine(total, values[me / 32 * 32 + 31 - leading_zeros(rest & -rest)], &p);
      if (leads) tables[slot] = combine(tables[slot], total, &p);
      warp_barrier();
      if (leads) atomic_add_u32(&masks[slot], -peers);  // the next round may be adding its own bits already
    }
  }
  group_barrier();
  NO_UNROLL for (u32 bin = me; bin < BINS && first_bin + bin < p.list.lookup.dim; bin += GROUP_SIZE) {
    Wide total = tables[bin];
    for (int t = 1; t < TABLES; t++) total = combine(total, tables[t * BINS + bin], &p);
    partials[group * p.list.lookup.dim + first_bin + bin] = total;
  }
  if (!good) raise_fault(fault);
}

// A group merges one element of dst with its partial results, of which there are p.rows.
KERNEL void merge_histogram(GLOBAL u8* RESTRICT dst, GLOBAL const Wide* RESTRICT partials, ScatterParams p) {
  SHARED Wide totals[GROUP_SIZE];
  u32 me = local_id(), dim = p.list.lookup.dim;
  Wide total = identity(&p);
  NO_UNROLL for (u32 first = me; first < p.rows; first += BATCH * GROUP_SIZE) {
    Wide held[BATCH];
    UNROLL for (int i = 0; i < BATCH; i++) {
      u32 row = first + i * GROUP_SIZE;
      held[i] = row < p.rows ? partials[(u64)row * group_count() + group_id()] : identity(&p);
    }
    UNROLL for (int i = 0; i < BATCH; i++) total = combine(total, held[i], &p);
  }
  totals[me] = total;
  for (u32 reach = GROUP_SIZE / 2; reach > 0; reach /= 2) {
    group_barrier();
    if (me < reach) totals[me] = total = combine(total, totals[me + reach], &p);
  }
  if (me != 0 || is_identity(total, &p)) return;  // an element with no update keeps its very bits
  Place at;
  at.column = group_id() / dim;
  locate_column(&at, &p);
  GLOBAL Element* to = (GLOBAL Element*)(dst + at.dst + group_id() % dim * p.list.lookup.stride);
  *to = encode(combine(decode(*to, &p), total, &p), &p);
}
