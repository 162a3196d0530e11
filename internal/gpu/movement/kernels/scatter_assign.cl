// Writes the last update of each index. A row is a sorted entry, or if there are none, an update.

#include "element.h"
#include "scatter.h"

KERNEL void scatter_assign(SCATTER_POINTERS, GLOBAL const u64* RESTRICT entries, ScatterParams p) {
  Place at;
  if (!find_place(&at, &p)) return;
  indices += at.indices;
  bool good = true, last = true;
  u32 position = at.row;
  i64 index;
  if (entries) {
    index = entries[at.row] >> p.list.position_bits;
    position = position_of(entries[at.row], &p.list);
    last = at.row + 1 == p.rows || entries[at.row + 1] >> p.list.position_bits != index;
  } else {
    index = index_at(indices, &p.list, position, &good);
    for (u32 later = position + 1; later < p.rows; later++) last &= index_at(indices, &p.list, later, &good) != index;
  }
  if (last) store_element(dst + at.dst + index * p.list.lookup.stride, load_element(updates + at.updates + position * p.update_step));
  if (!good) raise_fault(fault);
}
