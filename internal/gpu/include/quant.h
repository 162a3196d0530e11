// Decoding the packed formats. gpu.FormatDefines gives the macros: Q4_K and the like are the numbers of the dtypes.
//
// A block is made of runs of 16 weights. Each weight has a code of one signed byte, and is
//
//   scale · (code − zero_code(format)) − minimum
//
// with the scale and the minimum of its run. Only the subtraction of the minimum rounds. format must be a constant
// in every function here. Calls that need the same bytes share their loads, if the compiler can tell that they do.
//
// A block is named by a base and a byte offset, at. Their sum is a multiple of block_alignment, as it is in a tensor
// on a device. The includer says where blocks are:
//
//   STAGED_WEIGHTS 0   in global memory. No byte outside the block is read.
//   STAGED_WEIGHTS 1   in shared memory, from a base that is a multiple of 16. The word after the block may be read.

#include "bytes.h"
#include "half.h"

#if STAGED_WEIGHTS
#define WEIGHT_SPACE LOCAL const
#else
#define WEIGHT_SPACE GLOBAL const
#endif
typedef WEIGHT_SPACE u8* WeightBytes;

#define RUN 16

#define SIZE_IF(name, length, size) format == name ? size:
#define LENGTH_IF(name, length, size) format == name ? length:
INLINE u32 block_size(u32 format) { return EACH_BLOCK_FORMAT(SIZE_IF) 1; }
INLINE u32 block_length(u32 format) { return EACH_BLOCK_FORMAT(LENGTH_IF) 1; }
INLINE u32 block_alignment(u32 format) { return block_size(format) & -block_size(format); }

INLINE bool has_signed_codes(u32 format) { return format == Q8_0 || format == IQ4_NL || format == MXFP4; }
INLINE bool has_minimum(u32 format) { return format == Q4_1 || format == Q5_1 || format == Q2_K || format == Q4_K || format == Q5_K; }
INLINE int zero_code(u32 format) { return format == Q3_K ? 4 : format == Q4_0 ? 8 : format == Q5_0 ? 16 : format == Q6_K ? 32 : 0; }

// In the other formats, runs 2i and 2i + 1 have one scale and one minimum.
INLINE bool scales_each_run(u32 format) { return format == Q2_K || format == Q3_K || format == Q6_K; }

// With GATHER_PAIRS defined, a single word of codes is bytes 0, 1, 8 and 9 from its place, as in a fragment of mma.h.
// That is not so in the formats whose codes are not laid out by bytes, or not aligned to pairs.
INLINE bool gathers_pairs(u32 format) {
#ifdef GATHER_PAIRS
  return format != Q5_0 && format != Q5_1 && format != MXFP4;
#else
  return false;
#endif
}

// load_words reads count words (1, 2 or 4) from at + skip. skip is a multiple of their size.
INLINE void load_words(u32 format, WeightBytes base, u32 at, u32 skip, int count, u32* words) {
  if (gathers_pairs(format) && count == 1) {
    WEIGHT_SPACE u16* pairs = (WEIGHT_SPACE u16*)(base + at + skip);
    words[0] = pairs[0] + pairs[4] * 0x10000u;
  } else if (block_alignment(format) == 16 && count == 4) {
    uint4 v = *(WEIGHT_SPACE uint4*)(base + at + skip);
    words[0] = v.x, words[1] = v.y, words[2] = v.z, words[3] = v.w;
  } else if (block_alignment(format) >= 4) {
    UNROLL for (int i = 0; i < count; i++) words[i] = ((WEIGHT_SPACE u32*)(base + at + skip))[i];
  } else if (STAGED_WEIGHTS) {
    WEIGHT_SPACE u32* aligned = (WEIGHT_SPACE u32*)(base + (at & ~3u) + skip);
    UNROLL for (int i = 0; i < count; i++) words[i] = funnel_right(aligned[i], aligned[i + 1], at % 4 * 8);
  } else {
    UNROLL for (int i = 0; i < count; i++) {
      WeightBytes b = base + at + skip + 4 * i;
      words[i] = block_alignment(format) == 1 ? b[0] | b[1] << 8 | b[2] << 16 | (u32)b[3] << 24
                                              : ((WEIGHT_SPACE u16*)b)[0] | (u32)((WEIGHT_SPACE u16*)b)[1] << 16;
    }
  }
}

