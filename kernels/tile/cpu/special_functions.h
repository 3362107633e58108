// The float functions on a CPU that need more digits on the way than they give. In f32 they work in
// lines of f64.

#ifndef KERNELS_TILE_CPU_SPECIAL_FUNCTIONS_H_
#define KERNELS_TILE_CPU_SPECIAL_FUNCTIONS_H_

#include "kernels/tile/cpu/functions.h"

namespace tilepool::tile {

inline constexpr f64 kWideLn2 = 0.69314718055994530942;

// The natural logarithm of a positive, normal x, from the first `kTerms` of a series. Each of those
// gives five more bits.
template <int kTerms, Double V>
TILE_INLINE V WideLog(V x) {
  // Added to this, a small whole number lands in the lowest bits.
  constexpr f64 kShifter = 0x1p52;
  constexpr u64 kOne = u64{1023} << 52;
  const auto biased = (BitCast<u64>(x) + (kOne - BitCast<u64>(kSqrtHalf))) >> 52;
  const V m = BitCast<f64>(BitCast<u64>(x) + kOne - (biased << 52));
  const V s = (m - 1) / (m + 1);
  V series = 2.0 / ((2 * kTerms) - 1);
  TILE_UNROLL
  for (int term = kTerms - 1; term > 0; --term)
    series = (series * (s * s)) + (2.0 / ((2 * term) - 1));
  return ((BitCast<f64>(biased | BitCast<u64>(kShifter)) - (kShifter + 1023)) * kWideLn2) +
         (series * s);
}

template <Single V>
inline V Power(V base, V exponent) {
  const V size = Abs(base);
  // The logarithm of 0 comes out below -700, and that of infinity above 700.
  const auto logarithm = WideLog<7>(Convert<f64>(size)) * Convert<f64>(exponent);
  const V rough = Convert<f32>(logarithm);
  const V n = Round(rough * kLog2OfE);
  V power = ScaledExp(Convert<f32>(logarithm - (Convert<f64>(n) * kWideLn2)), n);
  power = rough < -104 ? V(0) : (rough > 89 ? V(kInfinity) : power);
  if (!Any(Not(Holds(base > 0 && base < kInfinity && Abs(exponent) < kInfinity)))) return power;

  const V extreme = (size > 1) == (exponent > 0) ? V(kInfinity) : V(0);
  power = size == 1 ? size : (size == 0 || size == kInfinity ? extreme : power);
  const auto is_whole = Round(exponent) == exponent;
  power = is_whole && Round(exponent / 2) != exponent / 2 ? CopySign(power, base) : power;
  const auto has_none =
      IsNan(base) || IsNan(exponent) || (base < 0 && size < kInfinity && !is_whole);
  return exponent == 0 || base == 1 ? V(1) : (has_none ? V(kNan) : power);
}

template <Double V>
inline V Power(V base, V exponent) {
  return EachLane([](f64 b, f64 e) { return __builtin_pow(b, e); }, base, exponent);
}

template <Single V>
inline V Hypot(V x, V y) {
  const auto a = Convert<f64>(x);
  const auto b = Convert<f64>(y);
  return Abs(x) == kInfinity || Abs(y) == kInfinity ? V(kInfinity)
                                                    : Convert<f32>(Sqrt((a * a) + (b * b)));
}

template <Double V>
inline V Hypot(V x, V y) {
  return EachLane([](f64 a, f64 b) { return __builtin_hypot(a, b); }, x, y);
}

// Stirling's series at |x| + 8, and below 0 the reflection formula.
template <Single V>
inline V Lgamma(V x) {
  using Wide = Like<V, f64>;
  constexpr f64 kLogOfRootOfTurn = 0.91893853320467274178;
  const Wide size = Convert<f64>(Abs(x));
  const auto is_large = size > 8;
  Wide product = size;
  TILE_UNROLL
  for (int i = 1; i < 8; ++i) product *= size + i;
  const Wide z = is_large ? size : size + 8;
  const Wide r = 1 / z;
  const Wide stirling = ((z - 0.5) * WideLog<10>(z)) - z + kLogOfRootOfTurn +
                        (r * Polynomial(r * r, 1.0 / 12, -1.0 / 360, 1.0 / 1260, -1.0 / 1680,
                                        1.0 / 1188, -691.0 / 360360, 1.0 / 156));
  Wide result = stirling - (is_large ? Wide(0) : WideLog<10>(product));
  if (Any(Holds(x < 0))) {
    const Wide angle = Abs(size - Round(size)) * kPi;
    const Wide sine = angle * Polynomial(angle * angle, 1.0, -1.0 / 6, 1.0 / 120, -1.0 / 5040,
                                         1.0 / 362880, -1.0 / 39916800, 1.0 / 6227020800,
                                         -1.0 / 1307674368000, 1.0 / 355687428096000);
    result = Convert<f64>(x) < 0 ? -WideLog<10>(size * sine * (1 / kPi)) - result : result;
  }
  const V finite = x == 1 || x == 2 ? V(0) : Convert<f32>(result);
  return (x <= 0 && Round(x) == x) || x == kInfinity ? V(kInfinity) : finite;
}

// The plain lgamma leaves its sign in a global.
extern "C" f64 lgamma_r(f64 /*x*/, int* /*sign*/) noexcept;

template <Double V>
inline V Lgamma(V x) {
  int sign = 0;
  return EachLane([&](f64 one) { return lgamma_r(one, &sign); }, x);
}

// The polynomials are minimax fits of erfinv(x) / x, to 1e-7 relative, in w = -log(1 - x * x).
template <Single V>
inline V Erfinv(V x) {
  const V w = -Log((1 - x) * (1 + x));
  const V middle = Polynomial(w - 2.5F, 1.50140942F, 0.246640726F, -0.00417770776F, -0.0012537075F,
                              0.000218602205F, -4.39678483e-06F, -3.5288625e-06F, 3.43727388e-07F,
                              2.85350359e-08F);
  const V ends = Polynomial(Sqrt(w) - 3, 2.83297692F, 1.00167403F, 0.00943893564F, -0.00762166866F,
                            0.00573946216F, -0.00367565622F, 0.00134913716F, 0.000102703292F,
                            -0.000200129341F);
  return x * (w < 5 ? middle : (w == kInfinity ? w : ends));
}

// Newton's steps. Near 1 they are taken on the logarithm of erfc, which is nearly straight.
template <Double V>
inline V Erfinv(V x) {
  const auto invert = [](f64 y) {
    constexpr f64 kSlope = 1.12837916709551257390;  // 2 / sqrt(pi)
    const f64 size = Abs(y);
    if (!(size < 1)) return y * static_cast<f64>(size == 1 ? kInfinity : kNan);
    f64 root = size < 0.9999 ? Erfinv(static_cast<f32>(size)) : Sqrt(-Log(1 - size));
    for (int step = size < 0.9999 ? 2 : 5; step > 0; --step) {
      const f64 error = size < 0.5 ? Erf(root) - size : Erfc(root) * Log((1 - size) / Erfc(root));
      root -= error / (kSlope * Exp(-root * root));
    }
    return CopySign(root, y);
  };
  return EachLane(invert, x);
}

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_CPU_SPECIAL_FUNCTIONS_H_
