// Running sums of one long, aligned line, which is read once. A group holds a tile in registers while it learns the sums before it.
//
// The tiles are the leaves of a tree with FAN children to a node. Each node's total is published in a workspace, which starts as
// zeros, by the group of its last tile. A tile's carry at each level is the sum of its node's earlier siblings, taken in order,
// so no bit depends on timing, and the first rule of scan.h holds. A group takes its tile's number once it is running,
// so it waits only for others that are.

#include "scan.h"
#include "warp.h"

#define FAN 32
#define LEVELS 4
#define PIECES (LANES > 4 ? 4 : 8)
#define TEAM 32  // a warp: only CUDA runs this
#define WORDS (sizeof(Wide) / 4)  // each is published in a u64, beside a mark, and so needs no fence

typedef struct { i64 dst, src, length; } ChainParams;
typedef union { Wide whole; u32 word[WORDS]; } Words;

DEFINE_EXCHANGE(exchange, Wide)

INLINE void publish(volatile GLOBAL u64* entry, Wide total) {
  Words w = {total};
  UNROLL for (u32 i = 0; i < WORDS; i++) entry[i] = (u64)1 << 32 | w.word[i];
}

INLINE Wide await(volatile GLOBAL const u64* entry) {
  Words w;
  for (bool present = false; !present;) {
    present = true;
    UNROLL for (u32 i = 0; i < WORDS; i++) {
      u64 marked = entry[i];
      w.word[i] = (u32)marked, present &= marked != 0;
    }
  }
  return w.whole;
}

// The workspace has the count of tiles taken, and then the levels' totals. dst may be src.
KERNEL_RESIDENT(4) void scan_chained(GLOBAL Element* dst, GLOBAL const Element* src, GLOBAL u64* workspace, ChainParams p) {
  SHARED Wide scratch[GROUP_SIZE], of_teams[GROUP_SIZE / TEAM], siblings[LEVELS][FAN], carries[LEVELS];
  SHARED u32 ticket;
  const i32 tile = GROUP_SIZE * PIECES * LANES, stride = TEAM * LANES;
  u32 me = local_id(), team = me / TEAM;
  if (me == 0) ticket = atomic_add_u32((GLOBAL u32*)workspace, 1u);
  group_barrier();
  u32 node = ticket;
  i32 first = (team * TEAM * PIECES + me % TEAM) * LANES, left = (i32)LESSER(p.length - (i64)node * tile, tile) - first;
  src += p.src + (i64)node * tile + first, dst += p.dst + (i64)node * tile + first;

  i32 ragged = left > 0 && left % stride < LANES ? left / stride * stride : -1;  // where this work-item has a part of a vector
  Vector held[PIECES], tail = zero_vector();
  UNROLL for (int i = 0; i < PIECES; i++) {
    held[i] = zero_vector();
    if (i * stride + LANES <= left) held[i] = load_vector(src + i * stride);
  }
  if (ragged >= PIECES * stride) ragged = -1;
  if (ragged >= 0) tail = load_lanes(src + ragged, 0, left - ragged);

  Wide sums[PIECES][LANES], of_piece[PIECES], of_pieces = 0;
  UNROLL for (int i = 0; i < PIECES; i++) {
    of_piece[i] = 0;
    if (i * stride == ragged) held[i] = tail;
    UNROLL for (int j = 0; j < LANES; j++) sums[i][j] = of_piece[i] += widen(lane_of(held[i], j));
  }
  NO_UNROLL for (u32 mask = 1; mask < TEAM; mask *= 2) {
    UNROLL for (int i = 0; i < PIECES; i++) {
      Wide other = exchange(of_piece[i], mask % 32, scratch), earlier = me & mask ? other : 0;
      UNROLL for (int j = 0; j < LANES; j++) sums[i][j] += earlier;
      of_piece[i] += other;
    }
  }
  UNROLL for (int i = 0; i < PIECES; i++) {
    UNROLL for (int j = 0; j < LANES; j++) sums[i][j] += of_pieces;
    of_pieces += of_piece[i];
  }
  if (me % TEAM == 0) of_teams[team] = of_pieces;
  group_barrier();
  Wide total = 0, carry = 0;
  for (u32 other = 0; other < GROUP_SIZE / TEAM; other++) {
    if (other == team) carry = total;
    total += of_teams[other];
  }

  // A warp takes each level. One whose node ends with this tile also adds up the levels below, to publish that node's total.
  GLOBAL u64* totals = workspace + 1;
  u32 ended = 0;  // the levels at which this tile is the last of its parent
  for (u32 rest = node; rest % FAN == FAN - 1; rest /= FAN) ended++;
  if (me == 0) publish(totals + node * WORDS, total);
  NO_UNROLL for (u32 level = 0, nodes = group_count(); level <= team && team < LEVELS; level++) {
    u32 earlier = node % FAN, lane = me % FAN;
    if (level == team || team < ended) {
      Wide sibling = lane < earlier ? await(totals + (node - earlier + lane) * WORDS) : 0, sum = 0;
      siblings[team][lane] = sibling;
      warp_barrier();
      UNROLL for (int i = 0; i < FAN; i++) sum += siblings[team][i];
      warp_barrier();
      if (level == team && lane == 0) carries[level] = sum;
      total += sum;
    }
    totals += nodes * WORDS, nodes = (nodes + FAN - 1) / FAN, node /= FAN;
  }
  if (team < ended && me % FAN == 0) publish(totals + node * WORDS, total);
  group_barrier();

  UNROLL for (int i = 0; i < PIECES; i++) {
    UNROLL for (int j = 0; j < LANES; j++) {
      sums[i][j] += carry;
      UNROLL for (int level = 0; level < LEVELS; level++) sums[i][j] += carries[level];
    }
    Vector results = narrow_all(sums[i]);
    if (i * stride + LANES <= left) store_vector(dst + i * stride, results);
    if (i * stride == ragged) tail = results;
  }
  if (ragged >= 0) store_lanes(dst + ragged, tail, 0, left - ragged);
}
