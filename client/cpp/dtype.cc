#include "client/cpp/dtype.h"

#include <array>
#include <cstddef>
#include <string_view>

namespace tilepool::client {
namespace {

struct Traits {
  std::string_view name;
  int bits;
};

Traits TraitsOf(Dtype dtype) {
  // NOLINTBEGIN(modernize-use-designated-initializers): a table.
  static constexpr std::array<Traits, 21> kTraits = {{
      {"unspecified", 8}, {"f64", 64},   {"f32", 32},   {"f16", 16}, {"bf16", 16}, {"f8e4m3", 8},
      {"f8e5m2", 8},      {"f8e8m0", 8}, {"f4e2m1", 4}, {"i64", 64}, {"i32", 32},  {"i16", 16},
      {"i8", 8},          {"i4", 4},     {"i2", 2},     {"u32", 32}, {"u16", 16},  {"u8", 8},
      {"u4", 4},          {"u2", 2},     {"bool", 8},
  }};
  // NOLINTEND(modernize-use-designated-initializers)
  const auto index = static_cast<size_t>(dtype);
  return kTraits[index < kTraits.size() ? index : 0];
}

}  // namespace

std::string_view Name(Dtype dtype) { return TraitsOf(dtype).name; }

int Bits(Dtype dtype) { return TraitsOf(dtype).bits; }

bool IsFloat(Dtype dtype) { return dtype >= Dtype::kF64 && dtype <= Dtype::kF4e2m1; }

}  // namespace tilepool::client
