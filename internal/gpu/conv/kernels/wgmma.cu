// Convolution of half types on Hopper, as a product of pixels and weights whose channels are last. wgmma.go fills in the struct.
//
// The sum goes tap by tap, a chunk of 64, 32 or 16 input channels at a time. TMA's im2col mode gathers a chunk's pixels, with zeros
// for the padding and for channels past the group's last. A stage holds one chunk after another, each with the swizzle of its width.
// The first axis of the batch is the group. The second is the image, if tiles cannot span images.

#include "tile_load.h"
#include "tile_store.h"

DEFINE_SETTING(kind)
#define PLACES_ARE_COLUMNS (kind() & 1)  // of the tiles
#define GROUPED (kind() & 2)
#define CHUNK_BITS (kind() >> 2 & 3)
#define CHUNK (DEPTH >> CHUNK_BITS)
#define CHUNK_BYTES (2 * CHUNK)
#define SHORTFALL (16 * (kind() >> 4))  // the terms that the first step lacks, so that the last ends with the filters
#define TILE_PLACES (PLACES_ARE_COLUMNS ? TILE_N : TILE_M)

typedef struct { TensorMap out, pixels, weights, last_weights; } Maps;

typedef struct { Divisor places, taps; u32 stride, dilation, pad; } PixelAxis;

typedef struct {
  Factor weights;  // the last axis of its batch is the tap if a chunk is a whole step, and otherwise the taps follow on
  Results results;
  i64 group_bias;  // from one group's to the next's
  Schedule schedule;
  PixelAxis y, x;
  Divisor tap_chunks;
  u32 unused;
} Params;

// The pixels' map has the axes channel, x, y and image, and then the group if there are several.
struct Window { i32 x, y, image, group; };

#define LOAD_PIXELS(rank, mode, operands)                                                                             \
  asm volatile(TMA_LOAD(rank, ".im2col") mode " [%0], [%1, " operands ";"                                             \
               :: "r"(to), "l"(map), "r"(barrier), "r"(channel), "r"(w.x), "r"(w.y), "r"(w.image), "r"(w.group),      \
                  "h"(dx), "h"(dy), "h"((u16)0), "h"(ranks) : "memory")

INLINE void load_pixels(u32 to, const TensorMap* map, u32 barrier, u16 ranks, const Window& w, i32 channel, u16 dx, u16 dy) {
  if (!GROUPED && !ranks) {
    LOAD_PIXELS(4, "", "{%3,%4,%5,%6}], [%2], {%8,%9}");
  } else if (!GROUPED) {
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
    u32 weight_bytes = weights.trim(maps.last_weights, PLACES_ARE_B ? p.results.rows : p.results.columns);

    // This one thread sets the pace of small tiles, so the loop divides nothing.
    u32 term = max(t.first_step * DEPTH, SHORTFALL) - SHORTFALL, tap = (term << CHUNK_BITS) / DEPTH, chunk = divmod(&tap, p.tap_chunks);
    u32 ky = tap, dx = divmod(&ky, p.x.taps) * p.x.dilation, dy = ky * p.y.dilation;
    NO_UNROLL for (u32 step = 0; step < t.steps; step++, pipe.advance()) {
      u32 terms = term == 0 ? DEPTH - SHORTFALL : DEPTH;
      if (CHUNK == DEPTH) weights.batch[2] = tap;
      weights.k = CHUNK == DEPTH ? chunk * DEPTH : term, term += terms;
      pipe.acquire();
      mbarrier_expect(pipe.full(), weight_bytes + TILE_PLACES * 2 * terms);
      weights.load(0, pipe);
      u32 to = (PLACES_ARE_B ? pipe.b() : pipe.a()) + (share.offset >> CHUNK_BITS);
      UNROLL for (u32 i = 0; i < 4; i++, to += TILE_PLACES * CHUNK_BYTES) {
        if (i >> CHUNK_BITS || SHORTFALL && i * CHUNK >= terms) break;
        load_pixels(to, &maps.pixels, pipe.full(), share.ranks, w, chunk * CHUNK, dx, dy);
        if (++chunk == p.tap_chunks.value) chunk = 0, tap++, dx += p.x.dilation;
        if (dx == p.x.taps.value * p.x.dilation) dx = 0, dy += p.y.dilation;
      }
    }
  }

  __device__ void produce(const Tile& t, Pipeline& pipe) const {
    if (PLACES_ARE_COLUMNS) {
      produce_as<true>(t, pipe);
    } else {
      produce_as<false>(t, pipe);
    }
  }
};

// A ChunkMultiplier is a Multiplier whose pixels are in chunks.
struct ChunkMultiplier {
  __device__ static u64 descriptor_of_chunks(u32 address) {
    return (u64)(1 + CHUNK_BITS << 30 | 8 * CHUNK_BYTES / 16) << 32 | 1 << 16 | (address & 0x3ffff) / 16;
  }

  __device__ static void start_products(Sums& sum, u64 pixels, u64 weights, u32 terms) {
    wgmma_fence();
    UNROLL for (u32 k = 0; k < DEPTH; k += 16) {
      u64 x = pixels + ((k & -CHUNK) * TILE_PLACES + (k & CHUNK - 1)) * 2 / 16, y = weights + k * 2 / 16;
      if (k < terms) wgmma<0, 0>(sum, PLACES_ARE_COLUMNS ? y : x, PLACES_ARE_COLUMNS ? x : y, true);
    }
    wgmma_commit();
  }

  __device__ static void multiply(Sums& sum, Pipeline& pipe, const Tile& t, u32 consumer) {
    Releaser releaser(pipe);
    NO_UNROLL for (u32 step = 0; step < t.steps; step++) {
      u64 pixels = descriptor_of_chunks(PLACES_ARE_COLUMNS ? pipe.b() : pipe.a() + consumer * 64 * CHUNK_BYTES);
      u64 weights = descriptor_along(PLACES_ARE_COLUMNS ? pipe.a() + consumer * SQUARE_BYTES : pipe.b());
      mbarrier_wait(pipe.full(), pipe.parity);
      if (SHORTFALL && t.first_step + step == 0) {
        start_products(sum, pixels, weights, DEPTH - SHORTFALL);
      } else {
        start_products(sum, pixels, weights, DEPTH);
      }
      WGMMA_WAIT(1);
      releaser.advance(pipe, step > 0);
    }
    WGMMA_WAIT(0);
    releaser.release();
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
  run_tiles(p.schedule, producer, epilogue, ChunkMultiplier{});
}
