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
  i32 overlap;    // rows shared with the tile above, so that a tile can start at a multiple of as many
  Divisor across, down;
  Axes batch;
  Strides strides[2];
} TilesParams;

typedef struct { i32 row, column; } Corner;

// A Cell is where one of a tile's vectors comes from. Those outside the matrix repeat its edge.
typedef struct { i32 offset, column; } Cell;

INLINE Cell find_cell(u32 n, i32 origin, Corner corner, const TilesParams* p) {
  Cell cell;
  i32 row = min(max(corner.row + (i32)(n >> p->row_shift), 0), p->rows - 1);
  cell.column = min(corner.column + (i32)(n & ((1 << p->row_shift) - 1)) * LANES, (p->columns - 1) & -LANES);
  cell.offset = origin + row * p->src_pitch + cell.column * p->src_step;
  return cell;
}

INLINE u32 tile_pitch(const TilesParams* p) { return (4 << p->row_shift) + 1; }

INLINE void put_cell(LOCAL u32* tile, u32 n, uint4 v, const TilesParams* p) {
  LOCAL u32* words = tile + 4 * n + (n >> p->row_shift);
  words[0] = v.x, words[1] = v.y, words[2] = v.z, words[3] = v.w;
}

// fill_by_vectors reports whether it could read all of this work-item's cells.
INLINE bool fill_by_vectors(LOCAL u32* tile, GLOBAL const u8* src, i32 origin, Corner corner, const TilesParams* p) {
  Interior interior = interior_of(src, p->origins.src_low, p->origins.src_high);
  bool whole = true;
  NO_UNROLL for (u32 first = local_id(); first < TILE; first += DEPTH * GROUP_SIZE) {
    Window windows[DEPTH];
    UNROLL for (int i = 0; i < DEPTH; i++) {
      load_window(&windows[i], src, find_cell(first + i * GROUP_SIZE, origin, corner, p).offset, interior);
      whole &= windows[i].whole;
    }
    UNROLL for (int i = 0; i < DEPTH; i++) put_cell(tile, first + i * GROUP_SIZE, window_vector(&windows[i], 0), p);
  }
  return whole;
}

// fill_aligned is fill_by_vectors for rows that are whole aligned vectors.
INLINE void fill_aligned(LOCAL u32* tile, GLOBAL const u8* src, i32 origin, Corner corner, const TilesParams* p) {
  NO_UNROLL for (u32 first = local_id(); first < TILE; first += 2 * DEPTH * GROUP_SIZE) {
    uint4 held[2 * DEPTH];
    UNROLL for (int i = 0; i < 2 * DEPTH; i++) held[i] = load16(src + find_cell(first + i * GROUP_SIZE, origin, corner, p).offset);
    UNROLL for (int i = 0; i < 2 * DEPTH; i++) put_cell(tile, first + i * GROUP_SIZE, held[i], p);
  }
}

INLINE void fill_by_elements(LOCAL u32* tile, GLOBAL const u8* src, i32 origin, Corner corner, const TilesParams* p) {
  NO_UNROLL for (u32 n = local_id(); n < TILE; n += GROUP_SIZE) {
    Cell cell = find_cell(n, origin, corner, p);
    put_cell(tile, n, load_lanes(src, cell.offset, p->src_step, 0, (p->columns - cell.column) * WIDTH), p);
  }
}

INLINE void fill_tile(LOCAL u32* tile, GLOBAL const u8* src, i32 origin, Corner corner, const TilesParams* p) {
  bool adjacent = p->src_step == WIDTH;
  if (adjacent && ((misalignment(src + origin) | p->src_pitch | p->columns * WIDTH) & 15) == 0) {
    fill_aligned(tile, src, origin, corner, p);
  } else if (!adjacent || !fill_by_vectors(tile, src, origin, corner, p)) {
    fill_by_elements(tile, src, origin, corner, p);
  }
}

// read_column returns LANES elements of a tile, from one of them downwards.
INLINE uint4 read_column(LOCAL const u32* tile, u32 pitch, u32 row, u32 column) {
  LOCAL const u8* top = (LOCAL const u8*)(tile + row * pitch) + column * WIDTH;
  u32 words[4], down = 4 * pitch;
  UNROLL for (int w = 0; w < 4; w++) {
    LOCAL const u8* at = top + 4 * w / WIDTH * down + 4 * w % WIDTH;
#if WIDTH == 1
    words[w] = permute_bytes(permute_bytes(at[0], at[down], 0x40), permute_bytes(at[2 * down], at[3 * down], 0x40), 0x5410);
#elif WIDTH == 2
    words[w] = permute_bytes(*(LOCAL const u16*)at, *(LOCAL const u16*)(at + down), 0x5410);
#else
    words[w] = *(LOCAL const u32*)at;
#endif
  }
  return make_uint4(words[0], words[1], words[2], words[3]);
}

INLINE void drain_tile(LOCAL const u32* tile, GLOBAL u8* dst, Corner corner, const TilesParams* p) {
  u32 tile_columns = LANES << p->row_shift, tile_rows = TILE >> p->row_shift, run = 1 << p->run_shift;
  NO_UNROLL for (u32 n = local_id(); n < TILE; n += GROUP_SIZE) {
    u32 column = n >> p->run_shift & (tile_columns - 1);
    u32 vector = (n / LANES >> p->row_shift & -run) + (n & (run - 1));
    if (corner.column + (i32)column >= p->columns || vector * LANES + p->overlap >= tile_rows) continue;
    GLOBAL u8* line = dst + (corner.column + (i32)column) * p->dst_pitch;
    u32 row = vector * LANES + p->overlap - ((u32)(size_t)line / WIDTH & (max(p->overlap, 1) - 1));
    i32 start = (corner.row + (i32)row) * WIDTH;
    if (start <= -16 || start >= p->rows * WIDTH) continue;
    store_clipped(line + start, read_column(tile, tile_pitch(p), row, column), -start, p->rows * WIDTH - start);
  }
}

KERNEL void copy_tiles(COPY_POINTERS, TilesParams p) {
  SHARED u32 tile[5 * TILE];
  u32 position = group_id();
  Corner corner;
  corner.row = divmod(&position, p.down) * ((TILE >> p.row_shift) - p.overlap) - p.overlap;
  corner.column = divmod(&position, p.across) * (LANES << p.row_shift);
  i32 at[2];
  locate(position, &p.batch, p.strides, 2, at);
  fill_tile(tile, src + source_origin(p.origins, shift), at[1], corner, &p);
  group_barrier();
  drain_tile(tile, dst + p.origins.dst + at[0], corner, &p);
}
