// Each kernel is right when `bug` is 0, and otherwise makes the mistake of that number. `in` has
// 0, 1, 2 and so on.

#define KERNEL(name) extern "C" __global__ void name(int* out, const int* in, int bug)
#define PTX(text, ...) asm volatile(text ::__VA_ARGS__ : "memory")

extern __shared__ __align__(1024) int shared[];

unsigned Address(const void* pointer) { return __cvta_generic_to_shared(pointer); }

// Of an unswizzled tile: for every 8 rows, two blocks of 8 rows by 16 bytes.
unsigned long long Descriptor(int* tile) { return Address(tile) / 16 | 8ull << 16 | 16ull << 32; }

void Initialize(int* barrier, int count) {
  PTX("mbarrier.init.shared.b64 [%0], %1;", "r"(Address(barrier)), "r"(count));
}

void Arrive(int* barrier) { PTX("mbarrier.arrive.shared.b64 _, [%0];", "r"(Address(barrier))); }

void Wait(int* barrier, int parity) {
  PTX("{ .reg .pred done; again: mbarrier.try_wait.parity.shared.b64 done, [%0], %1;"
      "@!done bra again; }",
      "r"(Address(barrier)), "r"(parity));
}

KERNEL(bounds) {
  const int t = threadIdx.x;
  const auto shifted = [&](const int* pointer, int when) {
    return reinterpret_cast<const int*>(reinterpret_cast<const char*>(pointer) + 2 * (bug == when));
  };
  if (bug != 7 || t != 5) shared[t] = *shifted(in + t + (bug == 1 ? 4033 : 0), 2);
  __syncthreads();
  int local[4];
  for (int i = 0; i < 4; ++i) local[(i + bug) % 4] = 0;
  const int value = *shifted(shared + t + (bug == 4 ? 2048 : 0), 3) + local[t % 4 + 4 * (bug == 5)];
  out[t] = value + (bug == 6 ? out[t] : 0);
  if (bug == 8) atomicAdd(out + 100, 1);
  if (bug == 9) __trap();
}

KERNEL(exchange) {
  const int t = threadIdx.x;
  shared[bug == 4 ? t / 2 : t] = t;
  shared[64] = 1;  // The same from all, which is harmless.
  if (bug != 1) __syncthreads();
  const int across = shared[t ^ 32];
  if (bug != 2) __syncthreads();
  shared[t] = across;
  if (bug != 3) __syncwarp();
  out[t] = shared[t ^ 1];
}

// The first warp hands values to the second, and the third takes no part.
KERNEL(named) {
  const int t = threadIdx.x;
  if (t < 32) {
    if (bug != 1) shared[t] = t;
    if (bug != 2) PTX("bar.arrive 1, 64;");
    if (bug == 1) shared[t] = t;
  } else if (t < 64) {
    PTX("bar.sync 1, 64;");
    out[t - 32] = shared[t - 32];
  } else if (bug == 3) {
    out[t] = shared[0];
  }
}

// The last thread's copy is half zeros.
KERNEL(copies) {
  const int t = threadIdx.x;
  int* barrier = shared + 1024;
  if (t == 0) Initialize(barrier, 64);
  __syncthreads();
  for (int group = 0; group < 3; ++group) {
    const int at = 256 * group + 4 * t;
    PTX("cp.async.cg.shared.global [%0], [%1], 16, %2;", "r"(Address(shared + at)), "l"(in + at),
        "r"(t == 63 ? 8 : 16));
    if (bug != 2) PTX("cp.async.commit_group;");
  }
  if (bug == 1) {
    PTX("cp.async.wait_group 2;");
  } else {
    PTX("cp.async.wait_group 1;");
  }
  if (bug != 3) __syncthreads();
  const int value = shared[256 + 4 * (63 - t) + 3];
  PTX("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];", "r"(Address(barrier)));
  if (bug != 4) Wait(barrier, 0);
  out[t] = value + shared[512 + t];
}

// A filler warp feeds two others through a ring of two stages, eight times.
KERNEL(ring) {
  const int t = threadIdx.x;
  int* full = shared + 1024;
  int* empty = full + 4;
  for (int stage = 0; t == 0 && stage < 2; ++stage) {
    Initialize(full + 2 * stage, 1);
    Initialize(empty + 2 * stage, 2);
  }
  if (bug != 5) __syncthreads();
  int sum = 0;
  for (int step = 0; step < 8; ++step) {
    const int stage = step % 2, parity = step / 2 % 2;
    if (t == 64) {
      if (bug != 1) Wait(empty + 2 * stage, parity ^ 1);
      PTX("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;", "r"(Address(full + 2 * stage)),
          "r"(bug == 4 ? 272 : 256));
      PTX("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"
          " [%0], [%1], 256, [%2];",
          "r"(Address(shared + 64 * stage)), "l"(in + 64 * step), "r"(Address(full + 2 * stage)));
    } else if (t < 64) {
      if (bug != 2 || step != 1) Wait(full + 2 * stage, parity);
      sum += shared[64 * stage + t];
      if (bug != 3) __syncwarp();
      if (t % 32 == 0) Arrive(empty + 2 * stage);
    }
  }
  if (t < 64) out[t] = sum;
}

