// Hopper's warp-group products, for modules whose Capability is gpu.Hopper. IS_BF16 is as in mma.h.
//
// A warp group is four warps, the first a multiple of four. Together they add a × bᵀ to a 64×N tile of sums, where a is
// 64×16 and b is N×16. Warp w has rows 16w to 16w + 15, and sum[4j] to sum[4j + 3] are mma.h's sum fragment for
// columns 8j to 8j + 7. An a in registers is mma.h's fragment for the warp's rows.
//
// Products run asynchronously: wgmma_fence, some wgmmas, wgmma_commit, and WGMMA_WAIT before their registers are used.

#include "hopper.h"

// A matrix in shared memory is named by a descriptor. These are for rows of 128 bytes with the 128-byte swizzle, as TMA
// writes them, in tiles that start at multiples of 1024. Adding bytes / 16 to a descriptor moves its start.

// descriptor_along is for rows that hold 64 steps of k. The next 16 steps start 32 bytes on.
INLINE u64 descriptor_along(u32 address) { return (u64)(1u << 30 | 1024 / 16) << 32 | 1 << 16 | (address & 0x3ffff) / 16; }

// descriptor_across is for one row to each step of k, with 64 lines in it. The next 16 steps start 2048 bytes on,
// and the next 64 lines pitch bytes on. Give wgmma the matching ACROSS.
INLINE u64 descriptor_across(u32 address, u32 pitch) {
  return (u64)(1u << 30 | 1024 / 16) << 32 | pitch / 16 << 16 | (address & 0x3ffff) / 16;
}

