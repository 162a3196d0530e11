// A group computes a square tile of a product of halves on tensor cores. Both factors are aligned.
// Panels of DEPTH steps of k pass through a ring of STAGES in shared memory, which is filled ahead of its use.

#include "half.h"
#include "mma.h"
#include "epilogue.h"
#include "product.h"
#include "tensor_panel.h"
#include "tensor_store.h"

typedef Panel<A_ACROSS, false> PanelA;
typedef Panel<B_ACROSS, true> PanelB;
constexpr int SLICES = DEPTH / 16, STAGE_BYTES = PanelA::BYTES + PanelB::BYTES;
static_assert(SLICES >= 4 && SLICES % 2 == 0, "copies are committed before the last slice, and fragments alternate");
static_assert(TILE * TILE * 2 <= STAGE_BYTES, "one stage must hold the results");

struct Pipeline {
  PanelA a;
  PanelB b;
  i32 uncopied;  // the steps of k that are yet to be staged
  u32 ring, reading, writing;
  u32 x[2][FRAGMENTS_DOWN][4], y[2][FRAGMENTS_ACROSS / 2][4];  // one slice is read while the other is multiplied

  __device__ u32 after(u32 stage) const { return stage == ring + (STAGES - 1) * STAGE_BYTES ? ring : stage + STAGE_BYTES; }

  template <bool INNER>
  __device__ void copy_a() {
    if (INNER || uncopied > 0) a.copy<INNER>(writing, uncopied);
  }

  template <bool INNER>
  __device__ void copy_b_and_commit() {
    if (INNER || uncopied > 0) b.copy<INNER>(writing + PanelA::BYTES, uncopied);
    commit_copies();
    writing = after(writing);
    uncopied -= DEPTH;
  }

  __device__ void read(int slice) {
    a.read(x[slice % 2], reading, slice);
    b.read(y[slice % 2], reading + PanelA::BYTES, slice);
  }

  __device__ void await_stage() {
    AWAIT_COPIES(STAGES - 2);
    group_barrier();
  }

  __device__ void fill() {
    NO_UNROLL for (int stage = 0; stage < STAGES - 1; stage++) {
      copy_a<false>();
      copy_b_and_commit<false>();
    }
    await_stage();
    read(0);
  }

  __device__ bool drained() const { return uncopied <= -(STAGES - 1) * DEPTH; }

  // multiply uses up one stage, and refills the one before it, which every warp left at the last barrier.
  template <bool INNER>
  __device__ void multiply(Sums& sum) {
    UNROLL for (int slice = 0; slice < SLICES; slice++) {
      if (slice == SLICES - 1) {
        await_stage();
        if (INNER || !drained()) reading = after(reading);  // a short k is given no more stages than it fills
      }
      read((slice + 1) % SLICES);
      if (slice == 0) copy_a<INNER>();
      if (slice == 1) copy_b_and_commit<INNER>();
      UNROLL for (int j = 0; j < FRAGMENTS_ACROSS; j++) {
        const u32* pair = y[slice % 2][j / 2] + j % 2 * 2;
        UNROLL for (int i = 0; i < FRAGMENTS_DOWN; i++) mma(sum[i][j], x[slice % 2][i], pair[0], pair[1]);
      }
    }
  }
};

KERNEL_RESIDENT(RESIDENT)
void tensor(u16* out, float* RESTRICT partial, const u16* a, const u16* b, const u16* RESTRICT bias, const u16* other, Product p) {
  Block block = tile_of_group(&p, TILE);
  u32 warp = local_id() / 32, down = warp / 2 * WARP_TILE, across = warp % 2 * WARP_TILE;
  u32 top = block.row + down, left = block.column + across, ring = shared_address(dynamic_shared);
  i32 rows = p.m - block.row, columns = p.n - block.column;
  bool is_split = SPLITS_K && p.splits > 1;

  Pipeline pipeline = {PanelA(a + block.a, p.a, rows, down), PanelB(b + block.b, p.b, columns, across), (i32)block.depth, ring, ring, ring};
  Sums sum;
  start_sums(sum, is_split ? nullptr : bias, p, top, left);
  pipeline.fill();
  if (rows >= TILE && columns >= TILE) {
    NO_UNROLL while (pipeline.uncopied >= DEPTH) pipeline.multiply<true>(sum);
  }
  NO_UNROLL while (!pipeline.drained()) pipeline.multiply<false>(sum);

  if (is_split) {
    store_partial(partial, sum, p, block.slab, top, left);
    return;
  }
  group_barrier();
  store_sums(out + block.out, other + block.out, dynamic_shared + warp * WARP_TILE * WARP_TILE * 2, sum, p, top, left);
}