// The fence may come before the barrier in the writers, or after it in the thread that stores.
KERNEL(store) {
  const int t = threadIdx.x;
  if (bug == 2) PTX("fence.proxy.async;");
  shared[t] = t;
  if (t < 32 && bug != 1 && bug != 2) PTX("fence.proxy.async;");
  __syncthreads();
  for (int half = 0; t == 0 && half < 2; ++half) {
    if (half == 1 && bug != 5) PTX("fence.proxy.async.shared::cta;");
    PTX("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 128;", "l"(out + 32 * half),
        "r"(Address(shared + 32 * half)));
    PTX("cp.async.bulk.commit_group;");
  }
  if (bug != 3 && bug != 4) PTX("cp.async.bulk.wait_group.read 0;");
  __syncthreads();
  if (bug != 4) shared[t] = -1;
}

// Multiplies unswizzled tiles of bytes: A[m][k] is 200 + m % 8 + k / 16 and B[n][k] is -n - k / 16.
KERNEL(product) {
  const int t = threadIdx.x;
  for (int word = t; word < 512; word += 128) {
    shared[word] = 0x01010101u * (200 + word / 4 % 8 + word / 32 % 2);
  }
  if (t < 64) shared[512 + t] = 0x01010101u * (-(t / 4 % 8) - t / 32 & 255);
  if (bug != 1) PTX("fence.proxy.async;");
  __syncthreads();
  if (bug != 2) PTX("wgmma.fence.sync.aligned;");
  int sums[4] = {7, 7, 7, 7};
  asm volatile(
      "wgmma.mma_async.sync.aligned.m64n8k32.s32.u8.s8 {%0, %1, %2, %3}, %4, %5, 0;"
      "wgmma.commit_group.sync.aligned;"
      : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])
      : "l"(Descriptor(shared)), "l"(Descriptor(shared + 512)));
  if (bug == 3) out[t] = sums[0];
  if (bug == 4) shared[512] = 1;
  if (bug == 5) asm volatile("{ .reg .b32 copy; mov.b32 copy, %0; }" ::"r"(sums[2]));
  asm volatile("wgmma.wait_group.sync.aligned 0;" : "+r"(sums[1])::"memory");
  out[t] = sums[1];
}

// The same product twice, with A in registers. It is all PTX, so that no compiler renames them.
KERNEL(fragments) {
  const int t = threadIdx.x;
  if (t < 64) shared[t] = 0x01010101;
  PTX("fence.proxy.async;");
  __syncthreads();
  asm volatile(
      "{ .reg .b32 a, b, d<4>; .reg .pred p; mov.b32 a, 0x02020202; mov.b32 b, a;"
      "wgmma.fence.sync.aligned;"
      "wgmma.mma_async.sync.aligned.m64n8k32.s32.s8.s8 {d0, d1, d2, d3}, {a, b, a, b}, %1, 0;"
      "wgmma.mma_async.sync.aligned.m64n8k32.s32.s8.s8 {d0, d1, d2, d3}, {a, b, a, b}, %1, 1;"
      "wgmma.commit_group.sync.aligned;"
      "setp.eq.s32 p, %2, 1; @p mov.b32 b, 0;"
      "setp.eq.s32 p, %2, 2; @p mov.b32 d3, 0;"
      "wgmma.wait_group.sync.aligned 0; mov.b32 %0, d3; }"
      : "=r"(out[t])
      : "l"(Descriptor(shared)), "r"(bug)
      : "memory");
}

