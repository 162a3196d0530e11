// A batch of products out = activation(a·bᵀ + bias), where a is m×k and b is n×k. launch.go fills in these structs.

#include "index.h"
#include "combine.h"

// ACTIVATE_WITH applies the activation to count sums x, and combines them with y.
#define ACTIVATE_WITH(activate, x, y, count, p)                                 \
  if ((p).combine == ADD_THEN_ACTIVATE) {                                       \
    UNROLL for (int j = 0; j < count; j++) x[j] += y[j];                        \
  }                                                                             \
  activate(x, count, (p).activation);                                           \
  if ((p).combine > ADD_THEN_ACTIVATE) {                                        \
    UNROLL for (int j = 0; j < count; j++) x[j] = (p).combine == ACTIVATE_THEN_ADD ? x[j] + y[j] : x[j] * y[j]; \
  }

// Element j of line i is at origin + i·line + j·step.
typedef struct {
  i64 origin, line, step;
  u32 across;   // vectors run across the lines, not along them
  u32 aligned;  // vectors are dense, and start at multiples of 16 bytes
} Matrix;

typedef struct {
  Matrix out, a, b, bias;
  i64 other;  // its origin less out's, whose strides it has
  u32 m, n, k, activation, combine;
  u32 splits, split_depth;  // of k; if there are several, sum_splits finishes their sums
  u32 lane_bits;          // 2^lane_bits work-items share a block of a skinny product
  Divisor down, across;   // the blocks in one product
  Divisor batches;
  Axes batch;
  Strides batch_strides[3];
  u32 first_group;    // of this launch, where a product takes several
  u32 prefetch_step;  // for dots: the bytes of b between the places that work-items prefetch
} Product;

INLINE u32 product_group(const Product* p) { return p->first_group + group_id(); }

// A Block is a piece of one product's result, over one split of k.
typedef struct {
  u32 row, column, depth;
  u32 slab;       // numbers the products of every split
  i64 out, a, b;  // the offsets of the product's result, and of the block's first factors
} Block;

INLINE Block block_at(const Product* p, u32 slab, u32 row, u32 column) {
  u32 split = slab;
  i32 offsets[3];
  locate(divmod(&split, p->batches), &p->batch, p->batch_strides, 3, offsets);
  u32 first = split * p->split_depth;
  Block block = {row, column, min(p->split_depth, p->k - first), slab, p->out.origin + offsets[0],
                 p->a.origin + offsets[1] + row * p->a.line + first * p->a.step,
                 p->b.origin + offsets[2] + column * p->b.line + first * p->b.step};
  return block;
}

// tile_of_group deals out tiles in bands, so that those which run together share their factors in the cache.
INLINE Block tile_of_group(const Product* p, u32 side) {
  const u32 band = 16;
  u32 slab = product_group(p), column = divmod(&slab, p->across), row = divmod(&slab, p->down);
  u32 top = row / band * band, rows = min(band, p->down.value - top), place = (row - top) * p->across.value + column;
  return block_at(p, slab, (top + place % rows) * side, place / rows * side);
}

// partial_offset is the place of a sum among those that sum_splits reads.
INLINE u32 partial_offset(const Product* p, u32 slab, u32 row, u32 column) { return (slab * p->m + row) * p->n + column; }
