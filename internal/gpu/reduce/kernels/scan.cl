// Running sums. A team goes along its chunk in rounds, in each of which a member takes several pieces.
//
// A line of one chunk is read once. A longer one is read twice: one launch stores each chunk's total,
// those are scanned in turn, and a second launch starts each chunk from the totals before it.

#include "scan.h"

DEFINE_EXCHANGE(exchange, Wide)

// scan_team joins the count running sums of each member into one scan, and returns its last sum.
INLINE Wide scan_team(Wide* sums, int count, Team team, LOCAL Wide* scratch) {
  Wide total = sums[count - 1];
  NO_UNROLL for (u32 mask = 1; mask < team.lanes; mask *= 2) {
    Wide other = exchange(total, mask, scratch), left = team.lane & mask ? other : 0;
    UNROLL for (int j = 0; j < count; j++) sums[j] += left;
    total += other;
  }
  return total;
}

// A piece is an aligned vector of the destination, or one element. place may lie outside the chunk.
INLINE bool is_whole(i32 place, i32 length) { return place >= 0 && place + LANES <= length; }

INLINE void load_pieces(Vector* held, int pieces, int piece, GLOBAL const SOURCE* src, i64 step, i32 first, i32 stride, i32 length) {
  bool aligned = !WIDENS && piece > 1 && misalignment(src + first) == 0;
  UNROLL for (int i = 0; i < pieces; i++) {
    i32 place = first + i * stride;
    held[i] = zero_vector();
    if (piece == 1 && place < length) put_lane(&held[i], 0, src[place * step]);
    if (aligned && is_whole(place, length)) held[i] = vector_of(load16(src + place));
  }
  UNROLL for (int i = 0; i < pieces; i++) {
    i32 place = first + i * stride;
    if (piece > 1 && place < length && !(aligned && is_whole(place, length))) held[i] = load_source(src + place, -place, length - place);
  }
}

INLINE void store_piece(GLOBAL Element* dst, i64 step, int piece, i32 place, i32 length, const Wide* sums) {
  if (place >= length) return;
  Vector v = zero_vector();
  UNROLL for (int j = 0; j < piece; j++) put_lane(&v, j, narrow(sums[j]));
  if (piece == 1) {
    dst[place * step] = lane_of(v, 0);
  } else if (is_whole(place, length)) {
    store_vector(dst + place, v);
  } else {
    store_lanes(dst + place, v, -place, length - place);
  }
}

INLINE void scan(SCAN_POINTERS, const ScanParams* p, int pieces, int piece, LOCAL Wide* scratch) {
  const Lines* lines = &p->lines;
  Team team = find_team(lines->lane_bits, 0);
  Task task = find_task(team.task, lines);
  dst += chunk_at(&task, lines, DST);
  src += chunk_at(&task, lines, SRC);
  Carry carry = {0, 0, 0};
  if (p->stage == APPLY && task.length > 0) carry = load_carry(totals, carries, team.task, lines->count.value, task.chunk);
  // The sums of earlier rounds and pieces stay apart, so that neither takes many terms.
  Wide of_rounds = 0;
  // Integers add up to the same in any order, so for a total the members need to meet only at the end.
  Team each_piece = team, at_end = team;
  if (FORMAT == INTEGER && p->stage == SUMMARIZE) each_piece.lanes = 1;
  else at_end.lanes = 1;
  i32 stride = team.lanes * piece, first = team.lane * piece - (piece > 1 ? misalignment(dst) / WIDTH : 0);
  NO_UNROLL for (u32 round = 0; round < p->rounds; round++, first += pieces * stride) {
    Vector held[GREATER(DEPTH, STRIDED_DEPTH)];
    load_pieces(held, pieces, piece, src, lines->step[SRC], first, stride, task.length);
    Wide of_pieces = 0;
    UNROLL for (int i = 0; i < pieces; i++) {
      Wide sums[LANES], total = 0;
      UNROLL for (int j = 0; j < piece; j++) sums[j] = total += term_of(held[i], j, p);
      total = scan_team(sums, piece, each_piece, scratch);
      if (p->stage != SUMMARIZE) {
        UNROLL for (int j = 0; j < piece; j++) sums[j] = add_carry(of_rounds + (of_pieces + sums[j]), carry);
        store_piece(dst, lines->step[DST], piece, first + i * stride, task.length, sums);
      }
      of_pieces += total;
    }
    of_rounds += of_pieces;
  }
  if (FORMAT == INTEGER) of_rounds = scan_team(&of_rounds, 1, at_end, scratch);
  if (p->stage == SUMMARIZE && team.lane == 0 && task.length > 0) totals[team.task] = of_rounds;
}

KERNEL void scan_contiguous(SCAN_POINTERS, ScanParams p) {
  SHARED Wide scratch[GROUP_SIZE];
  scan(dst, src, totals, carries, &p, DEPTH, LANES, scratch);
}

KERNEL void scan_strided(SCAN_POINTERS, ScanParams p) {
  SHARED Wide scratch[GROUP_SIZE];
  scan(dst, src, totals, carries, &p, STRIDED_DEPTH, 1, scratch);
}
