// Writes the struct that a kernel's source hands to its family.

#ifndef KERNELS_EMIT_WRITERS_PLAN_WRITER_H_
#define KERNELS_EMIT_WRITERS_PLAN_WRITER_H_

#include <optional>
#include <string>
#include <string_view>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "core/schedule/schedule.h"
#include "kernels/emit/writers/line_writer.h"

namespace tilepool {

// The kernels' name for it, such as "Sum<f32>".
std::string MonoidName(const Schedule& schedule, const Reduction& reduction);

// What that monoid takes, given a line of each of the terms.
std::string TermsOf(const std::vector<std::string>& lines);

inline constexpr std::string_view kTermSignature = "auto Term(const auto& at, auto lanes)";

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

  // A function that returns a line of each of `terms` as a `type`, and the lanes that are `kept`.
  void AddTerm(std::string_view signature, absl::Span<const NodeId> terms, Dtype type, NodeId kept,
               LineWriter writer);
  // What these families' plans have on all targets.
  void AddScan(const Scan& scan, LineWriter writer);
  void AddRanking(const Ranking& ranking);
  void AddTally(const Graph& graph, const Tally& tally,
                absl::FunctionRef<LineWriter(int axis)> new_writer);
  // `writer` is new, and its lines run along no axis.
  void AddBounds(const std::optional<WalkBounds>& bounds, LineWriter writer);

  // The definition of the plan, in a namespace of its own.
  [[nodiscard]] std::string Definition(const Schedule& schedule) const;

 private:
  std::string members_;
  std::string functions_;
};

}  // namespace tilepool

#endif  // KERNELS_EMIT_WRITERS_PLAN_WRITER_H_
