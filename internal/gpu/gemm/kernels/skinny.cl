// Products with few rows, which read b straight from memory. A run of work-items shares out k for a block of ROWS rows.
// The block has one column if b's vectors run along k, and a vector of columns if they run ACROSS it.

#include "sums.h"
#include "fold.h"

#define COLUMNS (ACROSS ? LANES : 1)
#define STEPS (ACROSS ? 1 : LANES)  // of k, in a vector of b
#define IN_FLIGHT 4

INLINE Wide add(Wide x, Wide y) { return x + y; }
DEFINE_FOLD(fold_sum, Wide, add)

// A Walk is the pieces of k that one work-item takes: every lanes'th, starting at its own lane.
typedef struct {
  GLOBAL const Element* a;
  GLOBAL const Element* b;
  i32 lane, lanes, rows, columns;
} Walk;

// add_vectors adds the products of count aligned vectors of b.
INLINE void add_vectors(Wide sum[ROWS][COLUMNS], const Product* p, Walk w, i32 count) {
  i64 step_a = ACROSS ? p->a.step : LANES, step_b = ACROSS ? p->b.step : LANES;
  w.a += w.lane * step_a;
  w.b += w.lane * step_b;
  NO_UNROLL for (i32 left = count - w.lane; left > 0; left -= IN_FLIGHT * w.lanes) {
    Vector y[IN_FLIGHT];
    UNROLL for (int i = 0; i < IN_FLIGHT; i++, w.b += w.lanes * step_b) y[i] = left > i * w.lanes ? load_vector(w.b) : zero_vector();
    UNROLL for (int i = 0; i < IN_FLIGHT; i++, w.a += w.lanes * step_a) {
      UNROLL for (int r = 0; r < ROWS; r++) {
        bool inside = left > i * w.lanes && r < w.rows;
#if ACROSS
        Wide x = widen(inside ? w.a[r * p->a.line] : 0);
        UNROLL for (int j = 0; j < LANES; j++) sum[r][j] += x * widen(lane_of(y[i], j));
#else
        Vector x = inside ? load_vector(w.a + r * p->a.line) : zero_vector();
        UNROLL for (int j = 0; j < LANES; j++) sum[r][0] += widen(lane_of(x, j)) * widen(lane_of(y[i], j));
#endif
      }
    }
  }
}

// add_steps adds the products of the steps from first to end, at any strides.
INLINE void add_steps(Wide sum[ROWS][COLUMNS], const Product* p, Walk w, i32 first, i32 end) {
  const int steps = ACROSS ? 2 : 8;
  w.a += (first + w.lane) * p->a.step;
  w.b += (first + w.lane) * p->b.step;
  NO_UNROLL for (i32 left = end - first - w.lane; left > 0; left -= steps * w.lanes) {
    UNROLL for (int i = 0; i < steps; i++, w.a += w.lanes * p->a.step, w.b += w.lanes * p->b.step) {
      bool inside = left > i * w.lanes;
      Wide y[COLUMNS];
      UNROLL for (int j = 0; j < COLUMNS; j++) y[j] = widen(inside && j < w.columns ? w.b[j * p->b.line] : 0);
      UNROLL for (int r = 0; r < ROWS; r++) {
        Wide x = widen(inside && r < w.rows ? w.a[r * p->a.line] : 0);
        UNROLL for (int j = 0; j < COLUMNS; j++) sum[r][j] += x * y[j];
      }
    }
  }
}

KERNEL_RESIDENT(ROWS == 1 ? 4 : 2) void skinny(OPERANDS, Product p) {
  SHARED Wide scratch[FOLD_SCRATCH];
  u32 lanes = 1 << p.lane_bits, lane = local_id() & (lanes - 1);
  u32 slab = product_group(&p) * (GROUP_SIZE >> p.lane_bits) + (local_id() >> p.lane_bits);
  u32 row = divmod(&slab, p.down) * ROWS, column = divmod(&slab, p.across) * COLUMNS;
  Block block = block_at(&p, slab, row, column);
  bool idle = slab >= p.splits * p.batches.value;

  Walk w = {a + block.a, b + block.b, (i32)lane, (i32)lanes, (i32)(p.m - row), (i32)(p.n - column)};
  Wide sum[ROWS][COLUMNS] = {{0}};
  if (!idle) {
    bool aligned = p.b.aligned && (ACROSS ? w.columns >= LANES : p.a.aligned && !p.a.across);
    i32 vectors = aligned ? block.depth / STEPS : 0;
    add_vectors(sum, &p, w, vectors);
    add_steps(sum, &p, w, vectors * STEPS, block.depth);
  }

  NO_UNROLL for (int r = 0; r < ROWS; r++) {
    UNROLL for (int j = 0; j < COLUMNS; j++) sum[0][j] = fold_sum(sum[0][j], lanes, scratch);
    if (lane == 0 && !idle) emit(out, partial, bias, other, &p, &block, r, 0, sum[0], COLUMNS);
    UNROLL for (int i = 1; i < ROWS; i++) {
      UNROLL for (int j = 0; j < COLUMNS; j++) sum[i - 1][j] = sum[i][j];
    }
  }
}