// wgmma_fence orders other uses of registers before the wgmmas that follow.
INLINE void wgmma_fence(void) { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
INLINE void wgmma_commit(void) { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

// WGMMA_WAIT waits for all but the latest pending commits.
#define WGMMA_WAIT(pending) asm volatile("wgmma.wait_group.sync.aligned %0;" :: "n"(pending) : "memory")

// pin_registers keeps the compiler from moving uses of x across this point. Put it after a wait, and before a fence.
template <int COUNT> INLINE void pin_registers(float (&x)[COUNT]) {
  UNROLL for (int i = 0; i < COUNT; i++) asm volatile("" : "+f"(x[i]) :: "memory");
}
template <int COUNT> INLINE void pin_registers(u32 (&x)[COUNT]) {
  UNROLL for (int i = 0; i < COUNT; i++) asm volatile("" : "+r"(x[i]) :: "memory");
}

// DEFINE_WGMMA defines these for a width, given the numbers of the operands that follow the sums:
//
//   wgmma<A_ACROSS, B_ACROSS>(float (&sum)[N / 2], u64 a, u64 b, bool add)
//   wgmma<B_ACROSS>(float (&sum)[N / 2], const u32 (&a)[4], u64 b, bool add)
//
// Without add, the product replaces the sums.
#define WGMMA_TEXT(N, add) \
  "{ .reg .pred p; setp.ne.b32 p, %" #add ", 0; wgmma.mma_async.sync.aligned.m64n" #N "k16.f32." MMA_TYPE "." MMA_TYPE " {" SUMS_##N "}, "
#define DEFINE_WGMMA(N, i0, i1, i2, i3, i4, i5, i6)                                                                     \
  template <int A_IS_ACROSS, int B_IS_ACROSS> INLINE void wgmma(float (&sum)[N / 2], u64 a, u64 b, bool add) {          \
    asm volatile(WGMMA_TEXT(N, i0) "%" #i1 ", %" #i2 ", p, 1, 1, %" #i3 ", %" #i4 "; }"                                 \
                 : BIND_##N : "r"((u32)add), "l"(a), "l"(b), "n"(A_IS_ACROSS), "n"(B_IS_ACROSS));                       \
  }                                                                                                                     \
  template <int B_IS_ACROSS> INLINE void wgmma(float (&sum)[N / 2], const u32 (&a)[4], u64 b, bool add) {               \
    asm volatile(WGMMA_TEXT(N, i0) "{%" #i1 ",%" #i2 ",%" #i3 ",%" #i4 "}, %" #i5 ", p, 1, 1, %" #i6 "; }"              \
                 : BIND_##N : "r"((u32)add), "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b), "n"(B_IS_ACROSS));     \
  }

#define BIND_FOUR(i) "+f"(sum[i]), "+f"(sum[i + 1]), "+f"(sum[i + 2]), "+f"(sum[i + 3])
#define BIND_EIGHT(i) BIND_FOUR(i), BIND_FOUR(i + 4)

#define SUMS_8 "%0,%1,%2,%3"
#define SUMS_16 SUMS_8 ",%4,%5,%6,%7"
#define SUMS_32 SUMS_16 ",%8,%9,%10,%11,%12,%13,%14,%15"
#define SUMS_48 SUMS_32 ",%16,%17,%18,%19,%20,%21,%22,%23"
#define SUMS_64 SUMS_48 ",%24,%25,%26,%27,%28,%29,%30,%31"
#define SUMS_80 SUMS_64 ",%32,%33,%34,%35,%36,%37,%38,%39"
#define SUMS_96 SUMS_80 ",%40,%41,%42,%43,%44,%45,%46,%47"
#define SUMS_112 SUMS_96 ",%48,%49,%50,%51,%52,%53,%54,%55"
#define SUMS_128 SUMS_112 ",%56,%57,%58,%59,%60,%61,%62,%63"
#define SUMS_144 SUMS_128 ",%64,%65,%66,%67,%68,%69,%70,%71"
#define SUMS_160 SUMS_144 ",%72,%73,%74,%75,%76,%77,%78,%79"
#define SUMS_176 SUMS_160 ",%80,%81,%82,%83,%84,%85,%86,%87"
#define SUMS_192 SUMS_176 ",%88,%89,%90,%91,%92,%93,%94,%95"
#define SUMS_208 SUMS_192 ",%96,%97,%98,%99,%100,%101,%102,%103"
#define SUMS_224 SUMS_208 ",%104,%105,%106,%107,%108,%109,%110,%111"
#define SUMS_240 SUMS_224 ",%112,%113,%114,%115,%116,%117,%118,%119"
#define SUMS_256 SUMS_240 ",%120,%121,%122,%123,%124,%125,%126,%127"

#define BIND_8 BIND_FOUR(0)
#define BIND_16 BIND_EIGHT(0)
#define BIND_32 BIND_16, BIND_EIGHT(8)
#define BIND_48 BIND_32, BIND_EIGHT(16)
#define BIND_64 BIND_48, BIND_EIGHT(24)
#define BIND_80 BIND_64, BIND_EIGHT(32)
#define BIND_96 BIND_80, BIND_EIGHT(40)
#define BIND_112 BIND_96, BIND_EIGHT(48)
#define BIND_128 BIND_112, BIND_EIGHT(56)
#define BIND_144 BIND_128, BIND_EIGHT(64)
#define BIND_160 BIND_144, BIND_EIGHT(72)
#define BIND_176 BIND_160, BIND_EIGHT(80)
#define BIND_192 BIND_176, BIND_EIGHT(88)
#define BIND_208 BIND_192, BIND_EIGHT(96)
#define BIND_224 BIND_208, BIND_EIGHT(104)
#define BIND_240 BIND_224, BIND_EIGHT(112)
#define BIND_256 BIND_240, BIND_EIGHT(120)

DEFINE_WGMMA(8, 4, 5, 6, 7, 8, 9, 10)
DEFINE_WGMMA(16, 8, 9, 10, 11, 12, 13, 14)
DEFINE_WGMMA(32, 16, 17, 18, 19, 20, 21, 22)
DEFINE_WGMMA(48, 24, 25, 26, 27, 28, 29, 30)
DEFINE_WGMMA(64, 32, 33, 34, 35, 36, 37, 38)
DEFINE_WGMMA(80, 40, 41, 42, 43, 44, 45, 46)
DEFINE_WGMMA(96, 48, 49, 50, 51, 52, 53, 54)
DEFINE_WGMMA(112, 56, 57, 58, 59, 60, 61, 62)
DEFINE_WGMMA(128, 64, 65, 66, 67, 68, 69, 70)
DEFINE_WGMMA(144, 72, 73, 74, 75, 76, 77, 78)
DEFINE_WGMMA(160, 80, 81, 82, 83, 84, 85, 86)
DEFINE_WGMMA(176, 88, 89, 90, 91, 92, 93, 94)
DEFINE_WGMMA(192, 96, 97, 98, 99, 100, 101, 102)
DEFINE_WGMMA(208, 104, 105, 106, 107, 108, 109, 110)
DEFINE_WGMMA(224, 112, 113, 114, 115, 116, 117, 118)
DEFINE_WGMMA(240, 120, 121, 122, 123, 124, 125, 126)
DEFINE_WGMMA(256, 128, 129, 130, 131, 132, 133, 134)
