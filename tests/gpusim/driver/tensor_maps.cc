// cuTensorMapEncodeTiled, held to the rules in cuda.h.

#include <array>
#include <cstring>

#include "tests/gpusim/driver/context.h"
#include "tests/gpusim/machine/tensor_map.h"

namespace gpusim {
namespace {

// In the order of CUtensorMapDataType. The later types round or pack, and are not simulated.
constexpr std::array kElementBytes = {1, 2, 4, 4, 8, 8, 2, 4, 8, 2};

void CheckMap(const TensorMap& map) {
  Require(map.address != 0 && map.address % 16 == 0, "the address must be a multiple of 16");
  for (int axis = 1; axis < map.rank; ++axis) {
    Require(map.strides[axis] % 16 == 0 && map.strides[axis] < uint64_t{1} << 40,
            "a stride must be a multiple of 16, below 2^40");
  }
  const uint64_t row_bytes = map.box[0] * map.strides[0];
  Require(row_bytes % 16 == 0, "a box's rows must be a multiple of 16 bytes");
  Require(map.swizzle_bytes == 16 || row_bytes <= map.swizzle_bytes,
          "a box's rows must fit the swizzle");
}

}  // namespace

extern "C" CUresult cuTensorMapEncodeTiled(
    CUtensorMap* result, CUtensorMapDataType type, cuuint32_t rank, void* address,
    const cuuint64_t* sizes, const cuuint64_t* strides, const cuuint32_t* box,
    const cuuint32_t* steps, CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
    CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
  return Call(__func__, [&] {
    if (Current().model.architecture < 90) Fail(CUDA_ERROR_NOT_SUPPORTED, "tensor maps need sm_90");
    Require(result && reinterpret_cast<uintptr_t>(result) % 64 == 0,
            "the map must be aligned to 64 bytes");
    Require(rank >= 1 && rank <= TensorMap::kMostRank, "the rank must be 1 to 5");
    Require(type < kElementBytes.size() && interleave == CU_TENSOR_MAP_INTERLEAVE_NONE &&
                swizzle <= CU_TENSOR_MAP_SWIZZLE_128B &&
                promotion <= CU_TENSOR_MAP_L2_PROMOTION_L2_256B &&
                fill == CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
            "the type, interleave, swizzle, promotion or fill is not simulated");
    TensorMap map{.address = reinterpret_cast<uint64_t>(address),
                  .rank = static_cast<int16_t>(rank),
                  .swizzle_bytes = static_cast<uint16_t>(16 << swizzle)};
    for (uint32_t axis = 0; axis < rank; ++axis) {
      Require(sizes[axis] - 1 < uint64_t{1} << 32, "a size must be 1 to 2^32");
      Require(box[axis] - 1 < 256, "a box's side must be 1 to 256");
      Require(steps[axis] - 1 < 8, "an element stride must be 1 to 8");
      map.sizes[axis] = sizes[axis];
      map.strides[axis] = axis == 0 ? kElementBytes[type] : strides[axis - 1];
      map.box[axis] = box[axis];
      map.steps[axis] = steps[axis];
    }
    CheckMap(map);
    *result = {};
    std::memcpy(result, &map, sizeof(map));
  });
}

}  // namespace gpusim
