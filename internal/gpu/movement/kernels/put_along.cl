// For a scatter in which every line has many indices of its own. A work-item takes one update. Distances are in bytes.

#include "any_width.h"
#include "index.h"
#include "lookup.h"

enum { DST, UPDATES, INDICES, WINNERS, OPERANDS };

enum {
  COMPETE,  // each element of the table of winners gets the number of its last update
  ASSIGN,   // those updates are written
  FLATTEN   // the updates are listed in order, each with its place in the destination, for a scatter of one line
};

typedef struct {
  Lookup lookup;
  i64 dst, updates, winners;  // where the walk starts in each
  i64 winner_stride;          // from one index to the next
  i64 index_step;             // from an update to the next in its line
  u32 count, width, stage;
  Divisor inner, line;  // the updates from one to the next in a line, and those in a line
  Axes axes;
  Strides strides[OPERANDS];
} PutParams;

// table holds the winners, or gets the places.
KERNEL void put_along(GLOBAL u8* RESTRICT dst, GLOBAL const u8* RESTRICT updates, GLOBAL const u8* RESTRICT indices, GLOBAL u32* fault,
                      GLOBAL u8* table, PutParams p) {
  u32 number = global_id();
  if (number >= p.count) return;
  i32 at[OPERANDS];
  locate(number, &p.axes, p.strides, OPERANDS, at);
  indices += p.lookup.origin + at[INDICES];
  i64 given = load_index(indices, p.lookup.index_width), index = given;
  bool good = true;
  resolve(&index, &p.lookup, &good);
  if (!good) raise_fault(fault);
  GLOBAL u32* winner = (GLOBAL u32*)(table + p.winners + at[WINNERS] + index * p.winner_stride);
  if (p.stage == COMPETE) {
    // A run of equal indices would otherwise queue up at one address.
    u32 outer = divide(number, p.inner);
    bool is_last = divmod(&outer, p.line) + 1 == p.line.value;
    if (is_last || load_index(indices + p.index_step, p.lookup.index_width) != given) atomic_max_u32(winner, number);
    return;
  }
  i64 to = p.dst + at[DST] + index * p.lookup.stride;
  if (p.stage == FLATTEN) {
    ((GLOBAL i64*)table)[number] = to >> (31 - leading_zeros(p.width));
    to = (i64)number * p.width;
  } else if (*winner != number) {
    return;
  }
  updates += p.updates + at[UPDATES];
  if (p.width == 16) store_any(dst + to, 1, 8, load_any(updates, 1, 8));
  store_any(dst + to, 0, min(p.width, 8u), load_any(updates, 0, min(p.width, 8u)));
}
