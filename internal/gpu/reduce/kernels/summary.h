// What each FAMILY must know of a line. Both define:
//
//   summarize(held, …)           the Summary of a subgroup's chunk; it also prepares held for scaling
//   merge_summary(a, b)          the Summary of two chunks
//   scaling_of(own, line, …)     what turns the prepared elements of a chunk into results

#include "range.h"
#include "tile.h"

#define SOFTMAX 0
#define NORM 1

typedef struct {
  u64 epsilon;  // the bits of a Wide
  u32 variant;  // LogSoftmax or RMSNorm, if it is not 0
  u32 unused;
} Formula;

// A result is held * factor + offset.
typedef struct { Wide factor, offset; } Scaling;

// reciprocal is within an ulp, and costs NVIDIA's GPUs a tenth of a division.
INLINE Wide reciprocal(Wide x) {
#if HAS_PTX && WIDTH < 8
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
#else
  return 1 / x;
#endif
}

INLINE Wide add(Wide a, Wide b) { return a + b; }
DEFINE_SUBGROUP_FOLD(subgroup_sum, Wide, add)
DEFINE_SUBGROUP_FOLD(subgroup_max, Wide, fmax)

#if FAMILY == SOFTMAX

// The greatest starts here and not at -Inf, so that a chunk of all -Inf has a total of 0 instead of NaN.
#define LEAST_FINITE (-MAX_FINITE)

// total is the sum of e^(x - greatest).
typedef struct { Wide greatest, total; } Summary;
typedef struct { Wide wide[SUBGROUP_SCRATCH]; } Scratch;

// scaled_exp returns EXP_SCALE * e^x.
#if HAS_PTX && IS_HALF
// The error of this instruction is far below a half's ulp. The scale saves subnormals from its flush to 0.
#define EXP_SCALE 1024
INLINE Wide scaled_exp(Wide x) {
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(x) : "f"(x * 1.44269504f + 10));
  return x;
}
#else
#define EXP_SCALE 1
INLINE Wide scaled_exp(Wide x) { return exp(x); }
#endif

INLINE Summary summarize(Wide* held, Tile tile, u32 length, const Formula* f, LOCAL Scratch* scratch) {
  Summary s = {LEAST_FINITE, 0};
  EACH_HELD(tile, s.greatest = fmax(s.greatest, held[i]));
  s.greatest = subgroup_max(s.greatest, tile.subgroup, scratch->wide);
  EACH_HELD(tile, Wide below = held[i] - s.greatest; Wide e = scaled_exp(below); s.total += e; held[i] = f->variant ? below : e);
  s.total = subgroup_sum(s.total, tile.subgroup, scratch->wide) / EXP_SCALE;
  return s;
}

INLINE Summary empty_summary(void) {
  Summary s = {LEAST_FINITE, 0};
  return s;
}

INLINE Summary merge_summary(Summary a, Summary b) {
  Wide greatest = fmax(a.greatest, b.greatest);
  Summary s = {greatest, a.total * exp(a.greatest - greatest) + b.total * exp(b.greatest - greatest)};
  return s;
}

INLINE Scaling scaling_of(Summary own, Summary line, const Formula* f) {
  Scaling s = {1, 0};
  if (f->variant) {
    s.offset = (own.greatest - line.greatest) - log(line.total);
  } else {
    s.factor = scaled_exp(own.greatest - line.greatest) * (reciprocal(line.total) / (EXP_SCALE * EXP_SCALE));
  }
  return s;
}

#else

// The mean is centre + residue, kept apart so that a large mean costs the deviations no accuracy.
// squares is the sum of the squared deviations from it. All are of the elements divided by 2^exponent.
typedef struct { Wide centre, residue, squares, count, exponent; } Summary;
typedef struct { Wide sum, squares; } Moments;

typedef struct {
  Wide wide[SUBGROUP_SCRATCH];
  Moments moments[SUBGROUP_SCRATCH];
} Scratch;

INLINE Moments add_moments(Moments a, Moments b) {
  Moments m = {a.sum + b.sum, a.squares + b.squares};
  return m;
}

DEFINE_SUBGROUP_FOLD(subgroup_moments, Moments, add_moments)

// mean_of is exact if the quotient is, although inverse is only close to 1 / count.
INLINE Wide mean_of(Wide sum, Wide count, Wide inverse) {
  Wide rough = sum * inverse;
  return fma(fma(-rough, count, sum), inverse, rough);
}

// any_nearby is true if the condition holds for any work-item, and may be true otherwise.
// It is the same for all the work-items that share the subgroup's barriers or shuffles.
INLINE bool any_nearby(bool condition, Subgroup subgroup) {
#if WARP_SIZE > 1
  if (subgroup.lanes * subgroup.spacing <= WARP_SIZE) {
    u32 any;
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; vote.sync.any.pred p, p, 0xffffffff; selp.u32 %0, 1, 0, p; }"
                 : "=r"(any) : "r"((u32)condition));
    return any;
  }
