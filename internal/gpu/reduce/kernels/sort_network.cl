// Sorts rows of up to 32 elements for each work-item, by a sorting network in registers. A group is one warp, and takes
// as many rows as fit. Each row has a power of two of slots. Elements have at most 4 bytes.
//
// The network sorts words of 32 bits: the high bits of a key, and then its position. Neighbours that tie in those bits
// are few in most data, and are put right one by one. Otherwise the network runs again, on the number of each run
// of ties, the low bits of the key, and the position.

#include "lines.h"
#include "prefix.h"
#include "sort.h"

#define ITEMS 32
#define SLOTS (GROUP_SIZE * ITEMS)
#define BATCH 8
#define PADDED(slot) ((slot) + (slot) / ITEMS)  // so that the work-items' runs start in different banks

DEFINE_EXCHANGE(exchange, u32)

INLINE void order_pair(u32* low, u32* high) {
  u32 lesser = min(*low, *high);
  *high = max(*low, *high), *low = lesser;
}

// sort_own is Batcher's odd-even merge sort.
INLINE void sort_own(u32* held) {
  UNROLL for (int level = 0; level < 5; level++) {
    UNROLL for (int step = 0; step < 5; step++) {
      int run = 1 << level, gap = run >> step;
      UNROLL for (int i = 0; i < ITEMS; i++) {
        if (gap > 0 && ((i & gap) == 0) == (step == 0) && (i ^ (i + gap)) < 2 * run) order_pair(held + i, held + (i + gap) % ITEMS);
      }
    }
  }
}

INLINE u32 keep(u32 own, u32 other, bool greater) { return greater ? max(own, other) : min(own, other); }

// merge_runs is a bitonic merge of two sorted runs, each of which some work-items hold.
INLINE void merge_runs(u32* held, u32 lanes, LOCAL u32* scratch) {
  UNROLL for (int i = 0; i < ITEMS / 2; i++) {
    u32 last = exchange(held[ITEMS - 1 - i], (2 * lanes - 1) % 32, scratch), first = exchange(held[i], (2 * lanes - 1) % 32, scratch);
    held[i] = keep(held[i], last, local_id() & lanes), held[ITEMS - 1 - i] = keep(held[ITEMS - 1 - i], first, local_id() & lanes);
  }
  NO_UNROLL for (u32 mask = lanes / 2; mask > 0; mask /= 2) {
    UNROLL for (int i = 0; i < ITEMS; i++) held[i] = keep(held[i], exchange(held[i], mask % 32, scratch), local_id() & mask);
  }
  UNROLL for (int step = 1; step <= 5; step++) {
    UNROLL for (int i = 0; i < ITEMS; i++) {
      if ((i & ITEMS >> step) == 0) order_pair(held + i, held + (i | ITEMS >> step));
    }
  }
}

INLINE u32 lowest_bit(u32 bits) { return 31 - leading_zeros(bits & -bits); }

// sort_ties is an insertion sort of the slots from first to last, by the whole keys of their row.
INLINE void sort_ties(LOCAL u32* words, u32 first, u32 last, LOCAL const u32* keys, u32 positions) {
  NO_UNROLL for (u32 next = first + 1; next <= last; next++) {
    u32 word = words[PADDED(next)], at = next;
    NO_UNROLL for (; at > first && keys[words[PADDED(at - 1)] & positions] > keys[word & positions]; at--) words[PADDED(at)] = words[PADDED(at - 1)];
    words[PADDED(at)] = word;
  }
}

