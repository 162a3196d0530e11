// What the kernels that sort dense rows share.

#include "index.h"
#include "order.h"

typedef struct {
  Order order;
  i64 src, keys, src_positions, values, indices;  // where each starts
  i64 rows;
  Divisor length;
  u32 rows_per_group;     // in sort_tile and sort_network
  Divisor tiles, chunks;  // of a row, in sort_pass
  Divisor chunk;          // the tiles in one
  u32 shift;              // of the digit; in sort_network, the bits of a position
} SortParams;
