// What CUDA spells differently from OpenCL. opencl.h defines the same names and explains them.

#define IS_CUDA 1
#define HAS_PTX 1
#define HAS_FP64 1

typedef signed char i8;
typedef unsigned char u8;
typedef short i16;
typedef unsigned short u16;
typedef int i32;
typedef unsigned int u32;
typedef long long i64;
typedef unsigned long long u64;

#define KERNEL extern "C" __global__ __launch_bounds__(GROUP_SIZE)
#define KERNEL_RESIDENT(groups) extern "C" __global__ __launch_bounds__(GROUP_SIZE, groups)
#define INLINE static __device__ __forceinline__
#define GLOBAL
#define LOCAL
#define SHARED __shared__
#define CONSTANT static __constant__ const
#define RESTRICT __restrict__
#define UNROLL _Pragma("unroll")

#define INFINITY __int_as_float(0x7f800000)
#define NAN __int_as_float(0x7fc00000)

INLINE u32 local_id(void) { return threadIdx.x; }
INLINE u32 group_id(void) { return blockIdx.x; }
INLINE u32 group_count(void) { return gridDim.x; }
#define group_barrier() __syncthreads()
#define global_fence() __threadfence()

INLINE u32 mul_hi_u32(u32 a, u32 b) { return __umulhi(a, b); }
INLINE u32 leading_zeros(u32 a) { return __clz(a); }
INLINE u32 count_ones(u32 a) { return __popc(a); }

INLINE u32 f32_bits(float x) { return __float_as_uint(x); }
INLINE float f32_from_bits(u32 x) { return __uint_as_float(x); }
INLINE u64 f64_bits(double x) { return __double_as_longlong(x); }
INLINE double f64_from_bits(u64 x) { return __longlong_as_double(x); }

#define atomic_add_u32 atomicAdd
#define atomic_or_u32 atomicOr
#define atomic_min_u32 atomicMin
#define atomic_max_u32 atomicMax
#define atomic_cas_u32 atomicCAS
