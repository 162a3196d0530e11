// Lays weights out as [group][channel tile][step][fragment][lane], so that a lane loads its share of a fragment at once.

#include "blocks.h"

typedef struct {
  Layer layer;
  Divisor steps, channel_tiles, taps;
  u32 vectors, input_stride, tap_stride;
} PackParams;

// A group packs several steps, whose taps share lines of the cache.
KERNEL void pack_weights(uint4* packed, const T* RESTRICT weights, PackParams p) {
  const Layer* l = &p.layer;
  if (global_id() >= p.vectors) return;
  u32 group = global_id() / (32 * FRAGMENTS), step = divmod(&group, p.steps), tile = divmod(&group, p.channel_tiles);
  u32 lane = local_id() % 32, fragment = local_id() / 32 % FRAGMENTS;
  VECTOR_OF(T) v;
  UNROLL for (int i = 0; i < 8; i++) {
    u32 block = 2 * step + i / 4, tap = divmod(&block, p.taps), input = 8 * block + lane % 4 * 2 + i % 2;
    u32 output = tile * TILE_CHANNELS + fragment * 16 + lane / 4 + i / 2 % 2 * 8;
    u32 filter = (group * l->group_outputs.value + output) * l->group_inputs * p.taps.value;
    v.lane[i] = output < l->group_outputs.value && input < l->group_inputs ? weights[l->weights + (filter + input * p.input_stride + tap * p.tap_stride)] : 0;
  }
  packed[global_id()] = v.whole;
}
