// The epilogue of mainloop.h for layers: a bias, an activation, another array to combine with, and the store.
//
// A consumer rounds its sums and stages them in shared memory, some columns at a time, from where TMA stores them while
// the next tile is multiplied. They are staged in blocks of 32 columns, laid out as the result's lines.

#include "combine.h"
#include "epilogue.h"
#include "mainloop.h"

DEFINE_SETTING(staged_blocks)
DEFINE_SETTING(transposed)  // a line of the result is a column of the tiles, and not a row

// Element j of line i is at origin + i·pitch + j·step. The map has the axes j, i and then the batch's.
typedef struct {
  i64 origin, pitch, step, batch_strides[3];
  i64 other;  // its origin less the result's, whose strides it has
  i64 bias_origin, bias_step;
  u32 rows, columns;
  u32 mapped;        // TMA can store it
  u32 other_in_vectors;
  u32 bias_by_row;
  u32 activation, combine;
} Results;

// These use the instructions for the half type, so that package wgmma can change the type in the PTX.
INLINE float widen_half(u16 h) {
  float x;
  asm("cvt.f32." MMA_TYPE " %0, %1;" : "=f"(x) : "h"(h));
  return x;
}

INLINE u32 combine_pairs(u32 x, u32 y, u32 combine) {
  asm("{ .reg .pred p; setp.eq.u32 p, %2, %3; @p mul.rn." MMA_TYPE "x2 %0, %0, %1; @!p add.rn." MMA_TYPE "x2 %0, %0, %1; }"
      : "+r"(x) : "r"(y), "r"(combine), "n"(ACTIVATE_THEN_MULTIPLY));
  return x;
}

INLINE uint4 activate_vector(uint4 halves, u32 activation) {
  VECTOR_OF(u16) v = {halves};
  float x[8];
  UNROLL for (int j = 0; j < 8; j++) x[j] = widen_half(v.lane[j]);
  activate_half(x, 8, activation);
  UNROLL for (int j = 0; j < 4; j++) v.word[j] = pack_halves(x[2 * j], x[2 * j + 1]);
  return v.whole;
}

// Halves are a thread's sums, rounded, in pairs.
typedef u32 Halves[64];
INLINE void round_sums(Halves& halves, const Sums& sum) {
  UNROLL for (int i = 0; i < 64; i++) halves[i] = pack_halves(sum[2 * i], sum[2 * i + 1]);
}

struct TileStore {
  // Each consumer has staged_blocks, at the start of own_bytes.
  static constexpr u32 BLOCK_BYTES = 64 * 32 * 2, MOST_BLOCKS = 8;

  const TensorMap& map;
  const Results& r;
  u16* out;
  const u16 *bias, *other;
  u16 biases[2];

  // A Pass is the part of a tile that is staged at once.
  struct Pass {
    u8* staged;
    uint4* vectors;   // the thread's first
    u32 line, place;  // of its first element
    u32 blocks, columns;
    i64 origin;
  };

  // It is volatile so that what depends on it is computed when needed, and not kept in registers throughout the main loop.
  __device__ static u32 thread() {
    u32 id;
    asm volatile("mov.u32 %0, %%tid.x;" : "=r"(id));
    return id % WARP_GROUP;
  }
  __device__ u32 lines() const { return transposed() ? r.columns : r.rows; }
  __device__ u32 length() const { return transposed() ? r.rows : r.columns; }

  __device__ void begin(const Tile& t, u32 consumer) {
    if (!bias) return;
    UNROLL for (int i = 0; i < 2; i++) {
      u32 row = t.row + consumer * 64 + thread() / 32 * 16 + thread() % 32 / 4 + i * 8, column = t.column + thread() + i * WARP_GROUP;
      biases[i] = bias[r.bias_origin + (r.bias_by_row ? min(row, r.rows - 1) : min(column, r.columns - 1)) * r.bias_step];
    }
  }

  // reclaim waits until the consumer's staged blocks have left.
  __device__ static void reclaim(u32 consumer) {
    if (thread() == 0) AWAIT_STORE_READS(0);
    named_sync(2 + consumer, WARP_GROUP);
  }

