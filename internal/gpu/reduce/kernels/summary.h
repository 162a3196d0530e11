// What each FAMILY must know of a line. Both define:
//
//   summarize(held, …)           the Summary of a team's chunk; it also prepares held for scaling
//   merge_summary(a, b)          the Summary of two chunks
//   scaling_of(own, line, …)     what turns the prepared elements of a chunk into results

#include "tile.h"

#define SOFTMAX 0
#define NORM 1

typedef struct {
  u64 epsilon;  // the bits of a Wide
  u32 variant;  // LogSoftmax or RMSNorm, if it is not 0
  u32 unused;
} Formula;

// A result is (held - shift) * factor.
typedef struct { Wide shift, factor; } Scaling;

INLINE Wide add(Wide a, Wide b) { return a + b; }
DEFINE_TEAM_FOLD(team_sum, Wide, add)

#if FAMILY == SOFTMAX

// The greatest starts here and not at -Inf, so that a chunk of all -Inf has a total of 0 instead of NaN.
#if WIDTH == 8
#define LEAST_FINITE -1.7976931348623157e308
#else
#define LEAST_FINITE -3.40282347e38f
#endif

// total is the sum of e^(x - greatest).
typedef struct { Wide greatest, total; } Summary;
typedef struct { Wide wide[TEAM_SCRATCH]; } Scratch;

DEFINE_TEAM_FOLD(team_max, Wide, fmax)

INLINE Wide exponential(Wide x) {
#if HAS_PTX && IS_HALF
  // Its error, under 2^-17, is far below a half's last place.
  asm("ex2.approx.f32 %0, %1;" : "=f"(x) : "f"(x * 1.44269504f));
  return x;
#else
  return exp(x);
#endif
}

INLINE Summary summarize(Wide* held, Tile tile, u32 length, const Formula* f, LOCAL Scratch* scratch) {
  Summary s = {LEAST_FINITE, 0};
  EACH_HELD(tile, s.greatest = fmax(s.greatest, held[i]));
  s.greatest = team_max(s.greatest, tile.team, scratch->wide);
  EACH_HELD(tile, Wide below = held[i] - s.greatest; Wide e = exponential(below); s.total += e; held[i] = f->variant ? below : e);
  s.total = team_sum(s.total, tile.team, scratch->wide);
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
  Scaling s = {0, 1};
  if (f->variant) {
    s.shift = (line.greatest - own.greatest) + log(line.total);
  } else {
    s.factor = exponential(own.greatest - line.greatest) / line.total;
  }
  return s;
}

#else

// The mean is centre + residue, kept apart so that a large mean costs the deviations no accuracy.
// squares is the sum of the squared deviations from it.
typedef struct { Wide centre, residue, squares, count; } Summary;
typedef struct { Wide sum, squares; } Moments;

typedef struct {
  Wide wide[TEAM_SCRATCH];
  Moments moments[TEAM_SCRATCH];
} Scratch;

INLINE Moments add_moments(Moments a, Moments b) {
  Moments m = {a.sum + b.sum, a.squares + b.squares};
  return m;
}

DEFINE_TEAM_FOLD(team_moments, Moments, add_moments)

INLINE Summary summarize(Wide* held, Tile tile, u32 length, const Formula* f, LOCAL Scratch* scratch) {
  Summary s = {0, 0, 0, (Wide)length};
  Wide share = 1 / s.count, sum = 0;
  EACH_HELD(tile, sum += held[i]);
  sum = team_sum(sum, tile.team, scratch->wide);
  if (!f->variant) s.centre = sum * share;
  Moments m = {0, 0};
  EACH_HELD(tile, held[i] -= s.centre; m.sum += held[i]; m.squares += held[i] * held[i]);
  m = team_moments(m, tile.team, scratch->moments);
  s.squares = m.squares;
  if (!f->variant) {
    s.residue = m.sum * share;
    s.squares = fabs(m.squares - s.residue * m.sum);  // rounding can take 0 just below
  }
  return s;
}

INLINE Summary empty_summary(void) {
  Summary s = {0, 0, 0, 0};
  return s;
}

INLINE Summary merge_summary(Summary a, Summary b) {
  if (b.count == 0) return a;
  if (a.count == 0) return b;
  Wide count = a.count + b.count, gap = (b.centre - a.centre) + (b.residue - a.residue), pull = gap * (b.count / count);
  Summary s = {a.centre, a.residue + pull, a.squares + b.squares + gap * pull * a.count, count};
  return s;
}

INLINE Scaling scaling_of(Summary own, Summary line, const Formula* f) {
#if WIDTH == 8
  Wide epsilon = f64_from_bits(f->epsilon);
#else
  Wide epsilon = f32_from_bits((u32)f->epsilon);
#endif
  Scaling s = {(line.centre - own.centre) + line.residue, rsqrt(line.squares / line.count + epsilon)};
  return s;
}

#endif
