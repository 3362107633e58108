#include "server/tuning/agreement.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "core/status.h"
#include "server/tuning/rehearsal.h"

namespace tilepool {
namespace {

// $0 is the subscript, and $1 the axes as a reduction lists them.
constexpr std::string_view kCountUnequal = "wrong: i64 = sum(a$0 != b$0$1)";
constexpr std::string_view kCountDistant = R"(
    finite = abs(a$0) < inf
    typical: f64 = sum(where(finite, abs(a$0), 0)$1) / count
    near = finite and abs(a$0 - b$0) <= tolerance * (abs(a$0) + typical)
    wrong: i64 = sum(not (near or a$0 == b$0 or (a$0 != a$0 and b$0 != b$0))$1))";

}  // namespace

double ToleranceOf(const Plan& plan, bool tf32) {
  double tolerance = tf32 ? 2e-2 : 1e-9;
  const auto allow_for = [&](Dtype dtype) {
    if (KindOf(dtype) == Kind::kFloat && dtype != Dtype::kF64)
      tolerance = std::max(tolerance, dtype == Dtype::kF32 ? 1e-4 : 2e-2);
  };
  // A temporary that is fused has left a cast.
  for (const ScheduledKernel& scheduled : plan.kernels) {
    const Kernel& kernel = scheduled.kernel();
    for (NodeId id = 0; id < kernel.graph.size(); ++id) allow_for(kernel.graph[id].dtype);
    allow_for(kernel.graph.real());
  }
  for (const PlannedTensor& tensor : plan.tensors) allow_for(tensor.type.dtype);
  return tolerance;
}

absl::StatusOr<bool> Agree(const Tensor& expected, const Tensor& actual, double tolerance,
                           StillWanted still_wanted) {
  const Layout& layout = expected.type.layout;
  if (layout.ElementCount() == 0) return true;
  std::vector<std::string> axes(std::max(layout.rank(), 1));
  for (size_t i = 0; i < axes.size(); ++i) axes[i] = absl::StrCat("i", i);
  const std::string list = absl::StrJoin(axes, ", ");
  const std::string formula =
      absl::Substitute(KindOf(expected.type.dtype) == Kind::kFloat ? kCountDistant : kCountUnequal,
                       layout.rank() > 0 ? absl::StrCat("[", list, "]") : "",
                       layout.rank() > 0 ? absl::StrCat(", ", list) : ", i0=1");
  const Request request{.inputs = {{.name = "a", .value = expected.type},
                                   {.name = "b", .value = actual.type},
                                   {.name = "tolerance", .value = Scalar(tolerance)},
                                   {.name = "count", .value = Scalar(layout.ElementCount())}}};

  Allotment& allotment = expected.storage->allotment;
  ProgramCache& programs = allotment.programs();
  ASSIGN_OR_RETURN(Planned planned,
                   programs.Find(formula, request, ProgramCache::Purpose::kRun, still_wanted));
  ASSIGN_OR_RETURN(const auto program, programs.Compile(std::move(planned), still_wanted));
  ASSIGN_OR_RETURN(Rehearsal comparison, Rehearsal::Make(allotment, program->plan(), request.inputs,
                                                         {expected, actual}, still_wanted));
  RETURN_IF_ERROR(comparison.Run(*program, still_wanted).status());
  int64_t wrong = 0;
  RETURN_IF_ERROR(comparison.results()[0].storage->memory->Read(
      0, {reinterpret_cast<std::byte*>(&wrong), sizeof(wrong)}));
  return wrong == 0;
}

}  // namespace tilepool
