// Several layers on one input, as one kernel on Hopper. wgmma_joined.go fills in the struct.
//
// Layers side by side are one product, whose weights are theirs end to end, each padded to a multiple of 64 rows.
// A gate is the first layer's activation times the second layer. A group computes both for a tile, and keeps the first in registers.
// The weights are the tiles' columns, or their rows if the result is transposed.

#include "tile_load.h"
#include "tile_store.h"

DEFINE_SETTING(kind)  // 1 for a gate, and 0 for layers side by side

// For a gate, the last two maps of weights are the edges of the first two.
typedef struct { TensorMap input, input_edge, weights[4], out[3]; } Maps;

typedef struct {
  Factor input, weights;
  Results results;
  Schedule schedule;
  u32 starts[2];  // of the second and third layers side by side, among all the rows of weights
  u32 layers, activation;
} Params;

// find_layer turns a row of all the weights into one of a layer's, and returns the layer.
INLINE u32 find_layer(const Params& p, i32* row) {
  u32 layer = kind() ? 0 : (*row >= p.starts[0]) + (*row >= p.starts[1]);
  *row -= layer == 0 ? 0 : layer == 1 ? p.starts[0] : p.starts[1];
  return layer;
}

// Each warp loads a piece of the weights, which is sure to be of one layer. The last also loads the input.
struct Producer {
  static constexpr u32 ARRIVALS = 4, REGISTERS = 56;
  const Maps& maps;
  const Params& p;

  __device__ void prefetch(const Tile&, const Pipeline&) const {
    u32 layer = warp_index() % 4;
    if (!elect_one()) return;
    if (layer == 3) prefetch_map(&maps.input);
    if (layer < p.layers) prefetch_map(&maps.weights[layer]);
    if (layer < (kind() ? 1 : p.layers)) prefetch_map(&maps.out[layer]);
  }

  template <bool WEIGHTS_ARE_B> __device__ void load(const Tile& t, Pipeline& pipe, u32 warp) const {
    u32 tile_lines = WEIGHTS_ARE_B ? TILE_N : TILE_M, piece_lines = kind() ? tile_lines : 64, first = warp * piece_lines;
    u32 counts[2] = {p.results.rows, p.results.columns}, bytes = 0;
    FactorLoader<WEIGHTS_ARE_B> weights(maps.weights[0], p.weights, t, pipe, piece_lines);
    FactorLoader<!WEIGHTS_ARE_B> input(maps.input, p.input, t, pipe);
    if (first >= tile_lines || (WEIGHTS_ARE_B ? t.column : t.row) + first >= counts[WEIGHTS_ARE_B]) {
      weights.boxes = 0;
    } else if (kind()) {
      bytes = weights.trim(maps.weights[2], counts[WEIGHTS_ARE_B]);
    } else {
      bytes = SQUARE_BYTES, weights.line += first, weights.offset += first * LINE_BYTES;
      weights.map += find_layer(p, &weights.line);
    }
    if (warp == 3) bytes += input.trim(maps.input_edge, counts[!WEIGHTS_ARE_B]);
    NO_UNROLL for (u32 product = 0; product <= kind(); product++, weights.map++) {
      NO_UNROLL for (u32 step = t.first_step; step < t.first_step + t.steps; step++, pipe.advance()) {
        pipe.acquire();
        mbarrier_expect(pipe.full(), bytes);
        weights.load(step, pipe);
        if (warp == 3) input.load(step, pipe);
      }
    }
  }

  __device__ void produce(const Tile& t, Pipeline& pipe) const {
    u32 warp = warp_index() % 4;
    if (elect_one()) transposed() ? load<false>(t, pipe, warp) : load<true>(t, pipe, warp);
  }
};

// A GateMultiplier activates the first layer while the tensor cores compute the second.
struct GateMultiplier {
  Halves& gate;
  u32 activation;

  // activate_first moves the first vector to the end, since registers cannot be indexed.
  __device__ void activate_first() const {
    VECTOR_OF(u16) first = {activate_vector({gate[0], gate[1], gate[2], gate[3]}, activation)};
    UNROLL for (int i = 0; i < 64; i++) gate[i] = i < 60 && i + 4 < TILE_N / 4 ? gate[(i + 4) % 64] : first.word[i % 4];
  }

  __device__ __forceinline__ void multiply(Sums& sum, Pipeline& pipe, const Tile& t, u32 consumer) const {
    Multiplier::multiply(sum, pipe, t, consumer);
    if (!kind()) return;
    pin_registers(sum);
    round_sums(gate, sum);
    UNROLL for (int i = 0; i < 128; i++) sum[i] = 0;
    pin_registers(sum);
    u32 vectors = TILE_N / 16;
    Multiplier::multiply(sum, pipe, t, consumer, [&] {
      if (vectors > 0) activate_first(), vectors--;
    });
    NO_UNROLL for (; vectors > 0; vectors--) activate_first();
  }
};

struct LayerStore : TileStore {
  const Params& params;
  Halves gate = {};

  __device__ LayerStore(const Maps& maps, const Params& p) : TileStore{maps.out[0], p.results}, params(p) {}

  __device__ void finish(const Tile& t, u32 consumer, Sums& sum) const {
    Halves halves;
    round_sums(halves, sum);
    if (kind()) {
      UNROLL for (int i = 0; i < 64; i++) asm("mul.rn." MMA_TYPE "x2 %0, %0, %1;" : "+r"(halves[i]) : "r"(gate[i]));
    }
    each_pass(t, consumer, halves, [&](const Pass& p) {
      store_blocks(p, consumer, [&](u32 from, i32 place, i32 line) {
        u32 layer = find_layer(params, &place);
        tma_store_5d(&map + layer, from, place, line, 0, 0, 0);
      });
    });
  }
};

KERNEL_RESIDENT(1) void layers(GRID_CONSTANT Maps maps, Params p) {
  Producer producer = {maps, p};
  LayerStore epilogue(maps, p);
  run_tiles(p.schedule, producer, epilogue, GateMultiplier{epilogue.gate, p.activation});
}
