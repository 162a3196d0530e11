// What OpenCL C spells differently from CUDA. cuda.h defines the same names.

#define IS_CUDA 0

// HAS_PTX says that inline PTX compiles, as it does under NVIDIA's OpenCL.
#if defined(__NV_CL_C_VERSION) || defined(cl_nv_pragma_unroll)
#define HAS_PTX 1
#else
#define HAS_PTX 0
#endif

#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define HAS_FP64 1
#else
#define HAS_FP64 0
#endif

typedef char i8;
typedef uchar u8;
typedef short i16;
typedef ushort u16;
typedef int i32;
typedef uint u32;
typedef long i64;
typedef ulong u64;

#define KERNEL __kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1)))
// KERNEL_RESIDENT asks for so few registers that this many groups share a multiprocessor.
#define KERNEL_RESIDENT(groups) KERNEL
#ifdef UNOPTIMISED  // see library.go
#define INLINE static inline
#else
#define INLINE static inline __attribute__((always_inline))
#endif
#define GLOBAL __global      // qualifies a pointer to device memory
#define LOCAL __local        // qualifies a pointer to a group's memory
#define SHARED __local       // declares a group's memory, in a kernel's outermost block
#define CONSTANT __constant  // declares a table, outside any function
#define RESTRICT restrict

// A GPU needs unrolling to keep arrays in registers. On a CPU it mostly multiplies the time to build.
#if defined(__x86_64__) || defined(__aarch64__)
#define UNROLL _Pragma("unroll 1")
#else
#define UNROLL _Pragma("unroll")
#endif

#define make_uint2(x, y) ((uint2)((u32)(x), (u32)(y)))
#ifdef __SPIR__
// The idle shuffle stops Oclgrind from storing such a vector as an undefined one and then four words.
#define make_uint4(x, y, z, w) shuffle((uint4)((u32)(x), (u32)(y), (u32)(z), (u32)(w)), (uint4)(0, 1, 2, 3))
#else
#define make_uint4(x, y, z, w) ((uint4)((u32)(x), (u32)(y), (u32)(z), (u32)(w)))
#endif
#define make_float2(x, y) ((float2)((float)(x), (float)(y)))
#define make_float4(x, y, z, w) ((float4)((float)(x), (float)(y), (float)(z), (float)(w)))

INLINE u32 local_id(void) { return get_local_id(0); }
INLINE u32 group_id(void) { return get_group_id(0); }
INLINE u32 group_count(void) { return get_num_groups(0); }
#define group_barrier() barrier(CLK_LOCAL_MEM_FENCE)
#define global_fence() mem_fence(CLK_GLOBAL_MEM_FENCE)

INLINE u32 mul_hi_u32(u32 a, u32 b) { return mul_hi(a, b); }
INLINE u32 leading_zeros(u32 a) { return clz(a); }
INLINE u32 count_ones(u32 a) { return popcount(a); }

INLINE u32 f32_bits(float x) { return as_uint(x); }
INLINE float f32_from_bits(u32 x) { return as_float(x); }
#if HAS_FP64
INLINE u64 f64_bits(double x) { return as_ulong(x); }
INLINE double f64_from_bits(u64 x) { return as_double(x); }
#endif

#define atomic_add_u32 atomic_add
#define atomic_or_u32 atomic_or
#define atomic_min_u32 atomic_min
#define atomic_max_u32 atomic_max
#define atomic_cas_u32 atomic_cmpxchg
