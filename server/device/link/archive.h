// Turns plain data into bytes and back, between two processes of one program.
//
// A value is trivially copyable, an optional, a variant, a sequence, a status, or an aggregate of
// such values. So a field that is added to a struct travels with no further code.

#ifndef SERVER_DEVICE_LINK_ARCHIVE_H_
#define SERVER_DEVICE_LINK_ARCHIVE_H_

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>

#include "absl/status/status.h"
#include "boost/pfr/core.hpp"

namespace tilepool {

template <typename Value, template <typename...> typename Template>
inline constexpr bool kIsInstance = false;
template <template <typename...> typename Template, typename... Arguments>
inline constexpr bool kIsInstance<Template<Arguments...>, Template> = true;

template <typename Value>
concept FlatValue = std::is_trivially_copyable_v<Value>;

template <typename Value>
void Pack(const Value& value, std::string& bytes) {
  const auto pack = [&](const auto& part) { Pack(part, bytes); };
  if constexpr (FlatValue<Value>) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
  } else if constexpr (std::is_same_v<Value, absl::Status>) {
    pack(value.code());
    pack(std::string(value.message()));
  } else if constexpr (kIsInstance<Value, std::optional>) {
    pack(value.has_value());
    if (value) pack(*value);
  } else if constexpr (kIsInstance<Value, std::variant>) {
    pack(value.index());
    std::visit(pack, value);
  } else if constexpr (!std::ranges::range<Value>) {
    boost::pfr::for_each_field(value, pack);
  } else if constexpr (pack(value.size()); FlatValue<typename Value::value_type>) {
    bytes.append(reinterpret_cast<const char*>(value.data()), value.size() * sizeof value[0]);
  } else {
    for (const auto& element : value) pack(element);
  }
}

// Reads values in the order in which they were packed.
class Unpacker {
 public:
  // `bytes` must outlive it.
  explicit Unpacker(std::string_view bytes) : bytes_(bytes) {}

  // Whether the bytes held just what was read.
  [[nodiscard]] bool is_whole() const { return !is_short_ && bytes_.empty(); }

  template <typename Value>
  Value Next() {
    Value value{};
    Read(value);
    return value;
  }

 private:
  template <typename Value>
  void Read(Value& value) {
    const auto read = [&](auto& part) { Read(part); };
    if constexpr (FlatValue<Value>) {
      Take(&value, sizeof value);
    } else if constexpr (std::is_same_v<Value, absl::Status>) {
      const auto code = Next<absl::StatusCode>();
      value = absl::Status(code, Next<std::string>());
    } else if constexpr (kIsInstance<Value, std::optional>) {
      if (Next<bool>()) read(value.emplace());
    } else if constexpr (kIsInstance<Value, std::variant>) {
      Choose<0>(value, Next<size_t>());
      std::visit(read, value);
    } else if constexpr (!std::ranges::range<Value>) {
      boost::pfr::for_each_field(value, read);
    } else if constexpr (value.resize(NextSize()); FlatValue<typename Value::value_type>) {
      Take(value.data(), value.size() * sizeof value[0]);
    } else {
      for (auto& element : value) read(element);
    }
  }

  template <size_t kIndex, typename Variant>
  static void Choose(Variant& value, size_t index) {
    if constexpr (kIndex < std::variant_size_v<Variant>) {
      if (index == kIndex) value.template emplace<kIndex>();
      Choose<kIndex + 1>(value, index);
    }
  }

  // Each element takes a byte at least.
  size_t NextSize() {
    const auto size = Next<size_t>();
    is_short_ |= size > bytes_.size();
    return is_short_ ? 0 : size;
  }

  void Take(void* target, size_t size) {
    is_short_ |= size > bytes_.size();
    if (is_short_ || size == 0) return;
    std::memcpy(target, bytes_.data(), size);
    bytes_.remove_prefix(size);
  }

  std::string_view bytes_;
  bool is_short_ = false;
};

}  // namespace tilepool

#endif  // SERVER_DEVICE_LINK_ARCHIVE_H_