  __device__ void add_bias(Sums& sum, u32 consumer) const {
    if (r.bias_by_row) {
      EACH_SUM(i, 1) sum[i] += widen_half(biases[i / 2 % 2]);
      return;
    }
    // The threads exchange their columns' biases where the blocks are about to be.
    float* all = (float*)(tile_memory + consumer * staged_blocks() * BLOCK_BYTES);
    reclaim(consumer);
    UNROLL for (int i = 0; i < 2; i++) all[thread() + i * WARP_GROUP] = widen_half(biases[i]);
    named_sync(2 + consumer, WARP_GROUP);
    EACH_SUM(i, 4) {
      float2 x = ((float2*)all)[i + thread() % 4];
      sum[i] += x.x, sum[i + 1] += x.y, sum[i + 2] += x.x, sum[i + 3] += x.y;
    }
  }

  __device__ void stage(const Halves& halves, u32 first_block, u32 staged) const {
    u32 warp = thread() / 32, lane = thread() % 32, lower = lane / 8 % 2, right = lane / 16;
    u32 first = transposed() ? swizzled(right * 8 + lane % 8, warp * 2 + lower, 8) : swizzled(warp * 16 + lane % 16, right, 4);
    u32 places[2] = {staged + first, staged + (first ^ (transposed() ? 2048 : 32))};
    UNROLL for (u32 block = 0; block < MOST_BLOCKS; block++) {
      u32 slot = block - first_block;
      if (block * 32 >= TILE_N || slot >= staged_blocks()) continue;
      if (transposed()) {
        UNROLL for (int j = 0; j < 2; j++) store_matrices(places[j] + slot * BLOCK_BYTES, halves + block * 8 + j * 4, true);
      } else {
        UNROLL for (int j = 0; j < 2; j++) store_matrices(places[j] + slot * BLOCK_BYTES, halves + block * 8 + j * 4, false);
      }
    }
  }

  // A thread finishes two vectors of each block. locate says where its i'th belongs, and how many of its elements are inside.
  __device__ static uint4& vector(const Pass& p, u32 i) { return p.vectors[i * WARP_GROUP]; }
  __device__ i32 locate(const Pass& p, u32 i, u32& line, u32& place) const {
    u32 t = thread();
    line = p.line + (transposed() ? t / 8 + i * 16 : t / 4 + i % 2 * 32);
    place = p.place + (transposed() ? (t ^ t / 8) % 8 * 8 : (t ^ t / 8) % 4 * 8 + i / 2 * 32);
    return i < 2 * p.blocks && line < lines() ? length() - place : 0;
  }

  __device__ void activate(const Pass& p) const {
    NO_UNROLL for (u32 i = 0; i < 2 * p.blocks; i++) vector(p, i) = activate_vector(vector(p, i), r.activation);
  }

  __device__ void combine_elements(const Pass& p) const {
    NO_UNROLL for (u32 i = 0; i < 2 * p.blocks; i++) {
      u32 line, place;
      i32 count = min(locate(p, i, line, place), 8);
      u16* x = (u16*)&vector(p, i);
      const u16* y = other + r.other + p.origin + line * r.pitch + place * r.step;
      NO_UNROLL for (i32 j = 0; j < count; j++) x[j] = combine_pairs(x[j], y[j * r.step], r.combine);
    }
  }

  __device__ void activate_and_combine(const Pass& p) const {
    uint4 y[2 * MOST_BLOCKS] = {};
    if (r.other_in_vectors) {
      // Vectors that are outside are not stored, so the last that is inside stands in for them.
      u32 line, place;
      locate(p, 0, line, place);
      const u16* first = other + r.other + p.origin;
      UNROLL for (int i = 0; i < 2 * MOST_BLOCKS; i++) {
        if (i >= 2 * staged_blocks()) break;
        u32 down = transposed() ? i * 16 : i % 2 * 32, along = transposed() ? 0 : i / 2 * 32;
        y[i] = load16(first + min(line + down, lines() - 1) * r.pitch + min(place + along, length() - 8));
      }
    }
    NO_UNROLL for (u32 turn = 0; turn < 2; turn++) {
      if (turn == (r.combine == ADD_THEN_ACTIVATE)) {
        if (r.activation) activate(p);
      } else if (r.other_in_vectors) {
        UNROLL for (int i = 0; i < 2 * MOST_BLOCKS; i++) {
          if (i >= 2 * staged_blocks()) break;
          uint4 x = vector(p, i);
          vector(p, i) = {combine_pairs(x.x, y[i].x, r.combine), combine_pairs(x.y, y[i].y, r.combine),
                          combine_pairs(x.z, y[i].z, r.combine), combine_pairs(x.w, y[i].w, r.combine)};
        }
      } else if (r.combine) {
        combine_elements(p);
      }
    }
  }

