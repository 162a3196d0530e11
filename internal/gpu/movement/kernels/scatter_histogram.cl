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

// After the bins, each work-item has a slot for the updates that it does not keep.
typedef struct {
  Wide totals[BINS + 32], values[32];
  u32 masks[BINS + 32];
} Table;

// add_round takes a value from each work-item. Those with the same slot mark themselves in its mask, and the first combines their values.
INLINE void add_round(LOCAL Table* table, u32 slot, Wide value, const ScatterParams* p) {
  u32 lane = local_id() % 32, bit = 1u << lane;
  table->values[lane] = value;
  atomic_or_u32(&table->masks[slot], bit);
  warp_barrier();
  u32 others = table->masks[slot] ^ bit;
  warp_barrier();
  bool leads = (others & (bit - 1)) == 0;
  if (WARP_SIZE > 1 && others == ~bit) value = combine_warp(value, p), others = 0;
  if (leads) {
    NO_UNROLL while (others != 0) {
      u32 other = 31 - leading_zeros(others);
      value = combine(value, table->values[other], p), others ^= 1u << other;
    }
    table->totals[slot] = combine(table->totals[slot], value, p), table->masks[slot] = 0;
  }
  warp_barrier();
}

INLINE void deliver(GLOBAL u8* column, u32 index, Wide total, const ScatterParams* p) {
  GLOBAL Element* to = (GLOBAL Element*)(column + index * p->list.lookup.stride);
  if (!is_identity(total, p)) *to = encode(combine(decode(*to, p), total, p), p);  // an element with no update keeps its very bits
}

// A group takes a chunk of the updates of one column, and keeps those in one window of BINS indices.
// If a column has one chunk, partials is null.
KERNEL void scatter_histogram(GLOBAL u8* RESTRICT dst, GLOBAL Wide* RESTRICT partials, GLOBAL const u8* RESTRICT updates,
                              GLOBAL const u8* RESTRICT indices, GLOBAL u32* fault, ScatterParams p) {
  SHARED Table tables[TABLES];
  LOCAL Table* table = tables + local_id() / 32;
  u32 me = local_id(), lane = me % 32, group = group_id(), first_bin = divmod(&group, p.column_groups) * BINS;
  u32 dim = (u32)p.list.lookup.dim, bins = min(dim - first_bin, (u32)BINS);
  Place at;
  at.column = group % p.columns;
  locate_column(&at, &p);
  NO_UNROLL for (u32 slot = lane; slot < bins + 32; slot += LESSER(GROUP_SIZE, 32)) table->totals[slot] = identity(&p), table->masks[slot] = 0;
  group_barrier();

  bool good = true;
  u32 begin = group / p.columns * p.chunk;
  indices += p.list.lookup.origin + at.indices + (begin + me) * p.list.step, updates += at.updates + (begin + me) * p.update_step;
  NO_UNROLL for (i32 left = min(p.chunk, p.list.count - begin); left > 0; left -= BATCH * GROUP_SIZE) {
    i64 index[BATCH];
    Element held[BATCH];
    UNROLL for (int i = 0; i < BATCH; i++, indices += GROUP_SIZE * p.list.step, updates += GROUP_SIZE * p.update_step) {
      bool live = i * GROUP_SIZE < left - (i32)me;
      index[i] = live ? load_index(indices, p.list.lookup.index_width) : 0;
      held[i] = live ? *(GLOBAL const Element*)updates : 0;
    }
    UNROLL for (int i = 0; i < BATCH; i++) {
      if (i * GROUP_SIZE >= left) break;
      good &= (u64)(index[i] + dim) < 2 * dim;
      u32 bin = (u32)index[i] + (index[i] < 0 ? dim : 0) - first_bin;
      add_round(table, bin < bins && i * GROUP_SIZE < left - (i32)me ? bin : bins + lane, decode(held[i], &p), &p);
    }
  }
  group_barrier();
  NO_UNROLL for (u32 bin = me; bin < bins; bin += GROUP_SIZE) {
    Wide total = tables[0].totals[bin];
    for (int t = 1; t < TABLES; t++) total = combine(total, tables[t].totals[bin], &p);
    if (partials) {
      partials[(u64)group * dim + first_bin + bin] = total;
    } else {
      deliver(dst + at.dst, first_bin + bin, total, &p);
    }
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
  if (me != 0) return;
  Place at;
  at.column = group_id() / dim;
  locate_column(&at, &p);
  deliver(dst + at.dst, group_id() % dim, total, &p);
}
