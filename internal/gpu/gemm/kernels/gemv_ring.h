// How weights pass through a ring of stages in shared memory. A stage has one step along each row of a tile.
// Rows are copied in aligned vectors, so each keeps its misalignment.

#define COPIERS GREATER(GROUP_SIZE / TILE_ROWS, 1)  // the work-items that copy one row
#define MAX_COPIES 9                                // the vectors that each of them takes, at the most
#define COPY_PITCH (16 * COPIERS)

#if ASYNC
#include "mma.h"

// copy_row starts to copy a work-item's vectors of a row, which has so many bytes from the first of them on.
// Weights are the first to leave the cache, which then keeps a decoder's code, keys and values from one token to the next.
INLINE void copy_row(u8* dst, const u8* src, i32 bytes, u64 policy) {
  // The mask changes nothing. It keeps ptxas from folding a uniform term into the address, which it encodes wrongly beside a policy.
  u32 address = shared_address(dst) & ~15u;
  asm volatile("" : "+r"(address), "+l"(src));  // or each copy works out its addresses again
  UNROLL for (int i = 0; i < MAX_COPIES * COPY_PITCH; i += COPY_PITCH) {
    asm volatile("{.reg .pred p; setp.ge.s32 p, %2, %3; @p cp.async.cg.shared.global.L2::cache_hint [%0], [%1], 16, %4;}"
                 :: "r"(address + i), "l"(src + i), "r"(bytes), "r"(i + 16), "l"(policy) : "memory");
  }
}

INLINE void copy_tail(u8* dst, const u8* src, u32 bytes) { copy_async(shared_address(dst), src, bytes); }

INLINE u64 evict_first(void) {
  u64 policy;
  asm("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(policy));
  return policy;
}

// await_stage waits for the oldest of stages - 1 batches, of which there are three at most.
INLINE void await_stage(u32 stages) {
  AWAIT_COPIES(2);
  if (stages <= 3) AWAIT_COPIES(1);
  if (stages <= 2) AWAIT_COPIES(0);
}
#else
INLINE void copy_row(LOCAL u8* dst, GLOBAL const u8* src, i32 bytes, u64 policy) {
  uint4 vectors[MAX_COPIES];
  UNROLL for (int i = 0; i < MAX_COPIES; i++) {
    if (bytes >= i * COPY_PITCH + 16) vectors[i] = load16(src + i * COPY_PITCH);
  }
  UNROLL for (int i = 0; i < MAX_COPIES; i++) {
    if (bytes >= i * COPY_PITCH + 16) *(LOCAL uint4*)(dst + i * COPY_PITCH) = vectors[i];
  }
}

INLINE void copy_tail(LOCAL u8* dst, GLOBAL const u8* src, u32 bytes) {
  NO_UNROLL for (u32 i = 0; i < bytes; i++) dst[i] = src[i];
}

#define evict_first() 0
#define commit_copies()
#define await_stage(stages)
#endif

// A Copier is a work-item's place in the stream of stages: every step of one tile, and then of the next.
typedef struct {
  GLOBAL const u8* row;  // its first byte in this chunk
  i64 tile_pitch;
  i32 rows;              // the group's rows from this one on
  u32 tile_rows;
  u32 bytes, done;       // of the row in this chunk
  u32 stage;             // the next one's offset in the ring
  u64 policy;
} Copier;

INLINE u32 stage_after(u32 stage, const Layer* l) {
  stage += TILE_ROWS * l->stage_pitch;
  return stage == l->stages * TILE_ROWS * l->stage_pitch ? 0 : stage;
}

INLINE void copy_stage(Copier* c, const Layer* l, LOCAL u8* ring) {
  if (c->rows > 0) {
    GLOBAL const u8* src = c->row + c->done;
    u32 skip = misalignment(src), own = local_id() % COPIERS * 16;
    i32 left = min(l->step_bytes, c->bytes - c->done) + skip - own;
    LOCAL u8* dst = ring + c->stage + local_id() / COPIERS * l->stage_pitch + own;
    src += (i32)(own - skip);
    copy_row(dst, src, left, c->policy);
    u32 tail = (u32)left % COPY_PITCH;
    if (left > 0 && tail - 1 < 15) copy_tail(dst + (left - tail), src + (left - tail), tail);
  }
  commit_copies();
  c->stage = stage_after(c->stage, l);
  c->done += l->step_bytes;
  if (c->done >= c->bytes) c->done = 0, c->row += c->tile_pitch, c->rows -= c->tile_rows;
}
