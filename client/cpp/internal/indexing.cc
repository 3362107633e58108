#include "client/cpp/internal/indexing.h"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <variant>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"

namespace tilepool::client::internal {
namespace {

struct Taken {
  int64_t first;
  int64_t count;
};

// The step must not be 0.
Taken Take(const Slice& slice, int64_t extent) {
  const bool is_forward = slice.step > 0;
  const int64_t lowest = is_forward ? 0 : -1;
  const int64_t highest = lowest + extent;
  const auto place = [&](std::optional<int64_t> bound, int64_t otherwise) {
    return bound ? std::clamp(*bound < 0 ? *bound + extent : *bound, lowest, highest) : otherwise;
  };
  const int64_t start = place(slice.start, is_forward ? lowest : highest);
  const int64_t stop = place(slice.stop, is_forward ? highest : lowest);
  if (is_forward ? start >= stop : start <= stop) return {.first = 0, .count = 0};
  const int64_t last = is_forward ? stop - 1 : stop + 1;
  return {.first = start, .count = ((last - start) / slice.step) + 1};
}

}  // namespace

std::vector<int64_t> RowMajorStrides(const Shape& shape) {
  std::vector<int64_t> strides(shape.size(), 1);
  for (size_t i = shape.size(); i > 1; --i) strides[i - 2] = strides[i - 1] * shape[i - 1];
  return strides;
}

absl::StatusOr<Selection> Select(const Shape& shape, const std::vector<int64_t>& strides,
                                 const std::vector<Subscript>& subscripts) {
  if (subscripts.size() > shape.size()) {
    return absl::InvalidArgumentError(absl::StrCat(
        subscripts.size(), " indices are too many for a tensor of rank ", shape.size()));
  }
  Selection selection;
  for (size_t i = 0; i < shape.size(); ++i) {
    const Subscript subscript = i < subscripts.size() ? subscripts[i] : Slice();
    if (const auto* index = std::get_if<int64_t>(&subscript)) {
      if (*index < -shape[i] || *index >= shape[i]) {
        return absl::InvalidArgumentError(
            absl::StrCat("index ", *index, " is outside dimension ", i, ", which is ", shape[i]));
      }
      selection.view.offset += (*index < 0 ? *index + shape[i] : *index) * strides[i];
      continue;
    }
    const auto& slice = std::get<Slice>(subscript);
    if (slice.step == 0) return absl::InvalidArgumentError("a slice's step cannot be 0");
    const auto [first, count] = Take(slice, shape[i]);
    selection.shape.push_back(count);
    selection.view.strides.push_back(count > 1 ? slice.step * strides[i] : 0);
    selection.view.offset += first * strides[i];
  }
  // A tensor with no elements has no place to start from.
  if (std::ranges::count(selection.shape, 0) > 0) selection.view.offset = 0;
  return selection;
}

}  // namespace tilepool::client::internal
