#include "core/passes/kernels.h"

#include <algorithm>
#include <iterator>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "core/ir/analysis/fingerprint.h"
#include "core/ir/roots.h"
#include "core/kernel/declined.h"
#include "core/passes/lower.h"
#include "core/passes/order/expand.h"
#include "core/passes/rewrite/rewrite.h"
#include "core/passes/scatter_add.h"
#include "core/passes/split.h"
#include "core/serialiser.h"
#include "core/status.h"

namespace tilepool {
namespace {

// Of a statement with more lines, the parts before the last have only its own.
constexpr size_t kMostSharedLines = 32;

bool HasRoles(const Statement& part) {
  return std::ranges::any_of(NodesOf(part),
                             [&](NodeId id) { return part.graph[id].role != Role::kAlone; });
}

class StatementSplitter {
 public:
  StatementSplitter(const Statement& statement, std::vector<PlannedTensor>& tensors,
                    const PassContext& context)
      : statement_(statement), tensors_(tensors), context_(context) {}

  absl::StatusOr<std::vector<Statement>> Run() && {
    // What suits a dynamic axis at other extents must do for 0 too, where it is not rewritten.
    if (labels_.AnyIsDerived() && IsEmpty(statement_)) stated_ = nullptr;
    const size_t tensors = tensors_.size();
    // Rewrites know only reductions.
    const auto is_other = [&](NodeId id) { return statement_.graph[id].op == Op::kScan; };
    const bool orders = statement_.graph[statement_.assignment.value].IsOrder();
    const bool scans = std::ranges::any_of(NodesOf(statement_), is_other);
    absl::Status status;
    if (orders || scans) {
      ASSIGN_OR_RETURN(const Rewritten steps,
                       orders ? ExpandOrder(statement_, tensors_) : AsWritten(statement_));
      status = FuseAsFarAsAllowed(steps);
    } else {
      status = FuseAsFarAsAllowed(Rewrite(statement_, tensors_, labels_));
      // The stated axes or leaf may suit only the statement as it is written.
      if (!status.ok() && stated_ != nullptr && !labels_.AnyIsDerived()) {
        tensors_.resize(tensors);
        status = FuseAsFarAsAllowed(AsWritten(statement_));
      }
    }
    RETURN_IF_ERROR(status);

    const std::vector<int>& lines = statement_.origin.lines;
    for (Statement& part : parts_)
      part.origin.lines = lines.size() <= kMostSharedLines ? lines : std::vector{lines.back()};
    parts_.back().origin = statement_.origin;
    parts_.back().origin.Absorb({.notes = std::move(notes_)});
    return std::move(parts_);
  }

 private:
  absl::Status FuseAsFarAsAllowed(const Rewritten& rewritten) {
    notes_.clear();
    if (rewritten.is_too_large) notes_.emplace_back("the statement is too large to be rewritten");
    const size_t tensors = tensors_.size();
    absl::Status status;
    for (const Fusing fusing : {Fusing::kAll, Fusing::kRowsAndAttention, Fusing::kNone}) {
      tensors_.resize(tensors);
      status = MakeParts(rewritten, fusing);
      // A partitioning may be meant for the product that a pairwise kernel would take in.
      const bool may_be_meant = !status.ok() && fusing == Fusing::kAll && stated_ != nullptr;
      if (!IsDeclined(status) && !may_be_meant) break;
      std::string note =
          absl::StrCat("its reductions have kernels of their own, because ", status.message());
      if (std::ranges::count(notes_, note) == 0) notes_.push_back(std::move(note));
    }
    return status;
  }