INLINE float load_half(WeightBytes base, u32 at) { return f16_to_f32(*(WEIGHT_SPACE u16*)(base + at)); }

// look_up replaces each byte, which is under 16, with that byte of a table.
INLINE u32 look_up(u32 bytes, u32 t0, u32 t1, u32 t2, u32 t3) {
  u32 picks = permute_bytes(bytes | bytes >> 4, 0, 0x4420);
  return permute_bytes(permute_bytes(t0, t1, picks & 0x7777), permute_bytes(t2, t3, picks & 0x7777), 0x3210 | (picks >> 1 & 0x4444));
}

// move_bits takes the bits of each byte from one place to another, under a mask for the new place.
INLINE u32 move_bits(u32 word, u32 from, u32 to, u32 mask) { return funnel_right(word, word, (from - to) % 32) & mask * 0x01010101u; }

// load_codes gives count words (1, 2 or 4) of a run's four, from word first, which is a multiple of count.
INLINE void load_codes(u32 format, WeightBytes base, u32 at, u32 run, u32 first, int count, u32* codes) {
  u32 high[4], skip = 4 * first;
  if (format == Q8_0) {
    load_words(format, base, at + 2, skip + RUN * run, count, codes);
    return;
  }
  if (block_length(format) == 32) {
    u32 nibbles = block_size(format) - 16;  // they come last, after the fifth bits if there are any
    load_words(format, base, at + nibbles, skip, count, codes);
    if (format == Q5_0 || format == Q5_1) load_words(format, base, at + nibbles - 4, 0, 1, high);
    UNROLL for (int i = 0; i < count; i++) {
      codes[i] = move_bits(codes[i], 4 * run, 0, 15);
      if (format == Q5_0 || format == Q5_1) codes[i] |= (high[0] >> (RUN * run + skip + 4 * i) & 15) * 0x02040810u & 0x10101010u;
      if (format == IQ4_NL) codes[i] = look_up(codes[i], IQ4_NL_VALUES);
      if (format == MXFP4) codes[i] = look_up(codes[i], MXFP4_VALUES);
    }
    return;
  }
  // The k-quants keep 32 weights in the same bits of 32 bytes.
  u32 plane = run >> 1;
  skip += RUN * (run & 1);
  if (format == Q2_K || format == Q3_K) {
    load_words(format, base, at, (format == Q2_K ? 16 : 32) + 32 * (plane >> 2) + skip, count, codes);
    if (format == Q3_K) load_words(format, base, at, skip, count, high);
    UNROLL for (int i = 0; i < count; i++) {
      codes[i] = move_bits(codes[i], 2 * (plane & 3), 0, 3) | (format == Q3_K ? move_bits(high[i], plane, 2, 4) : 0);
    }
  } else if (format == Q6_K) {
    load_words(format, base, at, 64 * (plane >> 2) + 32 * (plane & 1) + skip, count, codes);
    load_words(format, base, at, 128 + 32 * (plane >> 2) + skip, count, high);
    UNROLL for (int i = 0; i < count; i++) codes[i] = move_bits(codes[i], 2 * (plane & 2), 0, 15) | move_bits(high[i], 2 * (plane & 3), 4, 48);
  } else {
    load_words(format, base, at, (format == Q4_K ? 16 : 48) + 32 * (plane >> 1) + skip, count, codes);
    if (format == Q5_K) load_words(format, base, at, 16 + skip, count, high);
    UNROLL for (int i = 0; i < count; i++) {
      codes[i] = move_bits(codes[i], 4 * (plane & 1), 0, 15) | (format == Q5_K ? move_bits(high[i], plane, 4, 16) : 0);
    }
  }
}

