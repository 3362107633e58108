// Writes the struct that a kernel's source hands to its family.

#ifndef KERNELS_EMIT_PLAN_WRITER_H_
#define KERNELS_EMIT_PLAN_WRITER_H_

#include <string>
#include <string_view>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "core/plan/kernel.h"
#include "kernels/emit/line_writer.h"

namespace tilepool {

// The kernels' name for it, such as "Sum<f32>".
std::string MonoidName(const Reduction& reduction);

// The members of a struct.
class PlanWriter {
 public:
  void AddConstant(std::string_view name, const auto& value) {
    absl::StrAppendFormat(&members_, "  static constexpr auto %s = %v;\n", name, value);
  }
  void AddList(std::string_view name, const auto& values) {
    absl::StrAppendFormat(&members_, "  static constexpr List %s = {%s};\n", name,
                          absl::StrJoin(values, ", "));
  }
  void AddType(std::string_view name, std::string_view type);
  void AddStruct(std::string_view name, const PlanWriter& inner);
  void AddFunction(std::string_view signature, const LineWriter& writer);

  // These are the same for every target.
  void AddMonoid(const Reduction& reduction);
  void AddBounds(const Kernel& kernel, int lanes);

  // The definition of the plan, in a namespace of its own.
  [[nodiscard]] std::string Definition(const Kernel& kernel) const;

 private:
  std::string members_;
  std::string functions_;
};

}  // namespace tilepool

#endif  // KERNELS_EMIT_PLAN_WRITER_H_
