#include "core/plan/tuning.h"

#include <type_traits>
#include <utility>
#include <vector>

#include "core/plan/serialiser.h"

namespace tilepool {
namespace {

// Takes back what a Serialiser appended.
class Reader {
 public:
  explicit Reader(std::string_view bytes) : bytes_(bytes) {}

  [[nodiscard]] bool IsDone() const { return is_sound_ && bytes_.empty(); }

  template <typename... Values>
  void operator()(Values&... values) {
    (Take(values), ...);
  }

 private:
  template <typename Number>
    requires std::is_arithmetic_v<Number>
  void Take(Number& number) {
    is_sound_ &= bytes_.size() >= sizeof(number);
    if (!is_sound_) return;
    bytes_.copy(reinterpret_cast<char*>(&number), sizeof(number));
    bytes_.remove_prefix(sizeof(number));
  }

  template <typename Enum>
  Enum TakeUpTo(Enum last) {
    uint8_t number = 0;
    Take(number);
    is_sound_ &= number <= static_cast<uint8_t>(last);
    return is_sound_ ? static_cast<Enum>(number) : last;
  }

  // Each item takes at least a byte.
  size_t TakeCount() {
    size_t count = 0;
    Take(count);
    is_sound_ &= count <= bytes_.size();
    return is_sound_ ? count : 0;
  }

  void Take(std::optional<int64_t>& value) {
    if (TakeUpTo(uint8_t{1}) == 1) Take(value.emplace());
  }

  void Take(Axis& axis) {
    const size_t size = TakeCount();
    axis = Axis(std::string(bytes_.substr(0, size)));
    bytes_.remove_prefix(size);
  }

  template <typename Value>
  void Take(std::vector<Value>& values) {
    if constexpr (std::is_default_constructible_v<Value>) {
      values.resize(TakeCount());
    } else if constexpr (std::is_same_v<Value, AxisSize>) {
      values.assign(TakeCount(), {.axis = Axis(""), .size = 0});
    } else {
      values.assign(TakeCount(), Axis(""));
    }
    for (Value& value : values) Take(value);
  }

  void Take(AxisSize& entry) { (*this)(entry.axis, entry.size); }

  void Take(Level& level) {
    level.takers = TakeUpTo(Takers::kUnits);
    (*this)(level.edges, level.across, level.shared_by, level.swizzle, level.reversed,
            level.stages);
    level.delivery = TakeUpTo(Delivery::kTma);
    Take(level.fillers);
  }

  void Take(std::pair<int, Cuts>& entry) {
    (*this)(entry.first, entry.second.levels, entry.second.grid);
    entry.second.leaf = TakeUpTo(Leaf::kWgmma);
  }

  std::string_view bytes_;
  bool is_sound_ = true;
};

}  // namespace

std::string Serialize(const Tuning& tuning) {
  Serialiser serialise;
  serialise(tuning);
  return std::move(serialise).Take();
}

std::optional<Tuning> ParseTuning(std::string_view bytes) {
  Reader read(bytes);
  std::vector<std::pair<int, Cuts>> entries;
  read(entries);
  if (!read.IsDone()) return std::nullopt;
  return Tuning(entries.begin(), entries.end());
}

}  // namespace tilepool
