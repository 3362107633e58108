// Kernels for what neither Triton nor single instructions reach.

#define KERNEL extern "C" __global__ void

// Each thread fills a row of 10.
KERNEL lanes(int* out) {
  const int lane = threadIdx.x % 32;
  int* row = out + 10 * threadIdx.x;
  row[0] = __shfl_down_sync(~0u, lane, 3, 8);
  row[1] = __shfl_up_sync(~0u, lane, 2, 16);
  row[2] = __shfl_sync(~0u, lane, 5, 4);
  row[3] = __ballot_sync(~0u, lane % 3 == 0);
  row[4] = __all_sync(~0u, threadIdx.x < 40) + 2 * __any_sync(~0u, threadIdx.x > 40);
  row[5] = __reduce_min_sync(~0u, 3 - lane);
  row[6] = __syncthreads_count(threadIdx.x % 5 == 0);
  row[7] = __syncthreads_and(threadIdx.x < 63) + 2 * __syncthreads_or(threadIdx.x == 63);
  row[8] = lane < 16 ? __shfl_xor_sync(0xffff, lane, 1) : -1;
  if (__builtin_expect(lane == 7, 0)) row[8] = sinf(1e20f * row[0]) > 2 ? 0 : row[8];
  row[9] = __activemask();
}

__constant__ short kSquares[4] = {0, 1, -4, 9};

struct Pair {
  long long sum;
  char last;
};

// The pointer is generic, and the result goes through a parameter in two pieces.
__noinline__ Pair Add(const int* values, int count) {
  Pair pair = {0, 0};
  for (int i = 0; i < count; ++i) pair = {pair.sum + values[i], static_cast<char>(values[i])};
  return pair;
}

struct Large {
  int values[8000];
};

KERNEL calls(int* out, const int* global, const __grid_constant__ Large large) {
  __shared__ int shared[32];
  int local[8];
  for (int i = 0; i < 8; ++i) local[i] = 300 + i;
  shared[threadIdx.x] = 200 + threadIdx.x;
  __syncthreads();
  const int* const places[] = {global, shared, local, large.values + 7990};
  const Pair pair = Add(places[threadIdx.x % 4], threadIdx.x / 4 + 1);
  int jumped;
  asm("{ table: .branchtargets zero, one, two; brx.idx %1, table;"
      "zero: mov.b32 %0, 10; bra done; one: mov.b32 %0, 20; bra done; two: mov.b32 %0, 30; done: }"
      : "=r"(jumped)
      : "r"(threadIdx.x % 3));
  out[threadIdx.x] = pair.sum + pair.last + kSquares[threadIdx.x % 4] + jumped;
}

// Four bits from each thread, into memory that nothing has written.
KERNEL nibbles(unsigned* out) {
  const unsigned at = blockIdx.x * blockDim.x + threadIdx.x;
  unsigned* word = out + at / 8;
  const int shift = at % 8 * 4;
  unsigned seen = *static_cast<volatile unsigned*>(word), expected;
  do {
    expected = seen;
    seen = atomicCAS(word, expected, (expected & ~(15u << shift)) | at % 13 << shift);
  } while (seen != expected);
}

KERNEL sums(float* single, double* twice, int* most) {
  __shared__ int count;
  if (threadIdx.x == 0) count = 0;
  __syncthreads();
  atomicMax(most, atomicAdd(&count, 1));
  atomicAdd(single, 0.5f);
  atomicAdd(twice, threadIdx.x);
}

// Gives each warp the time at which it ran.
KERNEL order(int* clock, int* times) {
  const int warp = (blockIdx.x * blockDim.x + threadIdx.x) / 32;
  if (threadIdx.x % 32 == 0) times[warp] = atomicAdd(clock, 1);
}

KERNEL strided(float* out, const float* in, int global_stride, int shared_stride) {
  __shared__ float shared[1024];
  shared[threadIdx.x * shared_stride] = in[threadIdx.x * global_stride];
  __syncwarp();
  out[threadIdx.x] = shared[0];
}

struct alignas(64) Map {
  char bytes[128];
};

// Copies a box of five dimensions from one tensor to another.
KERNEL box(const __grid_constant__ Map from, const __grid_constant__ Map to, int bytes) {
  __shared__ alignas(128) char stage[4096];
  __shared__ unsigned long long barrier;
  asm volatile(
      "{ .reg .pred done; prefetch.tensormap [%2];"
      "mbarrier.init.shared.b64 [%1], 1; fence.mbarrier_init.release.cluster;"
      "mbarrier.arrive.expect_tx.shared.b64 _, [%1], %4;"
      "cp.async.bulk.tensor.5d.shared::cluster.global.tile.mbarrier::complete_tx::bytes"
      "  [%0], [%2, {16, -1, 1, 0, 2}], [%1];"
      "again: mbarrier.test_wait.parity.shared.b64 done, [%1], 0; @!done bra again;"
      "cp.async.bulk.tensor.5d.global.shared::cta.tile.bulk_group [%3, {0, 0, 0, 0, 0}], [%0];"
      "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0; }" ::"r"(
          static_cast<unsigned>(__cvta_generic_to_shared(stage))),
      "r"(static_cast<unsigned>(__cvta_generic_to_shared(&barrier))), "l"(&from), "l"(&to),
      "r"(bytes)
      : "memory");
}
