// The kernels in which a work-item finds the place of one element by comparing it with others.

#include "sort.h"

// sort_short counts the elements of a row that come before each.
KERNEL void sort_short(GLOBAL u8* RESTRICT values, GLOBAL i64* RESTRICT indices, GLOBAL const u8* RESTRICT src, SortParams p) {
  u32 row = global_id(), own = divmod(&row, p.length), start = global_id() - own, rank = 0;
  if (row >= p.rows) return;
  u64 key = key_at(src, p.src + start + own, &p.order);
  NO_UNROLL for (u32 i = 0; i < p.length.value; i++) {
    u64 other = key_at(src, p.src + start + i, &p.order);
    rank += other < key || (other == key && i < own);
  }
  store_any(values, p.values + start + rank, p.order.width, load_any(src, p.src + start + own, p.order.width));
  indices[p.indices + start + rank] = own;
}

typedef struct {
  Order order;
  i64 places, sorted, values;  // where each starts
  i64 length;                  // of sorted
  u32 count, rightmost;
} SearchParams;

KERNEL void search_sorted(GLOBAL i64* RESTRICT places, GLOBAL const u8* RESTRICT sorted, GLOBAL const u8* RESTRICT values, SearchParams p) {
  if (global_id() >= p.count) return;
  u64 key = key_at(values, p.values + global_id(), &p.order);
  i64 low = 0;
  NO_UNROLL for (u64 left = p.length; left > 0; left /= 2) {
    u64 member = key_at(sorted, p.sorted + low + left / 2, &p.order);
    if (member < key || (p.rightmost && member == key)) low += left - left / 2;
  }
  places[p.places + global_id()] = low;
}
