// Small products whose factors are whole, aligned vectors along k, read straight from memory.
// A subgroup of work-items splits k for a block of ROWS × COLUMNS, so one launch fills the device.

#include "sums.h"
#include "prefetch.h"

// dots.go knows these too.
#define ROWS 8
#define COLUMNS 4
#define IN_FLIGHT 3

#define SUMS (ROWS * COLUMNS)
#define PITCH (GROUP_SIZE + 1)  // spreads the sums of a work-item over the banks

// add_vectors takes count vectors, stride apart, of each line. Lines past the edge stand for the last.
INLINE void add_vectors(Wide* sum, GLOBAL const Element* a, GLOBAL const Element* b, const Product* p, const Block* block,
                        int count, u32 stride) {
  // In a layer b is the weights, which come from further away.
  Vector y[IN_FLIGHT][COLUMNS];
  UNROLL for (u32 c = 0; c < COLUMNS; c++, b += block->column + c < p->n ? p->b.line : 0) {
    UNROLL for (int i = 0; i < count; i++) y[i][c] = load_vector(b + i * stride);
  }
  UNROLL for (u32 r = 0; r < ROWS; r++, a += block->row + r < p->m ? p->a.line : 0) {
    UNROLL for (int i = 0; i < count; i++) {
      Vector x = load_vector(a + i * stride);
      UNROLL for (int j = 0; j < LANES; j++) {
        UNROLL for (int c = 0; c < COLUMNS; c++) sum[r * COLUMNS + c] += widen(lane_of(x, j)) * widen(lane_of(y[i][c], j));
      }
    }
  }
}

BULKY void add_products(Wide* sum, GLOBAL const Element* a, GLOBAL const Element* b, const Product* p, const Block* block,
                        u32 step, u32 stride) {
  NO_UNROLL for (; step + (IN_FLIGHT - 1) * stride < block->depth; step += IN_FLIGHT * stride) {
    add_vectors(sum, a + step, b + step, p, block, IN_FLIGHT, stride);
  }
  NO_UNROLL for (; step < block->depth; step += stride) add_vectors(sum, a + step, b + step, p, block, 1, stride);
}

KERNEL_RESIDENT(3) void dots(OPERANDS, Product p) {
  SHARED Wide shares[SUMS * PITCH];
  prefetch_l2((GLOBAL const u8*)(b + p.b.origin) + (u64)global_id() * p.prefetch_step);
  u32 lanes = 1 << p.lane_bits, lane = local_id() & (lanes - 1);
  u32 slab = product_group(&p) * (GROUP_SIZE >> p.lane_bits) + (local_id() >> p.lane_bits);
  u32 row = divmod(&slab, p.down) * ROWS, column = divmod(&slab, p.across) * COLUMNS;
  Block block = block_at(&p, slab, row, column);
  bool idle = slab >= p.splits * p.batches.value;

  if (!idle && lane < SUMS) {  // what this work-item's result will need
    u32 own_row = min(row + lane / COLUMNS, p.m - 1), own_column = min(column + lane % COLUMNS, p.n - 1);
    if (bias) prefetch_l1(bias + p.bias.origin + own_row * p.bias.line + own_column * p.bias.step);
    if (p.combine) prefetch_l1(other + p.other + block.out + own_row * p.out.line + own_column * p.out.step);
  }
  Wide sum[SUMS] = {0};
  if (!idle) add_products(sum, a + block.a, b + block.b, &p, &block, lane * LANES, lanes * LANES);
  UNROLL for (int i = 0; i < SUMS; i++) shares[i * PITCH + local_id()] = sum[i];
  group_barrier();
  NO_UNROLL for (u32 i = idle ? SUMS : lane; i < SUMS; i += lanes) {
    Wide whole = 0;
    _Pragma("unroll 16") for (u32 member = 0; member < lanes; member++) whole += shares[i * PITCH + local_id() - lane + member];
    emit(out, partial, bias, other, &p, &block, i / COLUMNS, i % COLUMNS, &whole, 1);
  }
}
