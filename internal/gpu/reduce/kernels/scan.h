// What the kernels for running sums share. WIDTH is that of the destination, and SOURCE is the source's element,
// which for integers may be narrower.
//
// Float sums are sign-preserving: a step over a positive element never falls, one over a negative element never rises,
// and so one over a zero changes nothing. Call a scan that starts from 0 and has that property ordered. One
// accumulator gives an ordered scan, and two ways of joining scans keep it so:
//
//  1. Add the last sum of the left scan to every sum of the right one. Rounded addition is monotonic, so each step
//     keeps its direction, and the right scan's start, 0, becomes exactly the left's last sum. This joins pieces,
//     lanes and rounds. The carries must be added one at a time, innermost first, and never to each other.
//  2. Chunks use add_carry, which is also monotonic, and takes a chunk's start and last sum to the ends of its step
//     in an ordered scan of the chunks' totals.
//
// Narrowing to a half type is monotonic too.

#include "lanes.h"
#include "lines.h"

#define WIDENS (sizeof(SOURCE) < WIDTH)

typedef struct {
  Lines lines;
  u64 sign;  // the source's sign bit, if it is a signed integer
  u32 stage;
  u32 rounds;  // the same for every subgroup, since they share barriers
} ScanParams;

// dst may be the very same view as src. totals has the sum of each chunk, and carries their running sums.
#define SCAN_POINTERS GLOBAL Element *dst, GLOBAL const SOURCE *src, GLOBAL Wide *totals, GLOBAL const Wide *carries

// load_source is load_lanes for the source.
INLINE Vector load_source(GLOBAL const SOURCE* p, i32 low, i32 high) {
  Vector v = zero_vector();
  UNROLL for (int j = 0; j < LANES; j++) put_lane(&v, j, j >= low && j < high ? p[j] : 0);
  return v;
}

// term_of returns a lane of the source, with its sign extended.
INLINE Wide term_of(Vector v, int lane, const ScanParams* p) {
  Bits b = lane_of(v, lane);
  return widen(WIDENS ? (b ^ p->sign) - p->sign : b);
}

// A Carry is a chunk's own total, and the line's running sum before and after it. All zeros change no sum.
typedef struct { Wide total, before, after; } Carry;

// load_carry reads an entry of the tables, whose chunks are so many entries apart.
INLINE Carry load_carry(GLOBAL const Wide* totals, GLOBAL const Wide* carries, u64 entry, u64 apart, u32 chunk) {
  Carry c = {totals[entry], chunk > 0 ? carries[entry - apart] : 0, carries[entry]};
  return c;
}

// add_carry turns a sum within a chunk into one within the line. before + total may round differently from after,
// so a sum up to the total is kept from passing after, and one from the total on is kept from falling short of it.
INLINE Wide add_carry(Wide sum, Carry c) {
  Wide x = c.before + sum;
  return FORMAT != INTEGER && ((sum <= c.total && x > c.after) || (sum >= c.total && x < c.after)) ? c.after : x;
}
