// Which of a formula's sizes have been seen to change.

#ifndef CORE_IR_HISTORY_H_
#define CORE_IR_HISTORY_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>

#include "absl/container/flat_hash_map.h"

namespace tilepool {

// How freely a size may change without a new kernel.
enum class Variation : uint8_t {
  kStatic,   // It is compiled in.
  kLearned,  // It is an argument, but kernels may differ between small and large values.
  kOpen,     // It is an argument, and one kernel serves every value.
};

// A size is compiled in until the formula comes with another value for it. Not thread-safe.
class History {
 public:
  enum class Fact : uint8_t {
    kExtent,  // Of the axis `name`, in statement number `index`.
    kSize,    // Of dimension `index` of the tensor `name`.
    kStride,  // The same.
  };

  // Notes `value`, and says whether the fact has ever had another.
  bool Varies(Fact fact, std::string_view name, int index, int64_t value) {
    auto& first = values_.try_emplace({fact, std::string(name), index}, value).first->second;
    if (first != value) first.reset();
    return !first.has_value();
  }

 private:
  // Empty once it has varied.
  absl::flat_hash_map<std::tuple<Fact, std::string, int>, std::optional<int64_t>> values_;
};

}  // namespace tilepool

#endif  // CORE_IR_HISTORY_H_
