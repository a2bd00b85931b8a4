#include "backends/gpu/source/dialect.h"

namespace weft::gpu {

std::string_view cuda_prelude() {
  return R"(typedef signed char i8;
typedef unsigned char u8;
typedef short i16;
typedef unsigned short u16;
typedef int i32;
typedef unsigned u32;
typedef long long i64;
typedef unsigned long long u64;
typedef float f32;
typedef double f64;
#define KERNEL(threads) extern "C" __global__ void __launch_bounds__(threads)
#define FUNCTION static __device__ __forceinline__
#define GLOBAL
#define SHARED __shared__
#define RESTRICT __restrict__
#define ALIGNED(bytes) __align__(bytes)
#define UNROLL _Pragma("unroll")
#define BARRIER() __syncthreads()
#define lane_number() ((i32)threadIdx.x)
#define group_number() ((i64)blockIdx.x)
#define group_count() ((i64)gridDim.x)
#define bits_of_f32 __float_as_uint
#define f32_of_bits __uint_as_float
#define bits_of_f64(x) ((u64)__double_as_longlong(x))
#define f64_of_bits(x) __longlong_as_double((i64)(x))
#define swap_if_u32 atomicCAS
#define swap_if_u64 atomicCAS
#define add_to_u32 atomicAdd
#define add_to_u64 atomicAdd
#define HAS_FLOAT_ATOMICS
#define add_to_f32 atomicAdd
#define add_to_f64 atomicAdd
FUNCTION f32 f32_of_f16(u16 x) { f32 y; asm("cvt.f32.f16 %0, %1;" : "=f"(y) : "h"(x)); return y; }
FUNCTION u16 f16_of_f32(f32 x) { u16 y; asm("cvt.rn.f16.f32 %0, %1;" : "=h"(y) : "f"(x)); return y; }
)";
}

std::string_view opencl_prelude() {
  return R"(#pragma OPENCL FP_CONTRACT OFF
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double f64;
#endif
#ifdef cl_khr_int64_base_atomics
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#endif
typedef char i8;
typedef uchar u8;
typedef short i16;
typedef ushort u16;
typedef int i32;
typedef uint u32;
typedef long i64;
typedef ulong u64;
typedef float f32;
#define KERNEL(threads) __kernel __attribute__((reqd_work_group_size(threads, 1, 1))) void
#define FUNCTION static inline
#define GLOBAL __global
#define SHARED __local
#define RESTRICT restrict
#define ALIGNED(bytes) __attribute__((aligned(bytes)))
#define UNROLL _Pragma("unroll")
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#define lane_number() ((i32)get_local_id(0))
#define group_number() ((i64)get_group_id(0))
#define group_count() ((i64)get_num_groups(0))
#define bits_of_f32(x) as_uint(x)
#define f32_of_bits(x) as_float((u32)(x))
#define bits_of_f64(x) as_ulong(x)
#define f64_of_bits(x) as_double((u64)(x))
#define swap_if_u32 atomic_cmpxchg
#define swap_if_u64 atom_cmpxchg
#define add_to_u32 atomic_add
#define add_to_u64 atom_add
FUNCTION f32 f32_of_f16(u16 x) { return vload_half(0, (const __private half*)&x); }
FUNCTION u16 f16_of_f32(f32 x) { u16 y; vstore_half_rte(x, 0, (__private half*)&y); return y; }
)";
}

}  // namespace weft::gpu