KERNEL_RESIDENT(20) void sort_network(GLOBAL u8* RESTRICT values, GLOBAL i64* RESTRICT indices, GLOBAL const u8* RESTRICT src, SortParams p) {
  SHARED u32 keys[SLOTS], words[PADDED(SLOTS) + 1], ties[GROUP_SIZE + 1], scratch[GROUP_SIZE];
  u32 me = local_id(), length = p.length.value, width = p.order.width, bits = p.shift, positions = (1u << bits) - 1;
  i64 first_row = (i64)group_id() * p.rows_per_group, start = first_row * length;
  u32 count = (u32)LESSER(p.rows - first_row, (i64)p.rows_per_group) * length, spare = positions + 1 - length;
  src += (p.src + start) * width, values += (p.values + start) * width, indices += p.indices + start;

  NO_UNROLL for (u32 base = me; base < count; base += BATCH * GROUP_SIZE) {
    u32 held[BATCH];
    if (width == 4) {
      UNROLL for (int i = 0; i < BATCH; i++) held[i] = base + i * GROUP_SIZE < count ? ((GLOBAL const u32*)src + base)[i * GROUP_SIZE] : 0;
    } else {
      UNROLL for (int i = 0; i < BATCH; i++) held[i] = (u32)load_any(src, min(base + i * GROUP_SIZE, count - 1), width == 2 ? 2 : 1);
    }
    UNROLL for (int i = 0; i < BATCH; i++) {
      u32 at = base + i * GROUP_SIZE, slot = at + divide(at, p.length) * spare, key = keys[at] = short_key(held[i], &p.order);
      if (at < count) words[PADDED(slot)] = (key << (32 - 8 * width) & ~positions) | (slot & positions);
    }
  }

  u32 row_start = (me * ITEMS >> bits) * length, rank = me * ITEMS & positions;
  i32 left = row_start < count ? length - rank : 0;  // the elements of the row from this work-item's first on
  LOCAL u32* own = words + PADDED(me * ITEMS);
  NO_UNROLL for (bool exact = width < 4;; exact = true) {
    u32 held[ITEMS], tied = 0;  // a bit for each word that ties with the next
    group_barrier();
    UNROLL for (int i = 0; i < ITEMS; i++) held[i] = i < left ? own[i] : ~0u;
    sort_own(held);
    NO_UNROLL for (u32 lanes = 1; lanes * ITEMS <= positions; lanes *= 2) merge_runs(held, lanes, scratch);
    UNROLL for (int i = 0; i < ITEMS; i++) own[i] = held[i];
    group_barrier();
    if (exact) break;

    UNROLL for (int i = 0; i < ITEMS; i++) {
      if ((held[i] ^ (i + 1 < ITEMS ? held[(i + 1) % ITEMS] : left > ITEMS ? own[ITEMS + 1] : 0)) <= positions) tied |= 1u << i;
    }
    if (left <= ITEMS) tied &= left > 0 ? (1u << (left - 1)) - 1 : 0;
    ties[me] = tied;
    group_barrier();
    u32 starts = ~(tied << 1 | (me > 0 ? ties[me - 1] >> 31 : 0)), totals;
    bool has_long_run = tied & tied >> 1 & tied >> 2 & tied >> 3;
    u32 run = exclusive_sum(count_ones(starts) | has_long_run << 16, &totals, scratch) & 0xffff;
    if (totals >> 16 == 0) {
      u64 onward = (u64)(left > ITEMS ? ties[me + 1] : 0) << 32 | tied;
      NO_UNROLL for (starts &= tied; starts != 0; starts &= starts - 1) {
        u32 i = lowest_bit(starts), first = me * ITEMS + i;
        sort_ties(words, first, first + lowest_bit(~(u32)(onward >> i)), keys + row_start, positions);
      }
      break;
    }
    _Pragma("unroll 4") for (i32 i = 0; i < min(left, ITEMS); i++) {
      u32 position = own[i] & positions;
      run += starts >> i & 1;
      own[i] = (run << bits | (keys[row_start + position] & positions)) << bits | position;
    }
  }

  group_barrier();
  _Pragma("unroll 4") for (u32 at = me; at < count; at += GROUP_SIZE) {
    u32 row = divide(at, p.length), position = words[PADDED(at + row * spare)] & positions, from = row * length + position, element;
    if (!short_element(&element, keys[from], &p.order)) element = (u32)load_any(src, from, min(width, 4u));
    store_any(values, at, min(width, 4u), element);
    indices[at] = position;
  }
}
