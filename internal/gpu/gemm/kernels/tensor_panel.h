// A Panel moves a tile's lines of a factor, DEPTH steps of k at a time, through shared memory into fragments.
// Shared memory keeps the order of device memory: a row is a line, or a step of k if vectors run ACROSS the lines.
template <bool ACROSS, bool IS_B>
struct Panel {
  static constexpr int ROWS = ACROSS ? DEPTH : TILE, CHUNKS = (ACROSS ? TILE : DEPTH) / 8;
  static constexpr int ROW_BYTES = CHUNKS * 16, BYTES = ROWS * ROW_BYTES, ROWS_AT_ONCE = GROUP_SIZE / CHUNKS;
  static_assert(ROWS_AT_ONCE % 8 == 0 && ROWS % ROWS_AT_ONCE == 0, "a work-item's chunks must share one swizzle");

  const u16* next;
  i64 pitch;
  i32 lines;  // that are left of the factor
  u32 write_offset, read_offset;

  __device__ Panel(const u16* first, const Matrix& x, i32 lines, u32 warp_line) : pitch(ACROSS ? x.step : x.line), lines(lines) {
    next = first + row() * pitch + chunk() * 8;
    write_offset = swizzled(row(), chunk(), CHUNKS);
    // mma takes the four 8×8 matrices of a fragment of a in order of lines first, and those of b in order of k first.
    u32 lane = local_id() % 32, low = lane / 8 % 2 * 8, high = lane / 16 * 8;
    u32 line = warp_line + (IS_B ? high : low), step = IS_B ? low : high;
    read_offset = ACROSS ? swizzled(step + lane % 8, line / 8, CHUNKS) : swizzled(line + lane % 8, step / 8, CHUNKS);
  }

  static __device__ i32 row() { return local_id() / CHUNKS; }
  static __device__ i32 chunk() { return local_id() % CHUNKS; }

  // copy starts to stage the next steps, of which depth are left. Zeros fill what lies outside, unless it is INNER.
  template <bool INNER>
  __device__ void copy(u32 stage, i32 depth) {
    i32 rows = (ACROSS ? depth : lines) - row(), bytes = 2 * min(max((ACROSS ? lines : depth) - chunk() * 8, 0), 8);
    UNROLL for (int r = 0; r < ROWS; r += ROWS_AT_ONCE) {
      copy_async(stage + write_offset + r * ROW_BYTES, next + r * pitch, INNER ? 16 : r < rows ? bytes : 0);
    }
    next += ACROSS ? DEPTH * pitch : DEPTH;
  }

  // read loads the warp's fragments for the slice'th 16 steps, one for every 16 lines.
  template <int COUNT>
  __device__ void read(u32 (&fragments)[COUNT][4], u32 stage, int slice) const {
    UNROLL for (int i = 0; i < COUNT; i++) {
      int along = ACROSS ? i : slice, down = ACROSS ? slice : i;
      load_matrices(fragments[i], stage + (read_offset ^ along * 32) + down * 16 * ROW_BYTES, ACROSS);
    }
  }
};
