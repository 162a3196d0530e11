// The broadcasting map. A module serves operands of one set of widths, and any of several formulas:
//
//   INPUTS    the number of inputs
//   WIDTH(k)  the bytes in an element of operand k, where 0 is the output
//   LANES     the positions in a pack
//   DEPTH     the most packs that a work-item takes
//   ROLLED    whether to loop over the words of a pack; all operands then have one width
//   FORMULAS  a FORMULA for each, within IF_FP64 if it needs that

#include "formula.h"
#include "view.h"

typedef struct {
  u32 formula, depth;
  i32 count;
  i32 lead;  // the lanes of the first pack that lie before position 0, so that the output's packs are aligned
  i32 row;   // unless it is 0, each run of so many positions has a lead of its own, and row_items work-items
  Divisor row_items;
  View views[1 + INPUTS];
} MapParams;

INLINE Partition find_partition(const MapParams* p, GLOBAL const u8* output) {
  Partition s;
  if (p->row == 0) {
    s.stride = GROUP_SIZE * LANES;
    i32 start = group_id() * p->depth * s.stride - p->lead;
    s.first = start + local_id() * LANES;
    s.begin = 0;
    s.end = min(start + (i32)p->depth * s.stride, p->count);
  } else {
    u32 row = global_id(), item = divmod(&row, p->row_items);
    s.stride = p->row_items.value * LANES;
    s.begin = row * p->row;
    s.end = s.begin < p->count ? s.begin + p->row : 0;
    u32 lead = (misalignment(output) / WIDTH(0) + find_offset(&p->views[0], s.begin)) & (LANES - 1);
    s.first = s.begin + item * LANES - lead;
  }
  return s;
}

#define WORDS (ROLLED ? GREATER(WIDTH(0) / 4, 1) : 4)  // of a pack, that are computed at once

#define FORMULA(number, output, first, A, others, Value, Unsigned, expression)                                          \
  case number:                                                                                                          \
    UNROLL for (int j = 0; j < LANES * WORDS / 4; j++) EVALUATE(j, output, first, A, others, Value, Unsigned, expression) \
    break;

INLINE Pack compute_words(u32 formula, const Pack* in, bool* faulted) {
  Pack result = empty_pack();
  switch (formula) { FORMULAS }
  return result;
}

// shift_words moves the words of a pack down, and puts the first of another after them.
INLINE Pack shift_words(Pack p, Pack next) {
  UNROLL for (int w = 0; w < 4; w++) p.word[w] = w + WORDS < 4 ? p.word[(w + WORDS) % 4] : next.word[(w + WORDS) % 4];
  return p;
}

INLINE Pack compute(u32 formula, Pack* in, bool* faulted) {
  if (!ROLLED) return compute_words(formula, in, faulted);
  Pack result = empty_pack();
  NO_UNROLL for (int done = 0; done < 4; done += WORDS) {
    result = shift_words(result, compute_words(formula, in, faulted));
    UNROLL for (int k = 0; k < INPUTS; k++) in[k] = shift_words(in[k], in[k]);
  }
  return result;
}

// Nothing is RESTRICT, because the output may be an input.
KERNEL void map(GLOBAL u8* output, GLOBAL const u8* a, GLOBAL const u8* b, GLOBAL const u8* c, GLOBAL u32* fault, MapParams p) {
  GLOBAL const u8* inputs[3] = {a, b, c};
  output += p.views[0].origin;
  Partition s = find_partition(&p, output);
  Pack held[INPUTS][DEPTH];
  UNROLL for (int k = 0; k < INPUTS; k++) {
    inputs[k] += p.views[k + 1].origin;
    start_loads(held[k], inputs[k], &p.views[k + 1], WIDTH(k + 1), s);
  }

  // Only the loads need to overlap. Leaving the rest rolled keeps a module small.
  bool faulted = false;
  NO_UNROLL for (; s.first < s.end; s.first += s.stride) {
    Pack in[INPUTS];
    UNROLL for (int k = 0; k < INPUTS; k++) in[k] = finish_load(held[k][0], inputs[k], &p.views[k + 1], WIDTH(k + 1), s);
    store_pack(compute(p.formula, in, &faulted), output, &p.views[0], WIDTH(0), s);
    UNROLL for (int k = 0; k < INPUTS; k++) {
      UNROLL for (int i = 1; i < DEPTH; i++) held[k][i - 1] = held[k][i];
    }
  }
  if (faulted && fault) *fault = 1;
}
