// Running sums. A subgroup goes along its chunk in rounds, in each of which a work-item takes several pieces.
//
// A line of one chunk is read once. A longer one, unless scan_chained.cl takes it, is read twice: one launch stores each chunk's total,
// those are scanned in turn, and a second launch starts each chunk from the totals before it.

#include "scan.h"

DEFINE_EXCHANGE(exchange, Wide)

// scan_subgroup joins the count running sums of each work-item into one scan, and returns its last sum.
INLINE Wide scan_subgroup(Wide* sums, int count, Subgroup subgroup, LOCAL Wide* scratch) {
  Wide total = sums[count - 1];
  NO_UNROLL for (u32 mask = 1; mask < subgroup.lanes; mask *= 2) {
    Wide other = exchange(total, mask, scratch), left = subgroup.lane & mask ? other : 0;
    UNROLL for (int j = 0; j < count; j++) sums[j] += left;
    total += other;
  }
  return total;
}

// A piece is an aligned vector of the destination, or one element. index may lie outside the chunk.
INLINE bool is_whole(i32 index, i32 length) { return index >= 0 && index + LANES <= length; }

INLINE void load_pieces(Vector* held, int pieces, int piece, GLOBAL const SOURCE* src, i64 step, i32 first, i32 stride, i32 length) {
  bool aligned = !WIDENS && piece > 1 && misalignment(src + first) == 0;
  UNROLL for (int i = 0; i < pieces; i++) {
    i32 index = first + i * stride;
    held[i] = zero_vector();
    if (piece == 1 && index < length) put_lane(&held[i], 0, src[index * step]);
    if (aligned && is_whole(index, length)) held[i] = vector_of(load16(src + index));
  }
  UNROLL for (int i = 0; i < pieces; i++) {
    i32 index = first + i * stride;
    if (piece > 1 && index < length && !(aligned && is_whole(index, length))) held[i] = load_source(src + index, -index, length - index);
  }
}

INLINE void store_piece(GLOBAL Element* dst, i64 step, int piece, i32 index, i32 length, const Wide* sums) {
  if (index >= length) return;
  Vector v = zero_vector();
  UNROLL for (int j = 0; j < piece; j++) put_lane(&v, j, narrow(sums[j]));
  if (piece == 1) {
    dst[index * step] = lane_of(v, 0);
  } else if (is_whole(index, length)) {
    store_vector(dst + index, v);
  } else {
    store_lanes(dst + index, v, -index, length - index);
  }
}

INLINE void scan(SCAN_POINTERS, const ScanParams* p, int pieces, int piece, LOCAL Wide* scratch) {
  const Lines* lines = &p->lines;
  Subgroup subgroup = find_subgroup(lines->lane_bits, 0);
  Task task = find_task(subgroup.task, lines);
  dst += chunk_at(&task, lines, DST);
  src += chunk_at(&task, lines, SRC);
  Carry carry = {0, 0, 0};
  if (p->stage == APPLY && task.length > 0) carry = load_carry(totals, carries, subgroup.task, lines->count.value, task.chunk);
  // The sums of earlier rounds and pieces stay apart, so that neither takes many terms.
  Wide of_rounds = 0;
  // Integers add up to the same in any order, so for a total the work-items need to meet only at the end.
  Subgroup each_piece = subgroup, at_end = subgroup;
  if (FORMAT == INTEGER && p->stage == SUMMARIZE) each_piece.lanes = 1;
  else at_end.lanes = 1;
  i32 stride = subgroup.lanes * piece, first = subgroup.lane * piece - (piece > 1 ? misalignment(dst) / WIDTH : 0);
  NO_UNROLL for (u32 round = 0; round < p->rounds; round++, first += pieces * stride) {
    Vector held[GREATER(DEPTH, STRIDED_DEPTH)];
    load_pieces(held, pieces, piece, src, lines->step[SRC], first, stride, task.length);
    Wide of_pieces = 0;
    UNROLL for (int i = 0; i < pieces; i++) {
      Wide sums[LANES], total = 0;
      UNROLL for (int j = 0; j < piece; j++) sums[j] = total += term_of(held[i], j, p);
      total = scan_subgroup(sums, piece, each_piece, scratch);
      if (p->stage != SUMMARIZE) {
        UNROLL for (int j = 0; j < piece; j++) sums[j] = add_carry(of_rounds + (of_pieces + sums[j]), carry);
        store_piece(dst, lines->step[DST], piece, first + i * stride, task.length, sums);
      }
      of_pieces += total;
    }
    of_rounds += of_pieces;
  }
  if (FORMAT == INTEGER) of_rounds = scan_subgroup(&of_rounds, 1, at_end, scratch);
  if (p->stage == SUMMARIZE && subgroup.lane == 0 && task.length > 0) totals[subgroup.task] = of_rounds;
}

KERNEL void scan_contiguous(SCAN_POINTERS, ScanParams p) {
  SHARED Wide scratch[GROUP_SIZE];
  scan(dst, src, totals, carries, &p, DEPTH, LANES, scratch);
}

KERNEL void scan_strided(SCAN_POINTERS, ScanParams p) {
  SHARED Wide scratch[GROUP_SIZE];
  scan(dst, src, totals, carries, &p, STRIDED_DEPTH, 1, scratch);
}
