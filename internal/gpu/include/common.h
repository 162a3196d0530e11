// What every module starts with, after its platform's header.

#define NO_UNROLL _Pragma("unroll 1")
#define ALIGNED(bytes) __attribute__((aligned(bytes)))

// JOIN pastes two tokens after expanding them.
#define JOIN(a, b) JOIN_EXPANDED(a, b)
#define JOIN_EXPANDED(a, b) a##b

// LESSER and GREATER are constant expressions when their arguments are.
#define LESSER(a, b) ((a) < (b) ? (a) : (b))
#define GREATER(a, b) ((a) > (b) ? (a) : (b))

INLINE u32 global_id(void) { return group_id() * GROUP_SIZE + local_id(); }

// misalignment is the distance in bytes from the last multiple of 16.
INLINE u32 misalignment(GLOBAL const void* p) { return (u32)(size_t)p & 15; }

// These move 16 bytes at once, at a multiple of 16.
INLINE uint4 load16(GLOBAL const void* p) { return *(GLOBAL const uint4*)p; }
INLINE void store16(GLOBAL void* p, uint4 v) { *(GLOBAL uint4*)p = v; }

// VECTOR_OF is the type of 16 bytes seen whole, as words or as lanes of T.
// It stays in registers only while every index into it is a constant.
#define VECTOR_OF(T) union { uint4 whole; u32 word[4]; T lane[16 / sizeof(T)]; }
