// Loads a factor of mainloop.h by TMA. The groups that share its lines each fetch a part, and send it to all.

#include "mainloop.h"

// A Factor is a batch of matrices. Its map has the axes k and lines, the dense one first, and then the batch's.
typedef struct {
  u64 hint;       // for the L2 cache
  u32 varies[3];  // 1 for each axis of the batch along which it is not broadcast
} Factor;

template <bool IS_B> struct FactorLoader {
  const TensorMap* map;
  u64 hint;
  u32 across, lines, box_lines, boxes, offset;
  u16 ranks = 0;  // of the groups that share it, or 0 if this one is alone
  i32 line, k, batch[3];

  // It loads so many of the tile's lines.
  __device__ FactorLoader(const TensorMap& m, const Factor& f, const Tile& t, const Pipeline& pipe, u32 lines = IS_B ? TILE_N : TILE_M)
      : map(&m), hint(f.hint), lines(lines) {
    const Schedule& s = pipe.schedule;
    u32 bits = IS_B ? s.down_bits : s.across_bits, part = IS_B ? pipe.down : pipe.across, apart = IS_B ? 0 : s.down_bits;
    NO_UNROLL for (u32 i = 0; bits > 0 && i < 1 << bits; i++) ranks |= 1 << cluster_rank() + (i - part << apart);
    across = IS_B ? b_across() : a_across(), box_lines = across ? 64 : lines >> bits, boxes = across ? lines / 64 : 1;
    u32 skipped = part * (across ? DEPTH >> bits : box_lines);
    offset = skipped * LINE_BYTES, line = (IS_B ? t.column : t.row) + (across ? 0 : skipped), k = across ? skipped : 0;
    UNROLL for (int i = 0; i < 3; i++) batch[i] = t.batch[i] * f.varies[i];
  }

  // trim leaves out what is past the factor's count of lines, which TMA would fill with zeros at a fifth of its speed.
  // What a stage holds there reaches only sums that are not stored. It returns the bytes that a stage is left to get.
  // edge is the map for the last box, if that is short: see wgmma.Array.MapEdge.
  __device__ u32 trim(const TensorMap& edge, u32 count) {
    u32 first = across ? line : line - offset / LINE_BYTES, inside = first < count ? min(count - first, lines) : 0;
    if (across) return (boxes = (inside + 63) / 64) * SQUARE_BYTES;
    if (line + box_lines > count) map = &edge, boxes = line < count;
    return inside * LINE_BYTES;
  }

  __device__ void load_box(u32 place, i32 x, i32 y, const Pipeline& pipe) const {
    place += IS_B ? pipe.b() : pipe.a();
    if (ranks) {
      tma_multicast_5d(place, map, pipe.full(), ranks, x, y, batch[0], batch[1], batch[2]);
    } else {
      tma_load_5d(place, map, pipe.full(), x, y, batch[0], batch[1], batch[2], hint);
    }
  }

  // load brings the bytes of the tile's lines to the stage's barrier, with the other groups' help.
  __device__ void load(u32 step, const Pipeline& pipe) const {
    i32 depth = k + step * DEPTH;
    if (across) {
      NO_UNROLL for (u32 i = 0; i < boxes; i++) load_box(offset + i * SQUARE_BYTES, line + i * 64, depth, pipe);
    } else if (boxes) {
      load_box(offset, depth, line, pipe);
    }
  }
};
