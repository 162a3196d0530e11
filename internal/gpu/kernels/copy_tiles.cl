// Transposes through a tile of shared memory, with 16-byte accesses on both sides at any alignment.
// A row of the source is a column of the destination.

#define WINDOW 1

#include "rows.h"
#include "window.h"

// A tile holds TILE vectors, in rows of 1 << row_shift. One word after each row staggers the banks.
typedef struct {
  Origins origins;
  i32 rows, columns;
  i32 src_pitch, src_step, dst_pitch;
  u32 row_shift;
  u32 run_shift;  // neighbouring work-items write 1 << run_shift vectors in a run
  i32 overlap;    // rows shared with the tile above, so that each tile can write aligned vectors
  Divisor across, down;
  Axes batch;
  Strides strides[2];
} TilesParams;

typedef struct { i32 row, column; } Corner;

INLINE u32 tile_pitch(const TilesParams* p) { return (4 << p->row_shift) + 1; }

INLINE void fill_tile(LOCAL u32* tile, GLOBAL const u8* src, i32 origin, Corner corner, const TilesParams* p) {
  Interior interior = interior_of(src, p->origins);
  NO_UNROLL for (u32 first = local_id(); first < TILE; first += DEPTH * GROUP_SIZE) {
    Window windows[DEPTH];
    i32 offsets[DEPTH], columns[DEPTH];
    UNROLL for (int i = 0; i < DEPTH; i++) {
      u32 n = first + i * GROUP_SIZE;
      i32 row = min(max(corner.row + (i32)(n >> p->row_shift), 0), p->rows - 1);
      columns[i] = min(corner.column + (i32)(n & ((1 << p->row_shift) - 1)) * LANES, (p->columns - 1) & -LANES);
      offsets[i] = origin + row * p->src_pitch + columns[i] * p->src_step;
      load_window(&windows[i], src, offsets[i], interior);
    }
    UNROLL for (int i = 0; i < DEPTH; i++) {
      u32 n = first + i * GROUP_SIZE;
      Vector v;
      v.whole = window_vector(&windows[i], 0);
      if (!windows[i].whole || p->src_step != WIDTH) {
        v.whole = load_lanes(src, offsets[i], p->src_step, 0, (p->columns - columns[i]) * WIDTH);
      }
      UNROLL for (int w = 0; w < 4; w++) tile[4 * n + (n >> p->row_shift) + w] = v.word[w];
    }
  }
}

// read_column returns LANES elements of a tile, from one of them downwards.
INLINE uint4 read_column(LOCAL const u32* tile, u32 pitch, u32 row, u32 column) {
  Vector v;
#if WIDTH < 4
  LOCAL const Element* top = (LOCAL const Element*)(tile + row * pitch) + column;
  UNROLL for (int j = 0; j < LANES; j++) v.lane[j] = top[j * pitch * (4 / WIDTH)];
#else
  LOCAL const u32* top = tile + row * pitch + column * (WIDTH / 4);
  UNROLL for (int w = 0; w < 4; w++) v.word[w] = top[w / (WIDTH / 4) * pitch + w % (WIDTH / 4)];
#endif
  return v.whole;
}

INLINE void drain_tile(LOCAL const u32* tile, GLOBAL u8* dst, Corner corner, const TilesParams* p) {
  u32 tile_columns = LANES << p->row_shift, tile_rows = TILE >> p->row_shift, run = 1 << p->run_shift;
  _Pragma("unroll 2") for (u32 n = local_id(); n < TILE; n += GROUP_SIZE) {
    u32 column = n >> p->run_shift & (tile_columns - 1);
    u32 vector = (n / LANES >> p->row_shift & -run) + (n & (run - 1));
    if (corner.column + (i32)column >= p->columns || vector * LANES + p->overlap >= tile_rows) continue;
    GLOBAL u8* line = dst + (corner.column + (i32)column) * p->dst_pitch;
    u32 row = vector * LANES + p->overlap - misalignment(line) / WIDTH;
    i32 start = (corner.row + (i32)row) * WIDTH;
    if (start >= p->rows * WIDTH) continue;
    store_clipped(line + start, read_column(tile, tile_pitch(p), row, column), -start, p->rows * WIDTH - start);
  }
}

KERNEL void copy_tiles(COPY_POINTERS, TilesParams p) {
  SHARED u32 tile[5 * TILE];
  u32 position = group_id();
  Corner corner;
  corner.column = peel(&position, p.across) * (LANES << p.row_shift);
  corner.row = peel(&position, p.down) * ((TILE >> p.row_shift) - p.overlap) - p.overlap;
  i32 at[2];
  locate(position, &p.batch, p.strides, 2, at);
  fill_tile(tile, src + source_origin(p.origins, shift), at[1], corner, &p);
  group_barrier();
  drain_tile(tile, dst + p.origins.dst + at[0], corner, &p);
}
