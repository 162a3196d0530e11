// What the kernels that sort dense rows share.

#include "index.h"
#include "order.h"

typedef struct {
  Order order;
  i64 src, src_positions, values, indices;  // where each starts
  i64 rows;
  Divisor length;
  u32 rows_per_group;  // in sort_tile
  Divisor chunks;      // of a row, in sort_pass
  u32 chunk;           // its length
  u32 shift;           // of the digit
  u32 last;            // whether this pass writes the results
} SortParams;
