#include "server/device/cuda/tensor_map.h"

#include <array>

#include "absl/strings/str_format.h"

namespace tilepool {
namespace {

constexpr size_t kMostRank = 5;

// TMA only moves the bits, so the size is all that matters.
CUtensorMapDataType TypeOfSize(int bytes) {
  if (bytes == 1) return CU_TENSOR_MAP_DATA_TYPE_UINT8;
  if (bytes == 2) return CU_TENSOR_MAP_DATA_TYPE_UINT16;
  return bytes == 4 ? CU_TENSOR_MAP_DATA_TYPE_UINT32 : CU_TENSOR_MAP_DATA_TYPE_UINT64;
}

CUtensorMapSwizzle SwizzleOfWidth(int bytes) {
  if (bytes == 32) return CU_TENSOR_MAP_SWIZZLE_32B;
  if (bytes == 64) return CU_TENSOR_MAP_SWIZZLE_64B;
  return bytes == 128 ? CU_TENSOR_MAP_SWIZZLE_128B : CU_TENSOR_MAP_SWIZZLE_NONE;
}

}  // namespace

absl::Status EncodeTensorMap(const Driver& driver, const TensorMap& map, uint64_t slot_address,
                             CUtensorMap& encoded) {
  const size_t rank = map.dimensions.size();
  if (rank > kMostRank) {
    return absl::InternalError(absl::StrFormat("a tensor map has %d dimensions", rank));
  }
  std::array<cuuint64_t, kMostRank> sizes{};
  std::array<cuuint64_t, kMostRank> strides{};  // The innermost dimension has none.
  std::array<cuuint32_t, kMostRank> box{};
  const std::array<cuuint32_t, kMostRank> every_element = {1, 1, 1, 1, 1};
  for (size_t d = 0; d < rank; ++d) {
    sizes[d] = map.dimensions[d].size;
    box[d] = map.dimensions[d].box;
    if (d > 0) strides[d - 1] = map.dimensions[d].stride_bytes;
  }
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  void* address = reinterpret_cast<void*>(slot_address + map.offset_bytes);
  return driver.cuTensorMapEncodeTiled(
      &encoded, TypeOfSize(map.element_bytes), rank, address, sizes.data(), strides.data(),
      box.data(), every_element.data(), CU_TENSOR_MAP_INTERLEAVE_NONE,
      SwizzleOfWidth(map.swizzle_bytes), CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
      CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
}

}  // namespace tilepool
