// Products on Hopper whose a is packed weights, in the format that kind names. wgmma_packed.go fills in the struct.
//
// TMA copies the weights' bytes to shared memory, a span of four stages at a time. The consumers decode them into the
// registers that wgmma reads, while their previous products run. A tile's steps count spans.

#define STAGED_WEIGHTS 1
#define GATHER_PAIRS
#define A_BYTES 0
#include "quant.h"
#include "tile_load.h"
#include "tile_store.h"

DEFINE_SETTING(kind)

typedef struct { TensorMap out, a, b, b_edge; } Maps;

typedef struct {
  Factor a, b;
  Results results;
  Schedule schedule;
} Params;

constexpr u32 SPAN_STAGES = 4, SPAN = SPAN_STAGES * DEPTH;

// A slot holds a span of each row, from the multiple of 16 bytes at or before it. With an odd number of vectors to a row,
// the eight rows that a warp reads at once are in different banks.
INLINE u32 span_bytes(u32 format) { return (block_length(format) == 1 ? SPAN : block_length(format) == 32 ? SPAN / 32 : 1) * block_size(format); }
INLINE u32 slot_pitch(u32 format) { return (span_bytes(format) + (span_bytes(format) % 16 ? 29 : 0)) / 16 * 16 | 16; }

// A span arrives with its first stage. There are so many slots that one is free whenever that stage is.
struct Slots {
  u32 slot = 0;

  __device__ u32 next(u32 format) {
    u32 offset = consumers() * staged_blocks() * TileStore::BLOCK_BYTES + slot * TILE_M * slot_pitch(format);
    if (++slot == (stages() + 2) / SPAN_STAGES + 1) slot = 0;
    return offset;
  }
};

struct Producer {
  static constexpr u32 ARRIVALS = 1, REGISTERS = 40;
  const Maps& maps;
  const Params& p;
  Slots slots;

  // The map's elements are pairs of bytes.
  __device__ static i32 start_of(u32 span) { return span * span_bytes(kind()) / 16 * 8; }

  __device__ void prefetch(const Tile&, const Pipeline&) const {
    prefetch_map(&maps.b);
    prefetch_map(&maps.a);
    if (p.results.mapped) prefetch_map(&maps.out);
  }

  __device__ void produce(const Tile& t, Pipeline& pipe) {
    FactorLoader<true> b(maps.b, p.b, t, pipe);
    u32 bytes = b.trim(maps.b_edge, p.results.columns);
    NO_UNROLL for (u32 step = t.first_step * SPAN_STAGES; step < (t.first_step + t.steps) * SPAN_STAGES; step++, pipe.advance()) {
      bool starts_span = step % SPAN_STAGES == 0;
      pipe.acquire();
      mbarrier_expect(pipe.full(), bytes + (starts_span ? TILE_M * slot_pitch(kind()) : 0));
      if (starts_span) tma_load_2d(own_shared() + slots.next(kind()), &maps.a, pipe.full(), start_of(step / SPAN_STAGES), t.row, p.a.hint);
      b.load(step, pipe);
    }
  }
};

// scale_codes gives the weights for two codes of each word, from byte first. A code's byte goes into the fraction of
// a power of two, which the addend takes out again. That addend is exact, unless it includes a minimum.
INLINE void scale_codes(u32 format, Scaling s, const u32 words[2], const u32 first[2], float* w) {
  bool is_signed = has_signed_codes(format);
  float addend = fma(s.scale, is_signed ? -32896.0f : -128.0f - zero_code(format), -s.minimum);
  UNROLL for (int i = 0; i < 4; i++) {
    u32 codes = words[i / 2], byte = first[i / 2] + i % 2;
    if (format == MXFP4) {  // its scale may be too large for that
      w[i] = weight_value(format, s, codes, byte);
    } else {
      u32 bits = is_signed ? permute_bytes(codes ^ 0x80808080, 0x47000000, 0x7404 | byte << 4) : permute_bytes(codes, 0x43000000, 0x7044 | byte << 8);
      w[i] = fma(s.scale, f32_from_bits(bits), addend);
    }
  }
}

INLINE void widen_float8s(u32 format, u16 pair, float* w) {
  u32 halves;
  if (format == F8E4M3) {
    asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(halves) : "h"(pair));
  } else {
    halves = permute_bytes(pair, 0, 0x1404);
  }
  w[0] = f16_to_f32(halves), w[1] = f16_to_f32(halves >> 16);
}

