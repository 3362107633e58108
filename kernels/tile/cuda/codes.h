// Decodes 4-bit weights two at a time, in the 16-bit type that tensor cores take. A weight is its
// code, or that code's entry in a table, less a zero point, times a scale. Such an operand has:
//
//   kCodeGroup     how many neighbours along the depth have the same zero point and scale
//   kAlignment     in bytes, of a piece
//   kCodes, kZero  from the enums below
//   kScaleIsExact  whether the 16-bit type holds it
//
// and the plan has Locate, Scale, Zero and, for a table, Entry.

#ifndef KERNELS_TILE_CUDA_CODES_H_
#define KERNELS_TILE_CUDA_CODES_H_

#include "kernels/tile/cuda/stage.h"
#include "kernels/tile/formats.h"

namespace tilepool::tile {

enum class Codes : u8 { kUnsigned, kSigned, kTable };
enum class ZeroPoint : u8 {
  kSmall,  // An integer that the 16-bit type still holds with the codes' offset added, such as 0.
  kExact,  // Any number that the type holds.
};

template <typename Operand>
concept IsCoded = requires { Operand::kCodeGroup; };

// Arithmetic on a word that has two numbers.
template <typename Format>
struct Pairs {
  static constexpr bool kIsBf16 = kSame<Format, Bf16>;
  static constexpr u32 kOnes = kIsBf16 ? 0x3F803F80 : 0x3C003C00;
  static constexpr u32 kNegativeZeros = 0x80008000;
  // The power of two whose last place is 1. A code in its last bits adds to it.
  static constexpr f32 kOffset = kIsBf16 ? 128 : 1024;
  static constexpr u32 kOffsets = kIsBf16 ? 0x43004300 : 0x64006400;

  TILE_INLINE static u32 Of(f32 number) { return Pack(Encode<Format>(Line<f32>(number))).words[0]; }