  absl::Status MakeParts(const Rewritten& rewritten, Fusing fusing) {
    parts_.clear();
    size_t main = 0;
    for (const Assignment& assignment : rewritten.assignments) {
      ASSIGN_OR_RETURN(
          Expansion expansion,
          ExpandScatterAdd({.graph = rewritten.graph, .assignment = assignment}, tensors_));
      for (size_t i = 0; i < expansion.statements.size(); ++i) {
        Statement& whole = expansion.statements[i];
        ASSIGN_OR_RETURN(const Parts parts,
                         Split(whole, tensors_, labels_.Among(whole.graph), fusing));
        if (i == expansion.main) main = parts_.size() + parts.main;
        for (const Assignment& part : parts.assignments)
          parts_.push_back(StatementOf(whole.graph, part));
      }
    }
    if (stated_ != nullptr) parts_[MeantBy(*stated_, main)].stated = stated_;
    for (const Statement& part : parts_) {
      if (part.stated != nullptr || HasRoles(part))
        RETURN_IF_ERROR(context_.estimate(part).status());
    }
    return absl::OkStatus();
  }

  // A partitioning that names the axis of a reduction which was split off is for that reduction.
  [[nodiscard]] size_t MeantBy(const Cuts& stated, size_t main) const {
    const auto suits = [&](const Statement& part) {
      const Fingerprint fingerprint = Fingerprint::Of(part);
      const Kernel kernel =
          Lower(part, {.tensors = fingerprint.tensors, .scalars = fingerprint.scalars}, tensors_);
      const bool multiplies = kernel.Is<Contract>() || kernel.Is<Pairwise>();
      return labels_.AreAllIn(kernel.graph) &&
             (multiplies || stated.leaf == Leaf::kAuto || stated.leaf == Leaf::kFma);
    };
    if (suits(parts_[main])) return main;
    for (size_t part = parts_.size(); part-- > 0;) {
      if (suits(parts_[part])) return part;
    }
    return main;
  }

  const Statement& statement_;
  std::vector<PlannedTensor>& tensors_;
  const PassContext& context_;
  const Cuts* stated_ = statement_.stated;
  const Labels labels_{stated_};
  std::vector<Statement> parts_;
  std::vector<std::string> notes_;
};

// Equal for statements that are split alike.
std::string FormOf(const Statement& statement, const Fingerprint& fingerprint) {
  Serialiser serialise;
  serialise(fingerprint.form);
  for (const NodeId id : fingerprint.literals) serialise(statement.graph[id].bits);
  return std::move(serialise).Take();
}

// Whether `parts` is the statement itself, which has that `form` and reads those `tensors`.
bool IsUnchanged(absl::Span<const Statement> parts, std::string_view form,
                 const std::vector<int>& tensors) {
  if (parts.size() != 1 || !parts[0].origin.notes.empty()) return false;
  const Fingerprint fingerprint = Fingerprint::Of(parts[0]);
  return fingerprint.tensors == tensors && FormOf(parts[0], fingerprint) == form;
}

}  // namespace

absl::Status SplitIntoKernels(ProgramIr& program, const PassContext& context) {
  // By form: whether such a statement is one kernel as it stands. A model repeats a few forms.
  absl::flat_hash_map<std::string, bool> is_kernel;
  for (Statement& statement : std::exchange(program.statements, {})) {
    RETURN_IF_ERROR(context.still_wanted());
    const bool is_plain = statement.assignment.creates && statement.stated == nullptr;
    const Fingerprint fingerprint = Fingerprint::Of(statement);
    std::string form = FormOf(statement, fingerprint);
    const auto known = is_kernel.find(form);
    if (is_plain && known != is_kernel.end() && known->second) {
      program.statements.push_back(std::move(statement));
      continue;
    }
    ASSIGN_OR_RETURN(std::vector<Statement> parts,
                     StatementSplitter(statement, program.tensors, context).Run());
    if (is_plain && known == is_kernel.end()) {
      const bool is_unchanged = IsUnchanged(parts, form, fingerprint.tensors);
      is_kernel.emplace(std::move(form), is_unchanged);
    }
    std::ranges::move(parts, std::back_inserter(program.statements));
    statement = {};
  }
  return absl::OkStatus();
}

}  // namespace tilepool