// byte_value returns byte i of a word, less an offset. It puts the byte in the fraction of 2²³, which is quicker than converting.
INLINE float byte_value(u32 word, u32 i, int offset) {
#if HAS_PTX
  return f32_from_bits(permute_bytes(word, 0x4b000000, 0x7440 | i)) - (8388608.0f + offset);
#else
  return (i32)(word >> 8 * i & 255) - offset;
#endif
}

// code_value returns code − zero_code(format), for byte i of a word of codes.
INLINE float code_value(u32 format, u32 codes, u32 i) {
  return has_signed_codes(format) ? byte_value(codes ^ 0x80808080u, i, 128) : byte_value(codes, i, zero_code(format));
}

typedef struct { float scale, minimum; } Scaling;

INLINE Scaling load_scaling(u32 format, WeightBytes base, u32 at, u32 run) {
  Scaling s = {0, 0};
  if (format == MXFP4) {
    u32 e = base[at];
    s.scale = f32_from_bits(e < 2 ? 0x00200000u << e : (e - 1) << 23);
  } else if (block_length(format) == 32) {
    s.scale = load_half(base, at);
    if (has_minimum(format)) s.minimum = -load_half(base, at + 2);
  } else if (format == Q2_K) {
    u32 both = base[at + run];
    s.scale = load_half(base, at + 80) * (both & 15);
    s.minimum = load_half(base, at + 82) * (both >> 4);
  } else if (format == Q3_K) {
    u32 low = base[at + 96 + (run & 7)] >> 4 * (run >> 3) & 15, high = base[at + 104 + (run & 3)] >> 2 * (run >> 2) & 3;
    s.scale = load_half(base, at + 108) * ((i32)(low | high << 4) - 32);
  } else if (format == Q6_K) {
    u32 pair = ((WEIGHT_SPACE u16*)(base + at + 192))[run >> 1];
    s.scale = load_half(base, at + 208) * byte_value(pair ^ 0x8080, run & 1, 128);
  } else {
    u32 head[4];
    load_words(format, base, at, 0, 4, head);
    u32 scales = run & 8 ? move_bits(head[3], 0, 0, 15) | move_bits(head[1], 6, 4, 48) : head[1] & 0x3f3f3f3f;
    u32 minimums = run & 8 ? move_bits(head[3], 4, 0, 15) | move_bits(head[2], 6, 4, 48) : head[2] & 0x3f3f3f3f;
    s.scale = f16_to_f32(head[0]) * byte_value(scales, run >> 1 & 3, 0);
    s.minimum = f16_to_f32(head[0] >> 16) * byte_value(minimums, run >> 1 & 3, 0);
  }
  return s;
}

// weight_value returns the weight for byte i of a word of codes.
INLINE float weight_value(u32 format, Scaling s, u32 codes, u32 i) {
  return has_minimum(format) ? fma(s.scale, code_value(format, codes, i), -s.minimum) : s.scale * code_value(format, codes, i);
}

// load_weights gives 4 · count weights of a run. Its other arguments are those of load_codes.
INLINE void load_weights(u32 format, WeightBytes base, u32 at, u32 run, u32 first, int count, float* weights) {
  u32 codes[4];
  load_codes(format, base, at, run, first, count, codes);
  Scaling s = load_scaling(format, base, at, run);
  UNROLL for (int i = 0; i < 4 * count; i++) weights[i] = weight_value(format, s, codes[i / 4], i % 4);
}

// float8_value decodes the low byte of code. An e5m2 is the top of a float16, and an e4m3 is 256 times one.
INLINE float float8_value(u32 format, u32 code) {
  if (format == F8E5M2) return f16_to_f32(code << 8);
  return (code & 0x7f) == 0x7f ? NAN : 256 * f16_to_f32((code << 8 & 0x8000) | (code << 7 & 0x3f80));
}
