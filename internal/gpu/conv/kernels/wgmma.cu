// Convolution of half types on Hopper, as a product of pixels and weights whose channels are last. wgmma.go fills in the struct.
//
// A step is 64 input channels under one tap. TMA's im2col mode gathers its pixels, with zeros for the padding and for
// channels past the group's last. The first axis of the batch is the group. The second is the image, if tiles cannot span images.

#include "tile_load.h"
#include "tile_store.h"

DEFINE_SETTING(kind)  // 1 if the places are the tiles' columns, and 0 if they are the rows

typedef struct { TensorMap out, pixels, weights; } Maps;

typedef struct { Divisor places, taps; u32 stride, dilation, pad; } PixelAxis;

typedef struct {
  Factor weights;  // the last axis of its batch is the tap
  Results results;
  i64 group_bias;  // from one group's to the next's
  Schedule schedule;
  PixelAxis y, x;
  Divisor tap_steps;
  u32 grouped;
} Params;

// The pixels' map has the axes channel, x, y and image, and then the group if there are several.
struct Window { i32 x, y, image, group; };

#define LOAD_PIXELS(rank, mode, operands)                                                                             \
  asm volatile(TMA_LOAD(rank, ".im2col") mode " [%0], [%1, " operands ";"                                             \
               :: "r"(to), "l"(map), "r"(barrier), "r"(channel), "r"(w.x), "r"(w.y), "r"(w.image), "r"(w.group),      \
                  "h"(dx), "h"(dy), "h"((u16)0), "h"(ranks) : "memory")

INLINE void load_pixels(u32 to, const TensorMap* map, u32 barrier, u16 ranks, bool grouped, const Window& w, i32 channel, u16 dx, u16 dy) {
  if (!grouped && !ranks) {
    LOAD_PIXELS(4, "", "{%3,%4,%5,%6}], [%2], {%8,%9}");
  } else if (!grouped) {
    LOAD_PIXELS(4, ".multicast::cluster", "{%3,%4,%5,%6}], [%2], {%8,%9}, %11");
  } else if (!ranks) {
    LOAD_PIXELS(5, "", "{%3,%4,%5,%6,%7}], [%2], {%8,%9,%10}");
  } else {
    LOAD_PIXELS(5, ".multicast::cluster", "{%3,%4,%5,%6,%7}], [%2], {%8,%9,%10}, %11");
  }
}

struct Producer {
  static constexpr u32 ARRIVALS = 1, REGISTERS = 56;
  const Maps& maps;
  const Params& p;

  __device__ void prefetch(const Tile&, const Pipeline&) const {
    prefetch_map(&maps.pixels);
    prefetch_map(&maps.weights);
    if (p.results.mapped) prefetch_map(&maps.out);
  }

  template <bool PLACES_ARE_B> __device__ void produce_as(const Tile& t, Pipeline& pipe) const {
    FactorLoader<!PLACES_ARE_B> weights(maps.weights, p.weights, t, pipe);
    FactorLoader<PLACES_ARE_B> share(maps.pixels, p.weights, t, pipe);  // says which places this group fetches, and for whom
    // TMA faults on a first window that is outside the images. Those after it may be.
    u32 image = min(share.line, (PLACES_ARE_B ? p.results.columns : p.results.rows) - 1), x = divmod(&image, p.x.places), y = divmod(&image, p.y.places);
    Window w = {(i32)(x * p.x.stride - p.x.pad), (i32)(y * p.y.stride - p.y.pad), (i32)image + t.batch[1], t.batch[0]};
    NO_UNROLL for (u32 step = t.first_step; step < t.first_step + t.steps; step++, pipe.advance()) {
      u32 tap = step, part = divmod(&tap, p.tap_steps), ky = tap, kx = divmod(&ky, p.x.taps);
      weights.batch[2] = tap;
      pipe.acquire();
      mbarrier_expect(pipe.full(), STAGE_BYTES);
      load_pixels((PLACES_ARE_B ? pipe.b() : pipe.a()) + share.offset, &maps.pixels, pipe.full(), share.ranks, p.grouped, w,
                  part * DEPTH, kx * p.x.dilation, ky * p.y.dilation);
      weights.load(part, pipe);
    }
  }

  __device__ void produce(const Tile& t, Pipeline& pipe) const {
    if (kind()) {
      produce_as<true>(t, pipe);
    } else {
      produce_as<false>(t, pipe);
    }
  }
};

// A GroupStore gives each group its own part of the bias.
struct GroupStore : TileStore {
  const u16* all_biases;
  i64 group_bias;

  __device__ GroupStore(const TileStore& store, i64 group_bias) : TileStore(store), all_biases(store.bias), group_bias(group_bias) {}

  __device__ void begin(const Tile& t, u32 consumer) {
    bias = all_biases + t.batch[0] * group_bias;
    TileStore::begin(t, consumer);
  }
};

KERNEL_RESIDENT(1) void convolve(u16* out, const u16* bias, const u16* residual, GRID_CONSTANT Maps maps, Params p) {
  Producer producer = {maps, p};
  GroupStore epilogue({maps.out, p.results, out, bias, residual}, p.group_bias);
  run_tiles(p.schedule, producer, epilogue);
}
