// The broadcasting map. A module serves operands of one set of widths, and any of several formulas:
//
//   INPUTS    the number of inputs
//   WIDTH(k)  the bytes in an element of operand k, where 0 is the output
//   LANES     the positions in a pack
//   DEPTH     the most packs that a work-item takes
//   FORMULAS  a FORMULA for each, within IF_FP64 if it needs that

// SWEEP is the distance between a work-item's packs.
#define SWEEP (GROUP_SIZE * LANES)

#include "activation.h"
#include "arithmetic.h"
#include "dtypes.h"
#include "view.h"

typedef struct {
  u32 formula, depth;
  i32 count;
  i32 lead;  // the lanes of the first pack that lie before position 0, so that the output's packs are aligned
  View views[4];
} MapParams;

#if HAS_FP64
#define IF_FP64(formula) formula
#else
#define IF_FP64(formula)
#endif

// In a formula, a is the first input, as an A; b and c are the others, as a Value.
#define FORMULA(number, output, first, A, others, Value, Unsigned, expression) \
  case number:                                                                 \
    UNROLL for (int j = 0; j < LANES; j++) {                                   \
      typedef Value V;                                                         \
      typedef Unsigned U;                                                      \
      A a = get_##first(&in[0], j);                                            \
      V b = get_##others(&in[1 % INPUTS], j), c = get_##others(&in[2 % INPUTS], j); \
      put_##output(&result, j, expression);                                    \
    }                                                                          \
    break;

INLINE Pack compute(u32 formula, const Pack* in, bool* faulted) {
  Pack result = empty_pack();
  switch (formula) { FORMULAS }
  return result;
}

// Nothing is RESTRICT, because the output may be an input.
KERNEL void map(GLOBAL u8* output, GLOBAL const u8* a, GLOBAL const u8* b, GLOBAL const u8* c, GLOBAL u32* fault, MapParams p) {
  GLOBAL const u8* inputs[3] = {a + p.views[1].origin, b + p.views[2].origin, c + p.views[3].origin};
  i32 start = group_id() * p.depth * SWEEP - p.lead, end = min(start + (i32)p.depth * SWEEP, p.count);
  i32 first = start + local_id() * LANES;
  Pack held[INPUTS][DEPTH];
  UNROLL for (int k = 0; k < INPUTS; k++) start_loads(held[k], inputs[k], &p.views[k + 1], WIDTH(k + 1), first, end);

  // Only the loads need to overlap. Leaving the rest rolled keeps a module small.
  bool faulted = false;
  NO_UNROLL for (; first < end; first += SWEEP) {
    Pack in[INPUTS];
    UNROLL for (int k = 0; k < INPUTS; k++) in[k] = finish_load(held[k][0], inputs[k], &p.views[k + 1], WIDTH(k + 1), first, end);
    store_pack(compute(p.formula, in, &faulted), output + p.views[0].origin, &p.views[0], WIDTH(0), first, end);
    UNROLL for (int k = 0; k < INPUTS; k++) {
      UNROLL for (int i = 1; i < DEPTH; i++) held[k][i - 1] = held[k][i];
    }
  }
  if (faulted && fault) *fault = 1;
}