  TILE_INLINE static u32 MultiplyAdd(u32 a, u32 b, u32 c) {
    if constexpr (kIsBf16) {
      asm("fma.rn.bf16x2 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(c));
    } else {
      asm("fma.rn.f16x2 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(c));
    }
    return a;
  }
  TILE_INLINE static u32 Plus(u32 a, u32 b) { return MultiplyAdd(a, kOnes, b); }
  TILE_INLINE static u32 Times(u32 a, u32 b) { return MultiplyAdd(a, b, kNegativeZeros); }
};

// One thread's piece, as it is loaded. Beyond the share it has zeros.
template <typename Plan, typename Operand>
struct Piece {
  static constexpr int kGroups = Pieces(kPieceCodes, Operand::kCodeGroup);

  // `at` must be inside the share, and stands for a piece that is not if it is not `wanted`.
  // The codes of one that will not be used are not read.
  TILE_INLINE void Fetch(Plan& plan, Point<Plan> at, bool wanted, bool is_used = true) {
    const Source source = plan.Locate(Operand(), at, wanted);
    codes = source.inside && is_used ? Read(source.address) : Bits<16>();
    TILE_UNROLL
    for (int group = 0; group < kGroups; ++group) {
      scales[group] = wanted ? plan.Scale(Operand(), at) : 0;
      zeros[group] = wanted ? plan.Zero(Operand(), at) : 0;
      at[Fixed<Operand::kDepthAxes.Last()>()] += Operand::kCodeGroup;
    }
  }

  TILE_INLINE static Bits<16> Read(u64 address) {
    if constexpr (Operand::kAlignment < 16)
      return ReadBits<16, Operand::kAlignment>(PointerTo(address));
    return ReadOnce<16>(address);
  }

  Bits<16> codes;
  f32 scales[kGroups];
  f32 zeros[kGroups];
};

template <typename Plan, typename Operand>
class Decoder {
 public:
  // Whether a decoded line has its lanes in the order 0, 4, 1, 5, 2, 6, 3, 7, which costs less.
  static constexpr bool kInterleaves = Operand::kCodes != Codes::kTable;

  TILE_INLINE explicit Decoder(Plan& plan) {
    if constexpr (Operand::kCodes == Codes::kTable) {
      TILE_UNROLL
      for (int code = 0; code < 16; ++code) {
        const u32 entry = Pair::Of(plan.Entry(Operand(), code));
        SetField<u8>(planes_[0], code, entry);
        SetField<u8>(planes_[1], code, entry >> 8);
      }
    }
  }

  // The weights of one of a piece's four words. `kInOrder` keeps the lanes' natural order.
  template <bool kInOrder = false>
  [[nodiscard]] TILE_INLINE Bits<16> Decode(const Piece<Plan, Operand>& piece, int word) const {
    const int group = 8 * word / Operand::kCodeGroup;
    const u32 scale = Pair::Of(piece.scales[group]);
    Bits<16> weights = Unscaled<kInOrder>(piece.codes.words[word], piece.zeros[group]);
    TILE_UNROLL
    for (u32& pair : weights.words) {
      if constexpr (Operand::kScaleIsExact) {
        pair = Pair::Times(pair, scale);
      } else {
        // What rounding took from the scale goes in too, so that a weight is rounded about once.
        const f32 rest = piece.scales[group] - Operand::Format::Decode(static_cast<u16>(scale));
        pair = Pair::MultiplyAdd(pair, scale,
                                 Pair::Times(pair, Pair::Of(Abs(rest) < kInfinity ? rest : 0)));
      }
    }
    return weights;
  }

  // Takes a line from the natural order to that of Decode.
  TILE_INLINE static Bits<16> Arranged(Bits<16> line) {
    if constexpr (!kInterleaves) return line;
    const u32* in = line.words;
    return {{ChooseBytes(in[0], in[2], kLows), ChooseBytes(in[0], in[2], kHighs),
             ChooseBytes(in[1], in[3], kLows), ChooseBytes(in[1], in[3], kHighs)}};
  }

 private:
  using Pair = Pairs<typename Operand::Format>;

  // These choose one half of each of two words.
  static constexpr u32 kLows = 0x5410;
  static constexpr u32 kHighs = 0x7632;

  template <bool kInOrder>
  [[nodiscard]] TILE_INLINE Bits<16> Unscaled(u32 codes, f32 zero) const {
    if constexpr (Operand::kCodes == Codes::kTable) return LookUp(codes);
    // Flipping a signed code's top bit adds 8 to it.
    constexpr bool kSigned = Operand::kCodes == Codes::kSigned;
    constexpr bool kIsSmall = Operand::kZero == ZeroPoint::kSmall;
    const u32 minus = Pair::Of(-(Pair::kOffset + (kSigned ? 8 : 0)) - (kIsSmall ? zero : 0));
    Bits<16> numbers;
    TILE_UNROLL
    for (int i = 0; i < 4; ++i) {
      // Each half of this word ends in one code.
      const u32 two =
          kInOrder ? ChooseBytes(codes, codes >> 4, 0x4400 + (0x1111 * i)) : codes >> (4 * i);
      u32 pair;  // (a & b) ^ c, which the compiler would make two instructions.
      asm("lop3.b32 %0, %1, 0x000F000F, %2, 0x6A;"
          : "=r"(pair)
          : "r"(two), "n"(Pair::kOffsets | (kSigned ? 0x00080008 : 0)));
      pair = Pair::Plus(pair, minus);
      numbers.words[i] = kIsSmall ? pair : Pair::Plus(pair, Pair::Of(-zero));
    }
    return numbers;
  }

  // Four codes at a time choose a byte from each half of the table, and then between the halves.
  [[nodiscard]] TILE_INLINE Bits<16> LookUp(u32 codes) const {
    const u32 places = codes & 0x77777777;
    const u32 halves = ((codes >> 1) & 0x44444444) | 0x32103210;
    Bits<16> numbers;
    TILE_UNROLL
    for (int first = 0; first < 4; first += 2) {
      const auto bytes = [&](const u32* plane) TILE_LAMBDA {
        return ChooseBytes(ChooseBytes(plane[0], plane[1], places >> (8 * first)),
                           ChooseBytes(plane[2], plane[3], places >> (8 * first)),
                           halves >> (8 * first));
      };
      numbers.words[first] = ChooseBytes(bytes(planes_[0]), bytes(planes_[1]), 0x5140);
      numbers.words[first + 1] = ChooseBytes(bytes(planes_[0]), bytes(planes_[1]), 0x7362);
    }
    return numbers;
  }

  u32 planes_[2][4] = {};  // The low bytes of the table's entries, and the high ones.
};

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_CUDA_CODES_H_