// decode gives a thread's weights from one stage of a span: four of each run for its upper row, which starts at byte at,
// and then as many for its lower. See mma.h's fragments.
INLINE void decode(u32 format, u32 at, u32 step, float* w) {
  u32 lane = local_id() % 4, lower = 8 * slot_pitch(format);
  if (block_length(format) == 1) {
    const u16* pairs = (const u16*)(tile_memory + at + step * DEPTH) + lane;
    UNROLL for (int i = 0; i < 16; i++) widen_float8s(format, pairs[i / 8 * lower / 2 + i % 8 * 4], w + 2 * i);
    return;
  }
  // The four threads that have the same rows each unpack one part of the scales of long blocks.
  bool is_long = block_length(format) > 32;
  Scaling mine[2] = {};
  UNROLL for (u32 odd = 0; odd < is_long + scales_each_run(format); odd++) {
    mine[odd] = load_scaling(format, tile_memory, at + lane / 2 * lower, 4 * step | lane % 2 * 2 | odd);
  }
  UNROLL for (u32 part = 0; part < 4; part++) {
    u32 block = at + part / 2 * lower + (is_long ? 0 : (2 * step + part % 2) * block_size(format));
    Scaling s = is_long ? Scaling{} : load_scaling(format, tile_memory, block, 0);
    UNROLL for (u32 odd = 0; odd < 2; odd++) {
      if (odd < is_long + scales_each_run(format)) {
        s.scale = __shfl_sync(~0u, mine[odd].scale, part, 4);
        if (has_minimum(format)) s.minimum = __shfl_sync(~0u, mine[odd].minimum, part, 4);
      }
      // In a long block, an odd run's words follow those of the run before it.
      u32 run = is_long ? 4 * step | part % 2 * 2 : odd, word = is_long ? 4 * odd : 0, words[2], first[2] = {0, 2};
      if (gathers_pairs(format)) {
        load_codes(format, tile_memory, block + 2 * lane, run, word, 1, words);
        words[1] = words[0];
      } else {
        UNROLL for (int i = 0; i < 2; i++) load_codes(format, tile_memory, block, run, word + 2 * i + lane / 2, 1, words + i), first[i] = lane % 2 * 2;
      }
      scale_codes(format, s, words, first, w + part * 8 + odd * 4);
    }
  }
}

struct Decoder {
  Slots slots;

  __device__ __forceinline__ void multiply(Sums& sum, Pipeline& pipe, const Tile& t, u32) {
    u32 row = local_id() / 32 * 16 + local_id() % 32 / 4, first = t.first_step * SPAN_STAGES, at = 0;
    Releaser releaser(pipe);
    NO_UNROLL for (u32 step = first; step < first + t.steps * SPAN_STAGES; step++) {
      if (step % SPAN_STAGES == 0) at = slots.next(kind()) + row * slot_pitch(kind()) + step / SPAN_STAGES * span_bytes(kind()) % 16;
      mbarrier_wait(pipe.full(), pipe.parity);
      float w[32];
#define DECODE_IF(format, ...)                                 \
  if (kind() == format) {                                      \
    __builtin_assume(span_bytes(format) % 16 || at % 16 == 0); \
    decode(format, at, step % SPAN_STAGES, w);                 \
  } else
      EACH_BLOCK_FORMAT(DECODE_IF) DECODE_IF(F8E4M3) DECODE_IF(F8E5M2) __builtin_unreachable();
      u64 b = descriptor_along(pipe.b());
      WGMMA_WAIT(0);
      releaser.advance(pipe, step > first);
      pin_registers(w);
      u32 a[4][4];
      UNROLL for (int i = 0; i < 16; i++) a[i / 2 % 4][i / 8 + i % 2 * 2] = pack_halves(w[2 * i], w[2 * i + 1]);
      UNROLL for (int i = 0; i < 4; i++) pin_registers(a[i]);
      wgmma_fence();
      UNROLL for (int i = 0; i < 4; i++) wgmma<0>(sum, a[i], b + i * 32 / 16, true);
      wgmma_commit();
    }
    WGMMA_WAIT(0);
    releaser.release();
  }
};

KERNEL_RESIDENT(1) void product(u16* out, const u16* bias, const u16* other, GRID_CONSTANT Maps maps, Params p) {
  Producer producer = {maps, p};
  TileStore epilogue = {maps.out, p.results, out, bias, other};
  run_tiles(p.schedule, producer, epilogue, Decoder());
}
