// The step of a radix sort that a group takes together: ranking a tile by one digit. Each work-item holds ITEMS elements.

#include "index.h"
#include "order.h"
#include "prefix.h"
#include "warp.h"

#define DIGITS 256
#define TILE (GROUP_SIZE * ITEMS)
#define TEAM LESSER(GROUP_SIZE, 32)  // work-items that share a table of counts: a warp, where there are warps
#define TEAMS (GROUP_SIZE / TEAM)
#define OWNED GREATER(DIGITS / GROUP_SIZE, 1)  // the neighbouring digits whose counts one work-item adds up

typedef struct {
  u16 starts[TEAMS][DIGITS];  // rank_tile leaves in starts[0] the first rank of each digit
  u32 scratch[FOLD_SCRATCH];
} Ranking;

// place_in_tile is where a work-item's i'th element comes from. A team takes one run of the tile.
INLINE u32 place_in_tile(int i) { return local_id() / TEAM * TEAM * ITEMS + i * TEAM + local_id() % TEAM; }

// strangers_to returns a bit for each work-item of the team that has another digit.
#if WARP_SIZE > 1
INLINE u32 strangers_to(u32 digit, LOCAL u8* digits) {
  u32 differ[8], some, more;
  UNROLL for (int bit = 0; bit < 8; bit++) {
    asm volatile("{ .reg .pred p; and.b32 %0, %1, %2; setp.ne.u32 p, %0, 0; vote.sync.ballot.b32 %0, p, 0xffffffff; @p not.b32 %0, %0; }"
                 : "=r"(differ[bit]) : "r"(digit), "r"(1u << bit));
  }
  // The compiler would take them two at a time.
  asm("lop3.b32 %0, %1, %2, %3, 0xfe;" : "=r"(some) : "r"(differ[0]), "r"(differ[1]), "r"(differ[2]));
  asm("lop3.b32 %0, %1, %2, %3, 0xfe;" : "=r"(more) : "r"(some), "r"(differ[3]), "r"(differ[4]));
  asm("lop3.b32 %0, %1, %2, %3, 0xfe;" : "=r"(some) : "r"(more), "r"(differ[5]), "r"(differ[6]));
  return some | differ[7];
}
#else
INLINE u32 strangers_to(u32 digit, LOCAL u8* digits) {
  digits[local_id()] = digit;
  group_barrier();
  u32 peers = 0;
  for (u32 lane = 0; lane < TEAM; lane++) peers |= (u32)(digits[local_id() / TEAM * TEAM + lane] == digit) << lane;
  return ~peers;
}
#endif

// rank_tile replaces each digit by its element's place in the tile after a stable sort. It starts with a barrier.
INLINE void rank_tile(u32* items, LOCAL Ranking* r) {
  u32 me = local_id(), earlier_lanes = (1u << me % TEAM) - 1, later_lanes = ~1u << me % TEAM;
  LOCAL u16* counts = r->starts[me / TEAM];
  group_barrier();
  for (u32 digit = me % TEAM; digit < DIGITS; digit += TEAM) counts[digit] = 0;
  warp_barrier();
  UNROLL for (int i = 0; i < ITEMS; i++) {
    u32 digit = items[i], peers = ~strangers_to(digit, (LOCAL u8*)r->scratch), rank = counts[digit] + count_ones(peers & earlier_lanes);
    warp_barrier();
    if ((peers & later_lanes) == 0) counts[digit] = rank + 1;
    warp_barrier();
    items[i] = rank * DIGITS + digit;
  }
  group_barrier();
  u32 own = 0, total, first = me * OWNED, end = min(first + OWNED, (u32)DIGITS);
  for (u32 digit = first; digit < end; digit++) {
    UNROLL for (int team = 0; team < TEAMS; team++) own += r->starts[team][digit];
  }
  u32 start = exclusive_sum(own, &total, r->scratch);
  for (u32 digit = first; digit < end; digit++) {
    UNROLL for (int team = 0; team < TEAMS; team++) {
      u32 count = r->starts[team][digit];
      r->starts[team][digit] = start;
      start += count;
    }
  }
  group_barrier();
  UNROLL for (int i = 0; i < ITEMS; i++) items[i] = items[i] / DIGITS + counts[items[i] % DIGITS];
}
