// The bytes of keys.

#ifndef CORE_SERIALISER_H_
#define CORE_SERIALISER_H_

#include <optional>
#include <ranges>
#include <string>
#include <type_traits>
#include <utility>

#include "core/space/level.h"

namespace tilepool {

// Appends values so that no two sequences of them give the same bytes.
class Serialiser {
 public:
  std::string Take() && { return std::move(bytes_); }

  template <typename... Values>
  void operator()(const Values&... values) {
    (Add(values), ...);
  }

 private:
  template <typename Number>
    requires std::is_scalar_v<Number>
  void Add(Number number) {
    bytes_.append(reinterpret_cast<const char*>(&number), sizeof(number));
  }

  void Add(const std::string& text) {
    Add(text.size());
    bytes_ += text;
  }

  template <typename Value>
  void Add(const std::optional<Value>& value) {
    Add(value.has_value());
    if (value) Add(*value);
  }

  template <std::ranges::range Values>
  void Add(const Values& values) {
    Add(values.size());
    for (const auto& value : values) Add(value);
  }

  void Add(const Axis& axis) { Add(axis.name()); }
  void Add(const AxisSize& entry) { (*this)(entry.axis, entry.size); }
  void Add(const Cuts& cuts) { (*this)(cuts.levels, cuts.grid, cuts.leaf); }

  template <typename Key>
  void Add(const std::pair<const Key, Cuts>& entry) {
    (*this)(entry.first, entry.second);
  }

  void Add(const Level& level) {
    (*this)(level.takers, level.edges, level.across, level.shared_by, level.swizzle, level.reversed,
            level.stages, level.delivery, level.fillers);
  }

  std::string bytes_;
};

}  // namespace tilepool

#endif  // CORE_SERIALISER_H_
