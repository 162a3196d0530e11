// A group computes a square tile of a product of signed bytes. It stages panels of DEPTH words, each of four steps of k.

#include "bytes.h"
#include "dot.h"
#include "sums.h"

// tileSide in tiled.go mirrors these.
#define ACROSS (GROUP_SIZE >= 256 ? 16 : GROUP_SIZE >= 64 ? 8 : GROUP_SIZE >= 16 ? 4 : GROUP_SIZE >= 4 ? 2 : 1)
#define TILE GREATER(ACROSS * 4, 8)

#define DOWN (GROUP_SIZE / ACROSS)
#define ROWS (TILE / DOWN)
#define COLUMNS (TILE / ACROSS)
#define DEPTH 16
#define PITCH (TILE + 4)
#define SQUARES (TILE / 4 * DEPTH)  // of four lines by four steps, in a panel
#define FETCHES ((SQUARES + GROUP_SIZE - 1) / GROUP_SIZE)

INLINE i32 line_of(const Matrix* x, u32 square) { return 4 * (x->across ? square % (TILE / 4) : square / DEPTH); }
INLINE i32 word_of(const Matrix* x, u32 square) { return x->across ? square / (TILE / 4) : square % DEPTH; }

// gather_bytes reads up to count bytes that lie step apart. The others are 0.
BULKY u32 gather_bytes(GLOBAL const u8* first, i64 step, i32 count) {
  if (count >= 4 && step == 1 && (size_t)first % 4 == 0) return *(GLOBAL const u32*)first;
  u32 word = 0;
  UNROLL for (int i = 0; i < 4; i++) word |= i < count ? (u32)first[i * step] << 8 * i : 0;
  return word;
}

// fetch reads a work-item's squares, each word along the smaller stride. lines and depth are what is left of the factor.
INLINE void fetch(u32 words[FETCHES][4], GLOBAL const u8* first, const Matrix* x, i32 lines, i32 depth) {
  UNROLL for (int i = 0; i < FETCHES; i++) {
    u32 square = min(i * GROUP_SIZE + local_id(), (u32)SQUARES - 1);
    i32 line = line_of(x, square), step = 4 * word_of(x, square);
    i32 count = x->across ? lines - line : depth - step, runs = x->across ? depth - step : lines - line;
    UNROLL for (int j = 0; j < 4; j++) {
      words[i][j] = gather_bytes(first + line * x->line + step * x->step + j * (x->across ? x->step : x->line),
                                 x->across ? x->line : x->step, j < runs ? count : 0);
    }
  }
}

INLINE void stage(LOCAL u32* panel, u32 words[FETCHES][4], const Matrix* x) {
  UNROLL for (int i = 0; i < FETCHES; i++) {
    u32 square = i * GROUP_SIZE + local_id(), *w = words[i];
    if (square >= SQUARES) break;
    uint4 v = make_uint4(w[0], w[1], w[2], w[3]);
    if (x->across) {
      u32 t[4] = {permute_bytes(w[0], w[1], 0x5140), permute_bytes(w[2], w[3], 0x5140), permute_bytes(w[0], w[1], 0x7362), permute_bytes(w[2], w[3], 0x7362)};
      v = make_uint4(permute_bytes(t[0], t[1], 0x5410), permute_bytes(t[0], t[1], 0x7632), permute_bytes(t[2], t[3], 0x5410), permute_bytes(t[2], t[3], 0x7632));
    }
    *(LOCAL uint4*)(panel + word_of(x, square) * PITCH + line_of(x, square)) = v;
  }
}

KERNEL_RESIDENT(2) void int8_tiled(OPERANDS, Product p) {
  SHARED u32 panels[2][2][DEPTH * PITCH] ALIGNED(16);  // one pair is filled while the other is read
  Block block = tile_of_group(&p, TILE);
  u32 down = local_id() / ACROSS * ROWS, across = local_id() % ACROSS * COLUMNS;
  GLOBAL const u8* next_a = (GLOBAL const u8*)a + block.a;
  GLOBAL const u8* next_b = (GLOBAL const u8*)b + block.b;
  u32 words_a[FETCHES][4], words_b[FETCHES][4], sum[ROWS][COLUMNS] = {{0}};

  // Each turn reads one panel while it multiplies the one before.
  NO_UNROLL for (i32 depth = block.depth, pair = 0; depth > -4 * DEPTH; depth -= 4 * DEPTH, pair ^= 1) {
    fetch(words_a, next_a, &p.a, p.m - block.row, depth);
    fetch(words_b, next_b, &p.b, p.n - block.column, depth);
    next_a += 4 * DEPTH * p.a.step, next_b += 4 * DEPTH * p.b.step;
    if (depth < (i32)block.depth) {
      UNROLL for (int word = 0; word < DEPTH; word++) {
        LOCAL const u32* x = panels[pair ^ 1][0] + word * PITCH + down;
        LOCAL const u32* y = panels[pair ^ 1][1] + word * PITCH + across;
        UNROLL for (int i = 0; i < ROWS * COLUMNS; i++) sum[i / COLUMNS][i % COLUMNS] = dot_bytes(x[i / COLUMNS], y[i % COLUMNS], sum[i / COLUMNS][i % COLUMNS]);
      }
    }
    stage(panels[pair][0], words_a, &p.a);
    stage(panels[pair][1], words_b, &p.b);
    group_barrier();
  }
  UNROLL for (int row = 0; row < ROWS; row++) {
    UNROLL for (int j = 0; j < COLUMNS; j += 4) emit(out, partial, 0, 0, &p, &block, down + row, across + j, &sum[row][j], 4);
  }
}
