// How a warp starts and stores the sums for its quarter of a tile.

constexpr int WARP_TILE = TILE / 2, FRAGMENTS_DOWN = WARP_TILE / 16, FRAGMENTS_ACROSS = WARP_TILE / 8;
typedef float Sums[FRAGMENTS_DOWN][FRAGMENTS_ACROSS][4];

INLINE float widen(u16 h) { return IS_BF16 ? bf16_to_f32(h) : f16_to_f32(h); }

INLINE u32 fragment_row(int i, int word) { return i * 16 + local_id() % 32 / 4 + word / 2 * 8; }
INLINE u32 fragment_column(int j, int word) { return j * 8 + local_id() % 4 * 2 + word % 2; }

// start_sums sets the sums to the bias of their rows or of their columns, if there is one.
INLINE void start_sums(Sums& sum, const u16* bias, const Product& p, u32 top, u32 left) {
  UNROLL for (int i = 0; i < FRAGMENTS_DOWN; i++) {
    UNROLL for (int word = 0; word < 4; word += 2) {
      u32 row = top + fragment_row(i, word);
      float x = bias && p.bias.step == 0 && row < p.m ? widen(bias[p.bias.origin + row * p.bias.line]) : 0;
      UNROLL for (int j = 0; j < FRAGMENTS_ACROSS; j++) sum[i][j][word] = sum[i][j][word + 1] = x;
    }
  }
  if (!bias || p.bias.step == 0) return;
  UNROLL for (int j = 0; j < FRAGMENTS_ACROSS; j++) {
    UNROLL for (int word = 0; word < 2; word++) {
      u32 column = left + fragment_column(j, word);
      float x = column < p.n ? widen(bias[p.bias.origin + column * p.bias.step]) : 0;
      UNROLL for (int i = 0; i < FRAGMENTS_DOWN; i++) sum[i][j][word] = sum[i][j][word + 2] = x;
    }
  }
}

INLINE void store_partial(float* partial, const Sums& sum, const Product& p, u32 slab, u32 top, u32 left) {
  UNROLL for (int i = 0; i < FRAGMENTS_DOWN; i++) {
    UNROLL for (int j = 0; j < FRAGMENTS_ACROSS; j++) {
      UNROLL for (int word = 0; word < 4; word++) {
        u32 row = top + fragment_row(i, word), column = left + fragment_column(j, word);
        if (row < p.m && column < p.n) partial[partial_offset(&p, slab, row, column)] = sum[i][j][word];
      }
    }
  }
}

INLINE void widen_all(float* x, uint4 halves) {
  u32 words[4] = {halves.x, halves.y, halves.z, halves.w};
  UNROLL for (int i = 0; i < 8; i++) x[i] = widen(words[i / 2] >> i % 2 * 16);
}

// finished applies the epilogue to eight results, of which count are inside. other is the first one's counterpart.
INLINE uint4 finished(uint4 halves, const u16* other, i32 count, bool in_vectors, const Product& p) {
  float x[8], y[8];
  widen_all(x, halves);
  if (p.combine && in_vectors) {
    widen_all(y, *(const uint4*)other);
  } else if (p.combine) {
    UNROLL for (int i = 0; i < 8; i++) y[i] = i < count ? widen(other[i * p.out.step]) : 0;
  }
  ACTIVATE_WITH(activate_half, x, y, 8, p)
  return make_uint4(pack_halves(x[0], x[1]), pack_halves(x[2], x[3]), pack_halves(x[4], x[5]), pack_halves(x[6], x[7]));
}

// store_sums rounds the sums into the warp's own shared memory, from which it writes whole rows.
INLINE void store_sums(u16* out, const u16* other, u8* staged, const Sums& sum, const Product& p, u32 top, u32 left) {
  constexpr int CHUNKS = FRAGMENTS_ACROSS;
  u32 lane = local_id() % 32;
  UNROLL for (int j = 0; j < FRAGMENTS_ACROSS; j++) {
    u8* first = staged + swizzled(lane / 4, j, CHUNKS) + lane % 4 * 4;
    UNROLL for (int i = 0; i < 2 * FRAGMENTS_DOWN; i++) {
      *(u32*)(first + i * 8 * CHUNKS * 16) = pack_halves(sum[i / 2][j][i % 2 * 2], sum[i / 2][j][i % 2 * 2 + 1]);
    }
  }
  __syncwarp();

  i32 rows = min((i32)(p.m - top), WARP_TILE), columns = min((i32)(p.n - left), WARP_TILE), chunk = lane % CHUNKS;
  bool in_vectors = p.out.aligned && columns % 8 == 0;
  out += top * p.out.line + left * p.out.step;
  other += p.other + top * p.out.line + (left + chunk * 8) * p.out.step;
  _Pragma("unroll 2") for (i32 row = lane / CHUNKS; row < rows && chunk * 8 < columns; row += 32 / CHUNKS) {
    uint4* place = (uint4*)(staged + swizzled(row, chunk, CHUNKS));
    uint4 halves = *place;
    if (p.activation | p.combine) halves = finished(halves, other + row * p.out.line, columns - chunk * 8, in_vectors, p);
    if (in_vectors) {
      store16(out + row * p.out.line + chunk * 8, halves);
    } else {
      *place = halves;
    }
  }
  if (in_vectors) return;
  __syncwarp();
  for (i32 column = lane; column < columns; column += 32) {
    _Pragma("unroll 4") for (i32 row = 0; row < rows; row++) {
      out[row * p.out.line + column * p.out.step] = *(u16*)(staged + swizzled(row, column / 8, CHUNKS) + column % 8 * 2);
    }
  }
}
