// Loads a factor of mainloop.h by TMA. The groups that share its lines each fetch a part, and send it to all.

#include "mainloop.h"

// A Factor is a batch of matrices. Its map has the axes k and lines, the dense one first, and then the batch's.
typedef struct {
  u64 hint;            // for the L2 cache
  u32 varies[3];       // 1 for each axis of the batch along which it is not broadcast
  u32 prefetch_steps;  // of the first tile, to fetch while earlier kernels finish
} Factor;

template <bool IS_B> struct FactorLoader {
  const TensorMap* map;
  u64 hint;
  u32 across, boxes, offset;
  u16 ranks = 0;  // of the groups that share it, or 0 if this one is alone
  i32 line, k, batch[3];

  __device__ FactorLoader(const TensorMap& m, const Factor& f, const Tile& t, const Pipeline& pipe) : map(&m), hint(f.hint) {
    const Schedule& s = pipe.schedule;
    u32 bits = IS_B ? s.down_bits : s.across_bits, part = IS_B ? pipe.down : pipe.across, apart = IS_B ? 0 : s.down_bits;
    NO_UNROLL for (u32 i = 0; bits > 0 && i < 1 << bits; i++) ranks |= 1 << cluster_rank() + (i - part << apart);
    u32 lines = IS_B ? TILE_N : TILE_M;
    across = IS_B ? b_across() : a_across(), boxes = lines / 64;
    u32 skipped = part * ((across ? DEPTH : lines) >> bits);
    offset = skipped * LINE_BYTES, line = (IS_B ? t.column : t.row) + (across ? 0 : skipped), k = across ? skipped : 0;
    UNROLL for (int i = 0; i < 3; i++) batch[i] = t.batch[i] * f.varies[i];
  }

  template <class Copy> __device__ void each_box(u32 step, Copy copy) const {
    i32 depth = k + step * DEPTH;
    if (!across) return copy(offset, depth, line);
    NO_UNROLL for (u32 i = 0; i < boxes; i++) copy(offset + i * SQUARE_BYTES, line + i * 64, depth);
  }

  __device__ void prefetch(const Tile& t, u32 steps) const {
    prefetch_map(map);
    NO_UNROLL for (u32 step = 0; step < min(t.steps, steps); step++) {
      each_box(t.first_step + step, [&](u32, i32 x, i32 y) { tma_prefetch_5d(map, x, y, batch[0], batch[1], batch[2]); });
    }
  }

  // load brings the bytes of the tile's lines to the stage's barrier, with the other groups' help.
  __device__ void load(u32 step, const Pipeline& pipe) const {
    each_box(step, [&](u32 place, i32 x, i32 y) {
      place += IS_B ? pipe.b() : pipe.a();
      if (ranks) {
        tma_multicast_5d(place, map, pipe.full(), ranks, x, y, batch[0], batch[1], batch[2]);
      } else {
        tma_load_5d(place, map, pipe.full(), x, y, batch[0], batch[1], batch[2], hint);
      }
    });
  }
};
