// Tensor cores and asynchronous copies, for CUDA modules of capability 80. IS_BF16 is 1 for bfloat16, 0 for float16.
//
// A fragment is spread over a warp, two halves to a word. With row = lane / 4 and pair = 2 * (lane % 4):
//
//   a, 16×16   a[i] is row + 8 * (i % 2), at k = pair + 8 * (i / 2) and the next
//   b, 16×8    b[i] is column row, at k = pair + 8 * i and the next
//   sum, 16×8  sum[i] is row + 8 * (i / 2), column pair + i % 2

#if IS_BF16
#define MMA_TYPE "bf16"
#else
#define MMA_TYPE "f16"
#endif

// dynamic_shared has the bytes that gpu.LaunchShared asked for.
extern __shared__ ALIGNED(128) u8 dynamic_shared[];

// shared_address is how the instructions below name shared memory.
INLINE u32 shared_address(const void* p) { return (u32)__cvta_generic_to_shared(p); }

// mma adds a × b to sum.
INLINE void mma(float sum[4], const u32 a[4], u32 b0, u32 b1) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32." MMA_TYPE "." MMA_TYPE ".f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
      : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

// load_matrices reads four 8×8 matrices. Lane 8i + r gives the address of row r of matrix i: 16 aligned bytes.
// words[i] gets the lane's row and pair of matrix i, or of its transpose. transposed must be a constant.
INLINE void load_matrices(u32 words[4], u32 address, bool transposed) {
  if (transposed) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0,%1,%2,%3}, [%4];"
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3]) : "r"(address) : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3]) : "r"(address) : "memory");
  }
}

// pack_halves rounds two floats into one word.
INLINE u32 pack_halves(float low, float high) {
  u32 word;
  asm("cvt.rn." MMA_TYPE "x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
  return word;
}

// copy_async starts to fill 16 aligned bytes of shared memory: the first bytes from src, the rest with zeros.
// src is aligned too, and is not read if bytes is 0.
INLINE void copy_async(u32 address, const void* src, u32 bytes) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" :: "r"(address), "l"(src), "r"(bytes) : "memory");
}

// commit_copies closes a batch, which may be empty, of this work-item's copies.
INLINE void commit_copies(void) { asm volatile("cp.async.commit_group;" ::: "memory"); }

// AWAIT_COPIES waits for all but the latest pending batches. Other work-items see them after a barrier.
#define AWAIT_COPIES(pending) asm volatile("cp.async.wait_group %0;" :: "n"(pending) : "memory")

// swizzled returns the byte offset of a 16-byte chunk in a tile whose rows have a power of two of them.
// One chunk of eight rows in a run then covers every bank once.
INLINE u32 swizzled(u32 row, u32 chunk, u32 row_chunks) {
  u32 twist = row_chunks >= 8 ? row % 8 : row / (8 / row_chunks) % row_chunks;
  return (row * row_chunks + (chunk ^ twist)) * 16;
}
