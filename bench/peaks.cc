// Loops of multiply-adds that touch no memory, in the fastest instructions that the processor has.
// Each returns how many operations it did.

#include <immintrin.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstdint>

namespace {

#ifdef __AVX512F__
using Line = __m512;
#elif defined(__AVX__)
using Line = __m256;
#else
using Line = __m128;
#endif

constexpr int kSums = 12;  // Enough to hide an instruction's latency.
constexpr int kLanes = sizeof(Line) / 4;

// `multiply` adds `per_lane` products to each lane.
double Repeat(int64_t turns, int per_lane, auto multiply) {
  std::array<Line, kSums> sums = {};
  Line operand = {};
  asm volatile("" : "+v"(operand));
  for (int64_t turn = 0; turn < turns; ++turn) {
#pragma unroll
    for (Line& sum : sums) {
      sum = multiply(sum, operand);
      asm volatile("" : "+v"(sum));
    }
  }
  return 2.0 * kSums * kLanes * per_lane * static_cast<double>(turns);
}

#ifdef __AMX_TILE__
// `multiply` does four products of tiles that have 16 rows of 16 words.
double RepeatOnTiles(int64_t turns, int per_word, auto multiply) {
  constexpr int kRequestPermission = 0x1023;
  constexpr int kTileData = 18;
  if (syscall(SYS_arch_prctl, kRequestPermission, kTileData) != 0) return 0;
  std::array<uint8_t, 64> shapes = {1};
  for (int tile = 0; tile < 8; ++tile) {
    shapes[16 + (2 * tile)] = 64;
    shapes[48 + tile] = 16;
  }
  _tile_loadconfig(shapes.data());
  turns /= 8;
  for (int64_t turn = 0; turn < turns; ++turn) multiply();
  _tile_release();
  return 2.0 * 4 * 16 * 16 * 16 * per_word * static_cast<double>(turns);
}

#define FOUR_PRODUCTS(dot) \
  [] {                     \
    dot(0, 4, 6);          \
    dot(1, 4, 7);          \
    dot(2, 5, 6);          \
    dot(3, 5, 7);          \
  }
#endif

}  // namespace

extern "C" double PeakF32(int64_t turns) {
  return Repeat(turns, 1, [](Line sum, Line x) { return (x * sum) + x; });
}

extern "C" double PeakBf16(int64_t turns) {
#ifdef __AMX_BF16__
  if (const double done = RepeatOnTiles(turns, 2, FOUR_PRODUCTS(_tile_dpbf16ps))) return done;
#endif
#ifdef __AVX512BF16__
  return Repeat(turns, 2, [](Line sum, Line x) {
    asm("vdpbf16ps %1, %1, %0" : "+v"(sum) : "v"(x));
    return sum;
  });
#else
  return PeakF32(turns);
#endif
}

extern "C" double PeakI8(int64_t turns) {
#ifdef __AMX_INT8__
  if (const double done = RepeatOnTiles(turns, 4, FOUR_PRODUCTS(_tile_dpbssd))) return done;
#endif
#if defined(__AVX512VNNI__) || defined(__AVXVNNI__)
  return Repeat(turns, 4, [](Line sum, Line x) {
#ifdef __AVX512VNNI__
    asm("vpdpbusd %1, %1, %0" : "+v"(sum) : "v"(x));
#else
    asm("%{vex%} vpdpbusd %1, %1, %0" : "+x"(sum) : "x"(x));
#endif
    return sum;
  });
#elif defined(__AVX2__)
  // Of 16-bit values, since the instruction for bytes saturates.
  return Repeat(turns, 2, [](Line sum, Line x) {
    Line products;
    asm("vpmaddwd %2, %2, %1; vpaddd %1, %0, %0" : "+v"(sum), "=&v"(products) : "v"(x));
    return sum;
  });
#else
  return PeakF32(turns);
#endif
}
