// A group computes a square tile of the result, from panels of DEPTH steps of k that it stages in shared memory.
// A work-item holds about SPAN×SPAN sums.

#include "sums.h"
#include "cascade.h"

// tileSide in tiled.go mirrors these.
#define ACROSS (GROUP_SIZE >= 256 ? 16 : GROUP_SIZE >= 64 ? 8 : GROUP_SIZE >= 16 ? 4 : GROUP_SIZE >= 4 ? 2 : 1)
#define TILE GREATER(ACROSS * SPAN, 8)

#define DOWN (GROUP_SIZE / ACROSS)
#define ROWS (TILE / DOWN)
#define COLUMNS (TILE / ACROSS)

// A work-item's rows and columns come in runs that it reads at once.
#define RUN (WIDTH == 8 ? 2 : 4)
#define ROW_RUN LESSER(RUN, ROWS)

#define PITCH (TILE + RUN)  // the padding spreads a transposing store over the banks
#define PANEL (DEPTH * PITCH)
#define VECTORS (TILE * DEPTH / LANES)
#define FETCHES ((VECTORS + GROUP_SIZE - 1) / GROUP_SIZE)

// Small tiles of floats leave registers for a second set of sums, which takes over from the first every ACCUM_LENGTH steps.
#define CARRIES (SPAN == 4 && WIDTH < 8 && FORMAT != INTEGER)

INLINE u32 spread(u32 i, u32 owner, u32 owners, u32 run) { return (i / run * owners + owner) * run + i % run; }

// A Feed is one work-item's share in staging a factor.
typedef struct {
  GLOBAL const Element* next[FETCHES];
  Vector fetched[FETCHES];
} Feed;

INLINE u32 slot_of(int fetch) { return fetch * GROUP_SIZE + local_id(); }
INLINE bool takes_part(int fetch) { return VECTORS % GROUP_SIZE == 0 || slot_of(fetch) < VECTORS; }
INLINE i32 line_of(const Matrix* x, u32 slot) { return x->across ? slot % (TILE / LANES) * LANES : slot / (DEPTH / LANES); }
INLINE i32 step_of(const Matrix* x, u32 slot) { return x->across ? slot / (TILE / LANES) : slot % (DEPTH / LANES) * LANES; }

INLINE void start_feed(Feed* feed, GLOBAL const Element* first, const Matrix* x) {
  UNROLL for (int i = 0; i < FETCHES; i++) feed->next[i] = first + line_of(x, slot_of(i)) * x->line + step_of(x, slot_of(i)) * x->step;
}

// fetch reads the next panel into registers. lines and depth are what is left of the factor. An inner panel needs no checks.
INLINE void fetch(Feed* feed, const Matrix* x, i32 lines, i32 depth, bool inner) {
  UNROLL for (int i = 0; i < FETCHES; i++) {
    if (!takes_part(i)) break;
    if (inner) {
      feed->fetched[i] = load_vector(feed->next[i]);
    } else {
      i32 lines_left = lines - line_of(x, slot_of(i)), depth_left = depth - step_of(x, slot_of(i));
      i32 count = min(lines_left, depth_left) <= 0 ? 0 : x->across ? lines_left : depth_left;
      feed->fetched[i] = gather(feed->next[i], x->across ? x->line : x->step, count);
    }
    feed->next[i] += DEPTH * x->step;
  }
}

INLINE void stage(LOCAL Wide* panel, const Feed* feed, const Matrix* x) {
  UNROLL for (int i = 0; i < FETCHES; i++) {
    if (!takes_part(i)) break;
    u32 slot = slot_of(i);
    if (x->across) {
      LOCAL Wide* first = panel + slot / (TILE / LANES) * PITCH + slot % (TILE / LANES) * LANES;
      UNROLL for (int j = 0; j < LANES; j++) first[j] = widen(lane_of(feed->fetched[i], j));
    } else {
      LOCAL Wide* first = panel + slot % (DEPTH / LANES) * LANES * PITCH + slot / (DEPTH / LANES);
      UNROLL for (int j = 0; j < LANES; j++) first[j * PITCH] = widen(lane_of(feed->fetched[i], j));
    }
  }
}

INLINE void multiply(Wide sum[ROWS][COLUMNS], LOCAL const Wide* panel_a, LOCAL const Wide* panel_b, u32 down, u32 across) {
  UNROLL for (int step = 0; step < DEPTH; step++) {
    Wide x[ROWS], y[COLUMNS];
    UNROLL for (int i = 0; i < ROWS; i++) x[i] = panel_a[step * PITCH + spread(i, down, DOWN, ROW_RUN)];
    UNROLL for (int j = 0; j < COLUMNS; j++) y[j] = panel_b[step * PITCH + spread(j, across, ACROSS, RUN)];
    UNROLL for (int i = 0; i < ROWS; i++) {
      UNROLL for (int j = 0; j < COLUMNS; j++) sum[i][j] += x[i] * y[j];
    }
  }
}

INLINE void add_and_clear(Wide into[ROWS][COLUMNS], Wide from[ROWS][COLUMNS]) {
  UNROLL for (int i = 0; i < ROWS; i++) {
    UNROLL for (int j = 0; j < COLUMNS; j++) into[i][j] += from[i][j], from[i][j] = 0;
  }
}

KERNEL_RESIDENT(2) void tiled(OPERANDS, Product p) {
  SHARED Wide panels[4 * PANEL] ALIGNED(16);  // those of a and b, twice: one pair is filled while the other is read
  Block block = tile_of_group(&p, TILE);
  u32 down = local_id() / ACROSS, across = local_id() % ACROSS;
  i32 rows = p.m - block.row, columns = p.n - block.column;
  bool inner_a = p.a.aligned && rows >= TILE, inner_b = p.b.aligned && columns >= TILE;
  Feed feed_a, feed_b;
  start_feed(&feed_a, a + block.a, &p.a);
  start_feed(&feed_b, b + block.b, &p.b);
  Wide sum[ROWS][COLUMNS] = {{0}}, carried[ROWS][COLUMNS] = {{0}};

  fetch(&feed_a, &p.a, rows, block.depth, false);
  fetch(&feed_b, &p.b, columns, block.depth, false);
  u32 pair = 0;
  NO_UNROLL for (i32 depth = block.depth; depth > 0; pair ^= 2 * PANEL) {
    stage(panels + pair, &feed_a, &p.a);
    stage(panels + pair + PANEL, &feed_b, &p.b);
    group_barrier();
    depth -= DEPTH;
    fetch(&feed_a, &p.a, rows, depth, inner_a && depth >= DEPTH);
    fetch(&feed_b, &p.b, columns, depth, inner_b && depth >= DEPTH);
    multiply(sum, panels + pair, panels + pair + PANEL, down, across);
    if (CARRIES && (block.depth - depth) % ACCUM_LENGTH == 0) add_and_clear(carried, sum);
  }
  if (CARRIES) add_and_clear(sum, carried);

  // Rows move up to be emitted, so that the sums stay in registers without a copy of the activations for each.
  NO_UNROLL for (int row = 0; row < ROWS; row++) {
    UNROLL for (int j = 0; j < COLUMNS; j += RUN) {
      emit(out, partial, bias, other, &p, &block, spread(row, down, DOWN, ROW_RUN), spread(j, across, ACROSS, RUN), &sum[0][j], RUN);
    }
    UNROLL for (int i = 1; i < ROWS; i++) {
      UNROLL for (int j = 0; j < COLUMNS; j++) sum[i - 1][j] = sum[i][j];
    }
  }
}
