// The part of a chunk that one work-item holds in registers: up to PIECES pieces, a subgroup's width apart.
// If CONTIGUOUS a piece is an aligned vector of the destination, and one element of the edges comes on top.
// Otherwise a piece is one element, and any steps will do.

#include "lanes.h"
#include "lines.h"

#define PIECE (CONTIGUOUS ? LANES : 1)
// A float64 takes two registers.
#define CAPACITY (REGISTERS * 4 / GREATER(WIDTH, 4))
#define PIECES (CAPACITY / PIECE)
#define EDGE CAPACITY
#define HELD (CAPACITY + CONTIGUOUS)

typedef struct {
  Subgroup subgroup;
  u32 first, pieces;
  u32 edge;
  bool has_edge;
} Tile;

INLINE Tile find_tile(GLOBAL const Element* dst, u32 length, Subgroup subgroup) {
  Cover cover = {0, length, 0};
  if (CONTIGUOUS) cover = cover_run(dst, length);
  Tile t;
  t.subgroup = subgroup;
  t.first = cover.head + subgroup.lane * PIECE;
  t.pieces = (cover.vectors + subgroup.lanes - 1 - subgroup.lane) >> (31 - leading_zeros(subgroup.lanes));
  t.edge = edge_place(cover, subgroup.lane);
  t.has_edge = subgroup.lane < cover.edges;
  return t;
}

INLINE u32 piece_index(Tile t, int piece) { return t.first + piece * PIECE * t.subgroup.lanes; }

#define EACH_PIECE(tile, statement)                     \
  UNROLL for (int piece = 0; piece < PIECES; piece++) { \
    if (piece >= (tile).pieces) break;                  \
    statement;                                          \
  }

// EACH_HELD runs a statement for each i such that held[i] is an element.
#define EACH_HELD(tile, statement)                                                                  \
  EACH_PIECE(tile, UNROLL for (int i = piece * PIECE; i < (piece + 1) * PIECE; i++) { statement; }) \
  if (CONTIGUOUS && (tile).has_edge) {                                                              \
    const int i = HELD - 1;                                                                         \
    statement;                                                                                      \
  }

#if CONTIGUOUS

INLINE void load_tile(Wide* held, Tile t, GLOBAL const Element* src, i64 step) {
  Vector raw[PIECES];
  Bits edge = t.has_edge ? src[t.edge] : 0;
  UNROLL for (int piece = 0; piece < PIECES; piece++) raw[piece] = zero_vector();
  if (misalignment(src + t.first) == 0) {
    UNROLL for (int piece = 0; piece < PIECES; piece++) {
      if (piece < t.pieces) raw[piece] = load_vector(src + piece_index(t, piece));
    }
  } else {
    EACH_PIECE(t, raw[piece] = load_lanes(src + piece_index(t, piece), 0, LANES));
  }
  UNROLL for (int i = 0; i < CAPACITY; i++) held[i] = widen(lane_of(raw[i / LANES], i % LANES));
  held[EDGE] = widen(edge);
#if HAS_PTX && FORMAT == BF16 && REGISTERS > 32
  // Widening is so cheap that the compiler would keep the raw elements too, for which there is no room.
  UNROLL for (int i = 0; i < CAPACITY; i++) asm volatile("" : "+f"(held[i]));
#endif
}

#else

INLINE void load_tile(Wide* held, Tile t, GLOBAL const Element* src, i64 step) {
  Bits raw[PIECES] = {0};
  src += t.first * step;
  UNROLL for (int i = 0; i < PIECES; i++, src += t.subgroup.lanes * step) {
    if (i % 4 == 0 && i >= t.pieces) break;
    if (i < t.pieces) raw[i] = *src;
  }
  UNROLL for (int i = 0; i < PIECES; i++) held[i] = widen(raw[i]);
}

#endif

// DEFINE_SUBGROUP_FOLD is DEFINE_FOLD for a Subgroup, with SUBGROUP_SCRATCH values of scratch.
#if CONTIGUOUS
#define SUBGROUP_SCRATCH FOLD_SCRATCH
#define DEFINE_SUBGROUP_FOLD(name, T, combine) \
  DEFINE_FOLD(JOIN(name, _run), T, combine)    \
  INLINE T name(T value, Subgroup subgroup, LOCAL T* scratch) { return JOIN(name, _run)(value, subgroup.lanes, scratch); }
#else
#define SUBGROUP_SCRATCH GROUP_SIZE
#define DEFINE_SUBGROUP_FOLD(name, T, combine)                                                         \
  DEFINE_EXCHANGE(JOIN(name, _exchange), T)                                                            \
  INLINE T name(T value, Subgroup subgroup, LOCAL T* scratch) {                                        \
    NO_UNROLL for (u32 mask = subgroup.spacing; mask < subgroup.spacing * subgroup.lanes; mask *= 2) { \
      value = combine(value, JOIN(name, _exchange)(value, mask, scratch));                             \
    }                                                                                                  \
    return value;                                                                                      \
  }
#endif
