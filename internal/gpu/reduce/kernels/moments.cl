// Var and GroupNorm, which start from the summaries that the norms' kernels make of their lines.

#include "summary.h"

DEFINE_SUBGROUP_FOLD(subgroup_summary, Summary, merge_summary)

// summarize_columns is for long lines that lie side by side. No element is needed again, so a chunk can be many tiles,
// and each work-item keeps to itself until the end.
KERNEL void summarize_columns(GLOBAL Summary* RESTRICT summaries, GLOBAL const Element* RESTRICT src, Lines lines) {
  SHARED Scratch unused;
  SHARED Summary scratch[SUBGROUP_SCRATCH];
  Subgroup subgroup = find_subgroup(lines.lane_bits, lines.spacing_bits), alone = {0, 1, 1, 0};
  Task task = find_task(subgroup.task, &lines);
  i64 step = lines.step[SRC];
  src += chunk_at(&task, &lines, SRC);
  Formula formula = {WIDTH == 8 ? (u64)0x3ff << 52 : f32_bits(1), 0, 0};  // as in Engine.Var
  Summary total = empty_summary();
  NO_UNROLL for (u32 done = 0; done < lines.span; done += CAPACITY * subgroup.lanes) {
    Tile tile = find_tile(src, min(task.length - min(done, task.length), CAPACITY * subgroup.lanes), subgroup);
    Wide held[HELD];
    load_tile(held, tile, src + done * step, step);
    tile.subgroup = alone;
    total = merge_summary(total, summarize(held, tile, tile.pieces, &formula, &unused));
  }
  total = subgroup_summary(total, subgroup, scratch);
  if (subgroup.lane == 0 && task.length > 0) summaries[subgroup.task] = total;
}

typedef struct {
  Lines lines;  // whose third operand is the destination
  u64 divisor;  // the bits of a Wide
} VarianceParams;

KERNEL void store_variances(GLOBAL Element* RESTRICT dst, GLOBAL const Summary* RESTRICT summaries, VarianceParams p) {
  Task task = find_task(global_id(), &p.lines);
  if (task.length == 0) return;
  Summary s = summaries[task.line];
  Wide unit = two_to_the((i32)s.exponent);
  dst[task.line_at[INDICES]] = narrow(s.squares / real_from_bits(p.divisor) * unit * unit);
}

#define DEPTH 4  // pieces that a work-item takes

typedef struct {
  Formula formula;
  i64 dst, src, scale, bias;  // where each starts
  Divisor pieces;             // in a channel of a sample
  Divisor group, channels;    // the channels of a group, and of a sample
  u32 count;
  u32 vectors;  // whether a piece is an aligned vector, or else an element
} GroupNormParams;

INLINE void apply_pieces(GLOBAL Element* dst, GLOBAL const Element* src, GLOBAL const Element* scale, GLOBAL const Element* bias,
                         GLOBAL const Summary* summaries, const GroupNormParams* p, int lanes) {
  // It starts at the end, which the summaries' launch has left in the cache.
  u32 first = (group_count() - 1 - group_id()) * DEPTH * GROUP_SIZE + local_id();
  Vector held[DEPTH];
  UNROLL for (int i = 0; i < DEPTH; i++) {
    GLOBAL const Element* from = src + p->src + (i64)min(first + i * GROUP_SIZE, p->count - 1) * lanes;
    held[i] = lanes > 1 ? load_vector(from) : load_lanes(from, 0, 1);
  }
  NO_UNROLL for (u32 piece = first; piece < min(first + DEPTH * GROUP_SIZE, p->count); piece += GROUP_SIZE) {
    u32 plane = divide(piece, p->pieces), sample = plane, channel = divmod(&sample, p->channels);
    Summary s = summaries[divide(plane, p->group)];
    Wide unit = two_to_the(-(i32)s.exponent), factor = scaling_of(s, s, &p->formula).factor, results[LANES];
    Wide weight = widen(scale[p->scale + channel]), offset = bias ? widen(bias[p->bias + channel]) : -0.0f;
    UNROLL for (int j = 0; j < lanes; j++) results[j] = (widen(lane_of(held[0], j)) * unit - s.centre - s.residue) * factor * weight + offset;
    GLOBAL Element* to = dst + p->dst + (i64)piece * lanes;
    if (lanes > 1) {
      store_vector(to, narrow_all(results));
    } else {
      *to = narrow(results[0]);
    }
    UNROLL for (int i = 1; i < DEPTH; i++) held[i - 1] = held[i];
  }
}

// dst may be the very same view as src.
KERNEL void apply_group_norm(GLOBAL Element* dst, GLOBAL const Element* src, GLOBAL const Element* RESTRICT scale,
                             GLOBAL const Element* RESTRICT bias, GLOBAL const Summary* RESTRICT summaries, GroupNormParams p) {
  if (p.vectors) {
    apply_pieces(dst, src, scale, bias, summaries, &p, LANES);
  } else {
    apply_pieces(dst, src, scale, bias, summaries, &p, 1);
  }
}
