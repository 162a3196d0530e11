// Products of half types on Hopper, with both factors loaded by TMA. wgmma.go fills in the struct.

#include "tile_load.h"
#include "tile_store.h"

typedef struct { TensorMap out, a, b, a_edge, b_edge; } Maps;

typedef struct {
  Factor a, b;
  Results results;
  Schedule schedule;
} Params;

struct Producer {
  static constexpr u32 ARRIVALS = 1, REGISTERS = 56;
  const Maps& maps;
  const Params& p;

  __device__ void prefetch(const Tile&, const Pipeline&) const {
    prefetch_map(&maps.a);
    prefetch_map(&maps.b);
    if (p.results.mapped) prefetch_map(&maps.out);
  }

  __device__ void produce(const Tile& t, Pipeline& pipe) const {
    FactorLoader<false> a(maps.a, p.a, t, pipe);
    FactorLoader<true> b(maps.b, p.b, t, pipe);
    u32 bytes = a.trim(maps.a_edge, p.results.rows) + b.trim(maps.b_edge, p.results.columns);
    NO_UNROLL for (u32 step = t.first_step; step < t.first_step + t.steps; step++, pipe.advance()) {
      pipe.acquire();
      mbarrier_expect(pipe.full(), bytes);
      a.load(step, pipe);
      b.load(step, pipe);
    }
  }
};

KERNEL_RESIDENT(1) void product(u16* out, const u16* bias, const u16* other, GRID_CONSTANT Maps maps, Params p) {
  Producer producer = {maps, p};
  TileStore epilogue = {maps.out, p.results, out, bias, other};
  run_tiles(p.schedule, producer, epilogue);
}