  // store_elements is for a result that TMA cannot address. A warp takes 32 neighbours at a time.
  __device__ void store_elements(const Pass& p) const {
    u32 warp = thread() / 32, lane = thread() % 32;
    NO_UNROLL for (u32 block = 0; block < p.blocks; block++) {
      u32 first = transposed() ? warp / 2 : warp, apart = transposed() ? 2 : 4, j = transposed() ? thread() % 64 : lane;
      u32 top = p.line + (transposed() ? block * 32 : 0), place = p.place + j + (transposed() ? 0 : block * 32);
      i32 count = place < length() ? min((i32)((transposed() ? p.line + p.columns : lines()) - top), 16 * apart) : 0;
      u16* to = out + p.origin + top * r.pitch + place * r.step;
      _Pragma("unroll 2") for (i32 i = first; i < count; i += apart) {
        to[i * r.pitch] = *(u16*)(p.staged + block * BLOCK_BYTES + (transposed() ? swizzled(i, j / 8, 8) : swizzled(i, j / 8, 4)) + j % 8 * 2);
      }
    }
  }

  // each_pass stages a consumer's results, and lets send dispose of each part.
  template <class Send> __device__ void each_pass(const Tile& t, u32 consumer, const Halves& halves, Send send) const {
    u32 top = t.row + consumer * 64, end = min(t.column + TILE_N, r.columns);
    if (top >= r.rows) return;
    Pass p = {tile_memory + consumer * staged_blocks() * BLOCK_BYTES};
    p.vectors = (uint4*)p.staged + thread();
    p.origin = r.origin + t.batch[0] * r.batch_strides[0] + t.batch[1] * r.batch_strides[1] + t.batch[2] * r.batch_strides[2];
    NO_UNROLL for (u32 left = t.column; left < end; left += 32 * staged_blocks()) {
      p.line = transposed() ? left : top, p.place = transposed() ? top : left, p.columns = min(end - left, 32 * staged_blocks());
      p.blocks = (p.columns + 31) / 32;
      reclaim(consumer);
      stage(halves, (left - t.column) / 32, shared_address(p.staged));
      send(p);
      __syncwarp();
    }
  }

  // store_blocks has one thread call store with the address of each staged box, and its place and line in the result.
  template <class Store> __device__ static void store_blocks(const Pass& p, u32 consumer, Store store) {
    fence_async();
    named_sync(2 + consumer, WARP_GROUP);
    if (thread() != 0) return;
    u32 box = transposed() && TILE_N % 32 ? 16 : 32;  // columns
    NO_UNROLL for (u32 i = 0; i < p.columns; i += box) {
      store(shared_address(p.staged) + i * (BLOCK_BYTES / 32), p.place + (transposed() ? 0 : i), p.line + (transposed() ? i : 0));
    }
    commit_stores();
  }

  __device__ void finish(const Tile& t, u32 consumer, Sums& sum) const {
    if (bias) add_bias(sum, consumer);
    Halves halves;
    round_sums(halves, sum);
    each_pass(t, consumer, halves, [&](const Pass& p) {
      if (r.activation | r.combine) {
        named_sync(2 + consumer, WARP_GROUP);
        activate_and_combine(p);
      }
      if (r.mapped) {
        store_blocks(p, consumer, [&](u32 from, i32 place, i32 line) { tma_store_5d(&map, from, place, line, t.batch[0], t.batch[1], t.batch[2]); });
      } else {
        named_sync(2 + consumer, WARP_GROUP);
        store_elements(p);
      }
    });
  }

  __device__ void drain() const {
    if (thread() == 0) AWAIT_STORE_READS(0);
  }
};
