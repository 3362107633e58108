#include "core/plan/request.h"

#include <bit>
#include <string_view>
#include <type_traits>

namespace tilepool {
namespace {

// Appends values so that no two sequences of them give the same bytes.
class Signer {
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
  void Add(const std::pair<const std::string, Cuts>& entry) { (*this)(entry.first, entry.second); }

  void Add(const Level& level) {
    (*this)(level.takers, level.edges, level.across, level.shared_by, level.swizzle, level.reversed,
            level.stages, level.delivery, level.fillers);
  }

  std::string bytes_;
};

}  // namespace

std::string SignatureOf(const Request& request, const Formula& formula) {
  Signer sign;
  sign(request.inputs.size());
  for (const Input& input : request.inputs) {
    sign(input.name, input.value.index());
    if (const auto* type = std::get_if<TensorType>(&input.value)) {
      const Layout& layout = type->layout;
      sign(type->dtype, layout.shape(), layout.strides(), layout.tiles(), layout.offset(),
           input.shares_storage_with, input.read_only);
    } else {
      const auto& scalar = std::get<Scalar>(input.value);
      sign(KindOf(scalar));
      if (formula.ShapesAnExtent(input.name)) std::visit(sign, scalar);
    }
  }
  sign(request.space.extents, request.space.dynamic, request.cuts, request.cuts_by_result,
       request.outputs, request.tf32);
  return std::move(sign).Take();
}

}  // namespace tilepool