// A warpgroup fills a ring of two stages, and two others multiply the bytes of `in` from it. Each
// keeps one product in flight, and one lane of each warp gives a stage back.
extern "C" __global__ void __launch_bounds__(384, 1) pipeline(int* out, const int* in, int bug) {
  const int t = threadIdx.x;
  int* full = shared + 1536;
  int* empty = full + 4;
  for (int stage = 0; t == 0 && stage < 2; ++stage) {
    Initialize(full + 2 * stage, 1);
    Initialize(empty + 2 * stage, 8);
  }
  __syncthreads();
  if (t >= 256) {
    if (bug == 2) {
      PTX("setmaxnreg.dec.sync.aligned.u32 48;");
    } else if (bug == 3) {
      PTX("setmaxnreg.dec.sync.aligned.u32 176;");
    } else {
      PTX("setmaxnreg.dec.sync.aligned.u32 40;");
    }
    for (int step = 0; t == 256 && step < 6; ++step) {
      const int stage = step % 2;
      Wait(empty + 2 * stage, step / 2 % 2 ^ 1);
      PTX("mbarrier.arrive.expect_tx.shared.b64 _, [%0], 2304;", "r"(Address(full + 2 * stage)));
      PTX("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"
          " [%0], [%1], 2304, [%2];",
          "r"(Address(shared + 576 * stage)), "l"(in + 576 * step), "r"(Address(full + 2 * stage)));
    }
    return;
  }
  PTX("setmaxnreg.inc.sync.aligned.u32 232;");
  int sums[4] = {};
#pragma unroll 1
  for (int step = 0; step < 6; ++step) {
    int* tiles = shared + 576 * (step % 2);
    Wait(full + 2 * (step % 2), step / 2 % 2);
    asm volatile(
        "wgmma.fence.sync.aligned;"
        "wgmma.mma_async.sync.aligned.m64n8k32.s32.s8.u8 {%0, %1, %2, %3}, %4, %5, 1;"
        "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 1;"
        : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])
        : "l"(Descriptor(tiles)), "l"(Descriptor(tiles + 512))
        : "memory");
    const int done = bug == 1 ? step : step - 1;
    if (done >= 0 && t % 32 == 0) Arrive(empty + 2 * (done % 2));
  }
  asm volatile("wgmma.wait_group.sync.aligned 0;" : "+r"(sums[1])::"memory");
  if (t >= 128) out[t - 128] = sums[1];
}

KERNEL(diverge) {
  const int t = threadIdx.x;
  shared[t] = t;
  __syncwarp();
  if (bug == 1 && t >= 16) return;
  int value;
  asm volatile("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%0}, [%1];"
               : "=r"(value)
               : "r"(Address(shared + t % 8 * 4)));
  out[t] = __shfl_xor_sync(bug == 2 ? 0xffff : ~0u, value, 1);
}

// TMA stores what cp.async has brought.
KERNEL(relay) {
  const int t = threadIdx.x;
  PTX("cp.async.ca.shared.global [%0], [%1], 4; cp.async.wait_all;", "r"(Address(shared + t)),
      "l"(in + t));
  if (bug != 1) PTX("fence.proxy.async;");
  __syncthreads();
  if (t != 0) return;
  PTX("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 256;", "l"(out),
      "r"(Address(shared)));
  PTX("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;");
}

// One lane of the second warp waits for the first, and then tells the others.
KERNEL(lanes) {
  const int t = threadIdx.x;
  int* barrier = shared + 1024;
  if (t == 0) Initialize(barrier, 32);
  __syncthreads();
  if (t < 32) {
    shared[t] = t;
    return Arrive(barrier);
  }
  if (t == 32) Wait(barrier, 0);
  const int place = __shfl_xor_sync(~0u, t - 32, 1) ^ 1;  // Which orders no memory.
  if (bug != 1) __syncwarp();
  out[t - 32] = shared[place];
}

// Each of two blocks has its own bytes, even within a word. Both may store the same value.
KERNEL(blocks) {
  const int t = threadIdx.x, b = blockIdx.x;
  char* bytes = reinterpret_cast<char*>(out);
  bytes[4 * t + 2 * b] = b == 0 ? t : 0;
  bytes[4 * t + 2 * b + 1] = 0;
  out[32] = bug == 1 ? b : 32;
  if (bug == 2 && b == 0) shared[t] = in[t];
  if (bug == 2 && b == 1) const_cast<int*>(in)[t] = 7;
}

// Each of a cluster's blocks arrives at the other's barrier.
extern "C" __global__ void __cluster_dims__(2, 1, 1) pair(int* out, const int* in, int bug) {
  if (threadIdx.x == 0) Initialize(shared, 32);
  if (bug != 1) PTX("fence.mbarrier_init.release.cluster;");
  PTX("barrier.cluster.arrive.relaxed; barrier.cluster.wait;");
  if (bug == 2 && blockIdx.x == 0) return;
  if (bug == 2) PTX("barrier.cluster.arrive; barrier.cluster.wait;");
  PTX("{ .reg .b32 theirs; mapa.shared::cluster.u32 theirs, %0, %1;"
      "mbarrier.arrive.shared::cluster.b64 _, [theirs]; }",
      "r"(Address(shared)), "r"(blockIdx.x ^ 1));
  Wait(shared, 0);
  out[32 * blockIdx.x + threadIdx.x] = in[32 * blockIdx.x + threadIdx.x];
}