#endif
#if IS_CUDA
  return __syncthreads_or(condition);
#else
  return true;
#endif
}

// choose_exponent returns 0, unless a chunk's squares could overflow, or could underflow where epsilon does not outweigh
// them. Then it is that of the greatest magnitude. Dividing by a power of two is exact, and joins the next addition.
INLINE i32 choose_exponent(const Wide* held, Tile tile, const Formula* f, LOCAL Scratch* scratch) {
  if (IS_HALF && FORMAT == IEEE) return 0;  // every float16 has a square in float32
  const i32 lowest = -30, highest = 40;
  Wide epsilon = real_from_bits(f->epsilon), squares = 0, greatest = 0;
  EACH_HELD(tile, squares += held[i] * held[i]);  // which NVIDIA's GPUs do twice as fast as fmax
  if (!any_nearby(squares >= two_to_the(2 * highest) || epsilon < two_to_the(2 * lowest), tile.subgroup)) return 0;
  EACH_HELD(tile, greatest = fmax(greatest, fabs(held[i])));
  i32 exponent = exponent_of(subgroup_max(greatest, tile.subgroup, scratch->wide));
  if (exponent < highest && epsilon >= two_to_the(2 * lowest)) return 0;
  return epsilon > 0 ? max(exponent, exponent_of(epsilon) / 2) : exponent;  // or epsilon would overflow instead
}

INLINE Summary summarize(Wide* held, Tile tile, u32 length, const Formula* f, LOCAL Scratch* scratch) {
  i32 exponent = choose_exponent(held, tile, f, scratch);
  Summary s = {0, 0, 0, (Wide)length, (Wide)exponent};
  Wide unit = two_to_the(-exponent), inverse = reciprocal(s.count), sum = 0;
  Subgroup centring = tile.subgroup;
  if (f->variant) {
    centring.lanes = 1;
  } else {
    EACH_HELD(tile, sum += held[i] * unit);
  }
  sum = subgroup_sum(sum, centring, scratch->wide);
  s.centre = mean_of(sum, s.count, inverse);
  Moments m = {0, 0};
  EACH_HELD(tile, held[i] = held[i] * unit - s.centre; m.sum += held[i]; m.squares += held[i] * held[i]);
#if IS_HALF
  // The centre has many more digits than the elements already.
  s.squares = subgroup_sum(m.squares, tile.subgroup, scratch->wide);
#else
  m = subgroup_moments(m, tile.subgroup, scratch->moments);
  s.squares = m.squares;
  if (!f->variant) {
    s.residue = mean_of(m.sum, s.count, inverse);
    s.squares = fabs(fma(-s.residue, m.sum, m.squares));  // rounding can take 0 just below
    // Taken off after scaling, it would leave a rounding error where a constant row should give 0.
    EACH_HELD(tile, held[i] -= s.residue);
  }
#endif
  return s;
}

INLINE Summary empty_summary(void) {
  Summary s = {0, 0, 0, 0, 0};
  return s;
}

// at_exponent returns s with an exponent that is no less than its own.
INLINE Summary at_exponent(Summary s, Wide exponent) {
  Wide ratio = two_to_the((i32)(s.exponent - exponent));
  Summary scaled = {s.centre * ratio, s.residue * ratio, s.squares * ratio * ratio, s.count, exponent};
  return scaled;
}

INLINE Summary merge_summary(Summary a, Summary b) {
  if (b.count == 0) return a;
  if (a.count == 0) return b;
  a = at_exponent(a, fmax(a.exponent, b.exponent));
  b = at_exponent(b, a.exponent);
  Wide count = a.count + b.count, gap = (b.centre - a.centre) + (b.residue - a.residue), pull = gap * (b.count / count);
  Summary s = {a.centre, a.residue + pull, a.squares + b.squares + gap * pull * a.count, count, a.exponent};
  return s;
}

INLINE Scaling scaling_of(Summary own, Summary line, const Formula* f) {
  Wide epsilon = real_from_bits(f->epsilon), ratio = 1;
  if (own.exponent != 0 || line.exponent != 0) {
    Wide unit = two_to_the(-(i32)line.exponent);
    // If epsilon underflowed to 0, a constant row would give NaN.
    if (epsilon > 0) epsilon = fmax(epsilon * unit * unit, two_to_the(-MAX_EXPONENT));
    ratio = two_to_the((i32)(own.exponent - line.exponent));
    own = at_exponent(own, line.exponent);
  }
  Wide factor = rsqrt(line.squares * reciprocal(line.count) + epsilon);
  Scaling s = {factor * ratio, -((line.centre - own.centre) + (line.residue - own.residue)) * factor};
  return s;
}

#endif
