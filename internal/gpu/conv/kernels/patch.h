// A patch is the part of the input that a tile of outputs needs. Shared memory holds it as [block][image][row][column],
// in cells of 16 bytes, so every tap reads the same cells at its own distance. patch.go plans it.

#include "blocks.h"

// Along each axis the cells are dealt into phases, within which they lie one stride of the window apart.
// Neighbouring outputs then read neighbouring cells, whatever the stride.
typedef struct {
  Divisor tile, tiles;            // places in a tile, and tiles in an image
  Divisor phases, extent, cells;  // extent is the cells in a phase
  u32 phase_pixels;               // from one phase to the next
  u32 tap_phases;                 // from one tap to the next
} PatchAxis;

typedef struct {
  PatchAxis y, x;
  Divisor cells;  // in a block
  u32 images;
} Patch;

// A Place is an output pixel.
typedef struct { u32 image, y, x; } Place;

// place_in returns the n'th place of a tile, relative to its first.
INLINE Place place_in(const Patch* patch, u32 n) {
  u32 x = divmod(&n, patch->x.tile), y = divmod(&n, patch->y.tile);
  return {n, y, x};
}

INLINE u32 cell_at(const Patch* patch, u32 image, u32 y, u32 x) {
  return (image * patch->y.cells.value + y) * patch->x.cells.value + x;
}

INLINE u32 cell_of_tap(PatchAxis a, u32 tap) {
  u32 along = tap * a.tap_phases, phase = divmod(&along, a.phases);
  return phase * a.extent.value + along;
}

INLINE u32 pixel_of_cell(PatchAxis a, WindowAxis s, u32 first_place, u32 cell) {
  u32 along = divmod(&cell, a.extent);
  return start_of(s, first_place + along) + cell * a.phase_pixels;
}

#define NOWHERE (-0x7fffffff - 1)

// list_sources finds the offset in the input of each cell of a block.
INLINE void list_sources(i32* sources, const Patch* patch, const Layer* l, Place first) {
  for (u32 cell = local_id(); cell < patch->cells.value; cell += GROUP_SIZE) {
    u32 image = cell, x = pixel_of_cell(patch->x, l->x, first.x, divmod(&image, patch->x.cells));
    u32 y = pixel_of_cell(patch->y, l->y, first.y, divmod(&image, patch->y.cells));
    image += first.image;
    sources[cell] = x < l->x.size && y < l->y.size && image < l->images ? offset_in(l->in, image, 0, y, x) : NOWHERE;
  }
}

// list_units finds the distance in bytes from the cell of a place to that of each of its units.
INLINE void list_units(u32* distances, u32 count, const Patch* patch, const Layer* l) {
  for (u32 unit = local_id(); unit < count; unit += GROUP_SIZE) {
    u32 block = unit, x = cell_of_tap(patch->x, divmod(&block, l->x.taps)), y = cell_of_tap(patch->y, divmod(&block, l->y.taps));
    distances[unit] = 16 * (block * patch->cells.value + cell_at(patch, 0, y, x));
  }
}

// load_channel returns one of the first present channels of a pixel, or else 0.
// Left to itself, the compiler works out each address from the start, at twice the cost.
INLINE T load_channel(const T* pixel, i32 stride, int channel, i32 present) {
  T bits;
  asm("{ .reg .pred p; .reg .u64 a; setp.lt.s32 p, %3, %4; mad.wide.s32 a, %2, %5, %1; mov.b16 %0, 0; @p ld.global.nc.b16 %0, [a]; }"
      : "=h"(bits) : "l"(pixel), "r"(stride), "r"(channel), "r"(present), "r"(2 * channel));
  return bits;
}

#define CELLS_IN_FLIGHT 4

// stage_patch fills the cells for the first channels of in.
INLINE void stage_patch(uint4* cells, const T* RESTRICT in, u32 channels, const i32* sources, const Patch* patch, const Layer* l) {
  u32 count = (channels + 7) / 8 * patch->cells.value;
  NO_UNROLL for (u32 first = local_id(); first < count; first += CELLS_IN_FLIGHT * GROUP_SIZE) {
    T pixels[CELLS_IN_FLIGHT][8];
    UNROLL for (int i = 0; i < CELLS_IN_FLIGHT; i++) {
      u32 block = first + i * GROUP_SIZE;
      i32 source = sources[divmod(&block, patch->cells)], present = source == NOWHERE ? 0 : channels - 8 * block;
      const T* pixel = in + (i32)(source + 8 * block * l->in.channel);
      UNROLL for (int c = 0; c < 8; c++) pixels[i][c] = load_channel(pixel, l->in.channel, c, present);
    }
    UNROLL for (int i = 0; i < CELLS_IN_FLIGHT; i++) {
      VECTOR_OF(T) cell;
      UNROLL for (int c = 0; c < 8; c++) cell.lane[c] = pixels[i][c];
      if (first + i * GROUP_SIZE < count) cells[first + i * GROUP_SIZE] = cell.whole;
    }
  }
}

// copy_patch is stage_patch for images whose channels are last, in aligned vectors. Each of those is a cell.
INLINE void copy_patch(uint4* cells, const T* in, u32 channels, const i32* sources, const Patch* patch) {
  u32 blocks = (channels + 7) / 8;
  NO_UNROLL for (u32 i = local_id(); i < blocks * patch->cells.value; i += GROUP_SIZE) {
    u32 cell = i / blocks, block = i - cell * blocks;
    i32 source = sources[cell];
    copy_async(shared_address(cells + block * patch->cells.value + cell), in + (source == NOWHERE ? 0 : source + 8 * (i32)block),
               source == NOWHERE ? 0 : min(2 * (channels - 8 * block), 16));
  }
  commit_copies();
  AWAIT_COPIES(0);
}
