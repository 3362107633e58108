// The API's enums, paired with the model's.

#ifndef SERVER_MESSAGES_ENUMS_H_
#define SERVER_MESSAGES_ENUMS_H_

#include <algorithm>
#include <array>
#include <cstddef>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "core/space/level.h"
#include "core/status.h"
#include "core/tensor/dtype.h"
#include "tilepool/v1/tilepool.pb.h"

namespace tilepool {

// Has a pair for every value of `Model`.
template <typename Wire, typename Model, size_t kCount>
struct EnumTable {
  std::string_view name;  // For messages.
  std::array<std::pair<Wire, Model>, kCount> pairs;

  // A client may send any number.
  [[nodiscard]] absl::StatusOr<Model> Decode(Wire wire) const {
    const auto found = std::ranges::find(pairs, wire, &std::pair<Wire, Model>::first);
    if (found != pairs.end()) return found->second;
    if (wire == 0) return Invalid("%s is not specified", name);
    return Invalid("%s has the unknown value %d", name, static_cast<int>(wire));
  }

  [[nodiscard]] Wire Encode(Model model) const {
    return std::ranges::find(pairs, model, &std::pair<Wire, Model>::second)->first;
  }
};

inline constexpr EnumTable<v1::Dtype, Dtype, 20> kDtypes = {
    .name = "the dtype",
    .pairs = {{
        {v1::DTYPE_F64, Dtype::kF64},       {v1::DTYPE_F32, Dtype::kF32},
        {v1::DTYPE_F16, Dtype::kF16},       {v1::DTYPE_BF16, Dtype::kBf16},
        {v1::DTYPE_F8E4M3, Dtype::kF8e4m3}, {v1::DTYPE_F8E5M2, Dtype::kF8e5m2},
        {v1::DTYPE_F8E8M0, Dtype::kF8e8m0}, {v1::DTYPE_F4E2M1, Dtype::kF4e2m1},
        {v1::DTYPE_I64, Dtype::kI64},       {v1::DTYPE_I32, Dtype::kI32},
        {v1::DTYPE_I16, Dtype::kI16},       {v1::DTYPE_I8, Dtype::kI8},
        {v1::DTYPE_I4, Dtype::kI4},         {v1::DTYPE_I2, Dtype::kI2},
        {v1::DTYPE_U32, Dtype::kU32},       {v1::DTYPE_U16, Dtype::kU16},
        {v1::DTYPE_U8, Dtype::kU8},         {v1::DTYPE_U4, Dtype::kU4},
        {v1::DTYPE_U2, Dtype::kU2},         {v1::DTYPE_BOOL, Dtype::kBool},
    }}};

inline constexpr EnumTable<v1::Takers, Takers, 4> kTakers = {
    .name = "who takes a level's tiles",
    .pairs = {{
        {v1::TAKERS_CUBES, Takers::kCubes},
        {v1::TAKERS_WALK, Takers::kWalk},
        {v1::TAKERS_PLANES, Takers::kPlanes},
        {v1::TAKERS_UNITS, Takers::kUnits},
    }}};

inline constexpr EnumTable<v1::Delivery, Delivery, 4> kDeliveries = {
    .name = "a level's delivery",
    .pairs = {{
        {v1::DELIVERY_UNSPECIFIED, Delivery::kAuto},
        {v1::DELIVERY_SYNC, Delivery::kSync},
        {v1::DELIVERY_ASYNC, Delivery::kAsync},
        {v1::DELIVERY_TMA, Delivery::kTma},
    }}};

inline constexpr EnumTable<v1::Leaf, Leaf, 4> kLeaves = {.name = "a partitioning's leaf",
                                                         .pairs = {{
                                                             {v1::LEAF_UNSPECIFIED, Leaf::kAuto},
                                                             {v1::LEAF_FMA, Leaf::kFma},
                                                             {v1::LEAF_MMA, Leaf::kMma},
                                                             {v1::LEAF_WGMMA, Leaf::kWgmma},
                                                         }}};

}  // namespace tilepool

#endif  // SERVER_MESSAGES_ENUMS_H_
