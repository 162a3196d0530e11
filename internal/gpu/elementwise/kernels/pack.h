// A Pack holds one operand's elements at LANES neighbouring positions: 16 bytes of the widest operand,
// and fewer of the others. Wherever a width is passed, it is a constant number of bytes.

#include "bytes.h"

typedef struct { u32 word[4]; } Pack;

INLINE Pack pack_of(uint4 v) {
  Pack p = {{v.x, v.y, v.z, v.w}};
  return p;
}

INLINE Pack empty_pack(void) { return pack_of(make_uint4(0, 0, 0, 0)); }
INLINE uint4 vector_of(Pack p) { return make_uint4(p.word[0], p.word[1], p.word[2], p.word[3]); }

// load_bytes and store_bytes move the start of a pack in one access, at a multiple of its size.
INLINE Pack load_bytes(GLOBAL const u8* at, int size) {
  if (size == 16) return pack_of(load16(at));
  Pack p = empty_pack();
  if (size == 8) {
    uint2 v = *(GLOBAL const uint2*)at;
    p.word[0] = v.x;
    p.word[1] = v.y;
  } else {
    p.word[0] = size == 4 ? *(GLOBAL const u32*)at : size == 2 ? *(GLOBAL const u16*)at : *at;
  }
  return p;
}

INLINE void store_bytes(GLOBAL u8* at, int size, Pack p) {
  if (size == 16) store16(at, vector_of(p));
  if (size == 8) *(GLOBAL u64*)at = (u64)p.word[1] << 32 | p.word[0];
  if (size == 4) *(GLOBAL u32*)at = p.word[0];
  if (size == 2) *(GLOBAL u16*)at = (u16)p.word[0];
  if (size == 1) *at = (u8)p.word[0];
}

// get_bits returns a word that starts with lane j, for widths up to 4.
INLINE u32 get_bits(const Pack* p, int j, int width) { return p->word[j * width / 4] >> 8 * (j * width % 4); }

// put_bits sets lane j, for widths up to 4, and may spoil the lanes after it.
INLINE void put_bits(Pack* p, int j, int width, u32 bits) {
  int word = j * width / 4, byte = j * width % 4;
  u32 picks = byte == 1 ? 0x6540 : byte == 2 ? 0x5410 : 0x4210;
  p->word[word] = byte == 0 ? bits : permute_bytes(p->word[word], bits, picks);
}

// put_lane is put_bits for any width, from the first lane of another pack.
INLINE void put_lane(Pack* p, int j, int width, Pack element) {
  if (width < 4) put_bits(p, j, width, element.word[0]);
  UNROLL for (int w = 0; w < width / 4; w++) p->word[j * width / 4 + w] = element.word[w];
}

// splat copies the first lane, after which the pack must be zero, to all lanes.
INLINE Pack splat(Pack p, int width) {
  if (width < 4) p.word[0] *= width == 1 ? 0x01010101 : 0x00010001;
  if (width < 8) p.word[1] = p.word[0];
  if (width < 16) p.word[2] = p.word[0], p.word[3] = p.word[1];
  return p;
}

// drop_lane moves every lane down by one.
INLINE Pack drop_lane(Pack p, int width) { return pack_of(realign(vector_of(p), vector_of(p), width % 16)); }
