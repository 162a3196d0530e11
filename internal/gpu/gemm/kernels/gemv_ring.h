// How weights pass through a ring of stages in shared memory. A stage has one step along each row of a tile.
// Rows are copied in aligned vectors, so each keeps its misalignment.

#define COPIERS GREATER(GROUP_SIZE / TILE_ROWS, 1)  // the work-items that copy one row
#define MAX_COPIES 8                                // the vectors that each of them takes, at the most
#define COPY_PITCH (16 * COPIERS)
#define MAX_STAGES 6

#if ASYNC
#include "mma.h"

// copy_row starts to copy a work-item's vectors of a row, which has so many bytes from the first of them on.
INLINE void copy_row(u8* dst, const u8* src, i32 bytes) {
  u32 address = shared_address(dst);
  asm volatile("" : "+r"(address), "+l"(src));  // or each copy works out its addresses again
  UNROLL for (int i = 0; i < MAX_COPIES * COPY_PITCH; i += COPY_PITCH) {
    asm volatile("{.reg .pred p; setp.ge.s32 p, %2, %3; @p cp.async.cg.shared.global [%0], [%1], 16;}"
                 :: "r"(address + i), "l"(src + i), "r"(bytes), "r"(i + 16) : "memory");
  }
}

INLINE void copy_tail(u8* dst, const u8* src, u32 bytes) { copy_async(shared_address(dst), src, bytes); }

// await_stage waits for the oldest of stages - 1 batches.
INLINE void await_stage(u32 stages) {
  AWAIT_COPIES(MAX_STAGES - 2);
  if (stages <= 5) AWAIT_COPIES(3);
  if (stages <= 4) AWAIT_COPIES(2);
  if (stages <= 3) AWAIT_COPIES(1);
  if (stages <= 2) AWAIT_COPIES(0);
}
#else
INLINE void copy_row(LOCAL u8* dst, GLOBAL const u8* src, i32 bytes) {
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
} Copier;

INLINE void advance(Copier* c, const Layer* l) {
  c->done += l->step_bytes;
  if (c->done >= c->bytes) c->done = 0, c->row += c->tile_pitch, c->rows -= c->tile_rows;
}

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
    copy_row(dst, src, left);
    u32 tail = (u32)left % COPY_PITCH;
    if (left > 0 && tail - 1 < 15) copy_tail(dst + (left - tail), src + (left - tail), tail);
  }
  commit_copies();
  c->stage = stage_after(c->stage, l);
  advance(c, l);
}

// prefetch_stages has the second-level cache fetch so many of the stages that come next.
INLINE void prefetch_stages(Copier c, const Layer* l, u32 count) {
  NO_UNROLL for (; count > 0 && c.rows > 0; count--, advance(&c, l)) {
    u32 own = local_id() % COPIERS * 128;
    if (own < min(l->step_bytes, c.bytes - c.done)) prefetch_l2(c.row + c.done + own);
  }
}
