// Categorical takes the greatest of a row's logits after adding Gumbel noise to each. Some lanes of a group share
// a segment of a row. If a row has several segments, a second launch picks the best of their candidates.

#include "fold.h"
#include "philox.h"

typedef struct {
  i64 dst, logits, key;
  i64 rows, length, segment_blocks;  // a block is the four elements that share a counter
  u32 segments, lane_bits;
} CategoricalParams;

// A Candidate keeps its sum unrounded, as high + low, or large logits would swallow the noise.
typedef struct { Wide high, low; i64 index; } Candidate;

INLINE Candidate better(Candidate a, Candidate b) {
  return (a.high != b.high ? a.high > b.high : a.low != b.low ? a.low > b.low : a.index < b.index) ? a : b;
}

DEFINE_FOLD(best_of, Candidate, better)

INLINE Candidate no_candidate(void) {
  Candidate c = {-INFINITY, 0, 0};
  return c;
}

// NaN counts as +Inf, so a row is bad data exactly if its best sum is infinite.
INLINE Candidate candidate(Wide logit, u32 word, i64 index) {
  Wide noise = -log(-log1p(-fmin(positive(word), 1 - 0x1p-24f))), sum = logit + noise, taken = sum - logit;
  Candidate c = {logit != logit ? (Wide)INFINITY : sum, isfinite(logit) ? (logit - (sum - taken)) + (noise - taken) : 0, index};
  return c;
}

INLINE void deliver(GLOBAL i64* dst, GLOBAL i32* fault, Candidate best) {
  *dst = best.index;
  if (fault && isinf(best.high)) *fault = 1;
}

KERNEL void draw(GLOBAL i64* dst, GLOBAL Candidate* candidates, GLOBAL const Element* RESTRICT logits,
                 GLOBAL const u64* RESTRICT keys, GLOBAL i32* fault, CategoricalParams p) {
  SHARED Candidate scratch[FOLD_SCRATCH];
  u32 lanes = 1 << p.lane_bits, lane = local_id() & (lanes - 1);
  i64 row = (i64)(group_id() / p.segments) * (GROUP_SIZE >> p.lane_bits) + (local_id() >> p.lane_bits);
  i64 start = row * p.length, block = start / 4 + group_id() % p.segments * p.segment_blocks;
  i64 end = row < p.rows ? LESSER(start + p.length, (block + p.segment_blocks) * 4) : 0;
  Key key = load_key(keys + p.key);
  Candidate best = no_candidate();
  for (block += lane; block * 4 < end; block += lanes) {
    Wide logit[4];
    UNROLL for (int i = 0; i < 4; i++) {
      i64 at = block * 4 + i;
      logit[i] = at >= start && at < end ? widen(logits[p.logits + at]) : -INFINITY;
    }
    Vector words = philox(key, block);
    UNROLL for (int i = 0; i < 4; i++) {
      if (logit[i] != -INFINITY) best = better(best, candidate(logit[i], words.word[i], block * 4 + i - start));
    }
  }
  best = best_of(best, lanes, scratch);
  if (lane > 0 || row >= p.rows) return;
  if (p.segments > 1) {
    candidates[group_id()] = best;
  } else {
    deliver(dst + p.dst + row, fault, best);
  }
}

// A group takes the candidates of one row.
KERNEL void merge(GLOBAL i64* dst, GLOBAL const Candidate* candidates, GLOBAL i32* fault, CategoricalParams p) {
  SHARED Candidate scratch[FOLD_SCRATCH];
  Candidate best = no_candidate();
  NO_UNROLL for (u32 i = local_id(); i < p.segments; i += GROUP_SIZE) best = better(best, candidates[group_id() * p.segments + i]);
  best = best_of(best, GROUP_SIZE, scratch);
  if (local_id() == 0) deliver(dst + p.dst + group_id(), fault, best);
}
