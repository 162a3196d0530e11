// How the kernels that work without tensor cores read factors and finish sums.

#include "lanes.h"
#include "epilogue.h"
#include "product.h"

#define OPERANDS GLOBAL Element* out, GLOBAL Wide* RESTRICT partial, GLOBAL const Element* RESTRICT a, \
                 GLOBAL const Element* RESTRICT b, GLOBAL const Element* RESTRICT bias, GLOBAL const Element* other

// A CPU's compiler builds these kernels in half the time if their BULKY functions stay apart from the barriers.
#if !IS_CUDA && (defined(__x86_64__) || defined(__aarch64__))
#define BULKY static __attribute__((noinline))
#else
#define BULKY INLINE
#endif

#if FORMAT == INTEGER
#define activate(x, count, activation)
#elif WIDTH == 8
#define activate activate_double
#elif IS_HALF
#define activate activate_half
#else
#define activate activate_float
#endif

// gather reads up to count elements that lie step apart. The other lanes are 0.
BULKY Vector gather(GLOBAL const Element* first, i64 step, i32 count) {
  Vector v = zero_vector();
  UNROLL for (int j = 0; j < LANES; j++) put_lane(&v, j, j < count ? first[j * step] : 0);
  return v;
}

// finish stores the whole sums for count columns, a constant, from one that is inside the result.
BULKY void finish(GLOBAL Element* out, GLOBAL const Element* bias, GLOBAL const Element* other, const Product* p, i64 origin,
                  u32 row, u32 column, Wide* x, int count) {
  i32 inside = p->n - column;
  i64 first = origin + row * p->out.line + column * p->out.step;
  Wide y[GREATER(LANES, 4)];
  if (p->combine) {
    UNROLL for (int j = 0; j < count; j++) y[j] = j < inside ? widen(other[p->other + first + j * p->out.step]) : 0;
  }
  if (bias) {
    bias += p->bias.origin + row * p->bias.line + column * p->bias.step;
    UNROLL for (int j = 0; j < count; j++) x[j] += j < inside ? widen(bias[j * p->bias.step]) : 0;
  }
  ACTIVATE_WITH(activate, x, y, count, *p)
  out += first;
  if (count == LANES && inside >= LANES && p->out.aligned) {
    store_vector(out, narrow_all(x));
    return;
  }
  UNROLL for (int j = 0; j < count; j++) {
    if (j < inside) out[j * p->out.step] = narrow(x[j]);
  }
}

// emit is finish for the sums of a block, which may be partial or lie outside.
BULKY void emit(GLOBAL Element* out, GLOBAL Wide* partial, GLOBAL const Element* bias, GLOBAL const Element* other,
                const Product* p, const Block* block, u32 down, u32 across, Wide* x, int count) {
  u32 row = block->row + down, column = block->column + across;
  if (row >= p->m || column >= p->n) return;
  if (p->splits == 1) {
    finish(out, bias, other, p, block->out, row, column, x, count);
    return;
  }
  UNROLL for (int j = 0; j < count; j++) {
    if (column + j < p->n) partial[partial_offset(p, block->slab, row, column + j)] = x[j];
  }
}
