// What NVRTC declares by itself, for clang-tidy, which reads the CUDA headers as plain C++.

#ifndef TOOLS_CUDA_PRELUDE_H_
#define TOOLS_CUDA_PRELUDE_H_

// NOLINTBEGIN: the names are CUDA's.
#define __CUDACC__
#define __global__
#define __shared__
#define __grid_constant__
#define __align__(bytes)
#define __cluster_dims__(x, y, z)
#define __launch_bounds__(threads, cubes)

// What a plan would define.
#define TILE_LANES 8
#define TILE_INDEX i32
// clang's assembly takes no text as an operand.
#define TILE_TYPE(...) "n"(sizeof(tilepool::tile::TypeName<__VA_ARGS__>))

extern const struct Coordinates {
  unsigned x;
} threadIdx, blockIdx, gridDim;

void __syncthreads();
void __syncwarp();
unsigned __ballot_sync(unsigned, bool);
bool __any_sync(unsigned, bool);
int __popc(unsigned);
int __ffs(unsigned);
bool __isGlobal(const void*);
unsigned __cvta_generic_to_shared(const void*);
template <typename T>
T __ldg(const T*);
template <typename T>
T __shfl_sync(unsigned, T, int);
template <typename T>
T __shfl_xor_sync(unsigned, T, int);
template <typename T>
T atomicAdd(T*, T);
unsigned atomicInc(unsigned*, unsigned);
template <typename T>
T atomicCAS(T*, T, T);

using Single = float(float, ...);
using Double = double(double, ...);
Single ceilf, copysignf, cosf, erff, erfcf, expf, exp2f, expm1f, fabsf, floorf, fmaf, fmodf, logf,
    log1pf, log2f, powf, rintf, rsqrtf, sinf, sqrtf, tanhf, tanf, asinf, acosf, atanf, sinhf, coshf,
    asinhf, acoshf, atanhf, log10f, erfinvf, lgammaf, truncf, atan2f, hypotf;
Double ceil, copysign, cos, erf, erfc, exp, exp2, expm1, fabs, floor, fma, fmod, log, log1p, log2,
    pow, rint, rsqrt, sin, sqrt, tanh, tan, asin, acos, atan, sinh, cosh, asinh, acosh, atanh,
    log10, erfinv, lgamma, trunc, atan2, hypot;
// NOLINTEND

#endif  // TOOLS_CUDA_PRELUDE_H_
