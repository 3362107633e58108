#include "core/passes/siblings/siblings.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "core/ir/analysis/accesses.h"
#include "core/ir/roots.h"
#include "core/kernel/declined.h"
#include "core/passes/siblings/join.h"
#include "core/status.h"

namespace tilepool {
namespace {

// How many kernels a statement may overtake to share a read. Its result then waits that much
// longer.
constexpr int kMostOvertaken = 4;

// Each statement joins an earlier kernel, or else becomes the last.
class Gatherer {
 public:
  Gatherer(ProgramIr& program, const PassContext& context)
      : program_(program),
        context_(context),
        usage_(UsageOf(program)),
        last_read_(program.tensors.size(), -1),
        last_write_(program.tensors.size(), -1) {}

  absl::Status Take(Statement statement) {
    const auto reads = ReadsOf(statement);
    const int written = StorageOf(statement.assignment.tensor);
    ASSIGN_OR_RETURN(const std::optional<int> host, Join(statement, reads));
    const int position = host.value_or(static_cast<int>(kernels_.size()));
    if (!host) kernels_.push_back(std::move(statement));
    for (const int tensor : reads)
      last_read_[StorageOf(tensor)] = std::max(last_read_[StorageOf(tensor)], position);
    last_write_[written] = position;
    return absl::OkStatus();
  }

  std::vector<Statement> Finish() && { return std::move(kernels_); }

 private:
  [[nodiscard]] int StorageOf(int tensor) const { return program_.tensors[tensor].storage; }

  // The kernels that share a tensor with `statement`, and that it can be moved up to.
  [[nodiscard]] std::vector<int> HostsFor(const Statement& statement,
                                          absl::Span<const int> reads) const {
    const int written = StorageOf(statement.assignment.tensor);
    int barrier = std::max(last_read_[written], last_write_[written]);
    for (const int tensor : reads) barrier = std::max(barrier, last_write_[StorageOf(tensor)]);
    std::vector<int> hosts;
    if (barrier >= 0) hosts.push_back(barrier);
    for (const int tensor : reads) {
      const int reader = last_read_[StorageOf(tensor)];
      if (reader > barrier && reader + kMostOvertaken >= std::ssize(kernels_) - 1 &&
          std::ranges::count(hosts, reader) == 0)
        hosts.push_back(reader);
    }
    return hosts;
  }

  absl::StatusOr<std::optional<int>> Join(Statement& statement, absl::Span<const int> reads) {
    for (const int position : HostsFor(statement, reads)) {
      Statement& host = kernels_[position];
      std::optional<Statement> joined = siblings::Join(host, statement, program_.tensors);
      if (!joined) continue;
      const std::vector<int> forwarded = DropUnread(*joined, reads);
      const absl::Status status = context_.estimate(*joined).status();
      if (IsDeclined(status)) {
        statement.origin.notes.push_back(
            absl::StrFormat("it is not joined with the kernel of %s, because %s",
                            program_.tensors[host.assignment.tensor].name, status.message()));
        continue;
      }
      RETURN_IF_ERROR(status);
      for (const int tensor : forwarded) --usage_[tensor].readers;
      host = *std::move(joined);
      return position;
    }
    return std::nullopt;
  }

  // Removes the stores that only the newcomer, which has `reads`, needed. Returns the tensors that
  // it no longer reads.
  std::vector<int> DropUnread(Statement& joined, absl::Span<const int> reads) const {
    std::vector<int> forwarded;
    std::vector<Assignment> stores;
    for (const Assignment* store : AssignmentsOf(joined)) {
      const Usage& usage = usage_[store->tensor];
      const bool is_forwarded = usage.IsTemporary() && std::ranges::count(reads, store->tensor) > 0;
      if (is_forwarded && std::ranges::count(forwarded, store->tensor) == 0)
        forwarded.push_back(store->tensor);
      if (!is_forwarded || usage.readers > 1) stores.push_back(*store);
    }
    if (stores.front().tensor != joined.assignment.tensor) joined.origin.why_stored.clear();
    joined.assignment = stores.front();
    joined.siblings.assign(stores.begin() + 1, stores.end());
    return forwarded;
  }

  const ProgramIr& program_;
  const PassContext& context_;
  std::vector<Usage> usage_;
  std::vector<Statement> kernels_;
  std::vector<int> last_read_;  // By storage: the position of a kernel, or -1.
  std::vector<int> last_write_;
};

}  // namespace

absl::Status JoinSiblings(ProgramIr& program, const PassContext& context) {
  Gatherer gatherer(program, context);
  for (Statement& statement : program.statements) {
    RETURN_IF_ERROR(context.still_wanted());
    RETURN_IF_ERROR(gatherer.Take(std::move(statement)));
  }
  program.statements = std::move(gatherer).Finish();
  return absl::OkStatus();
}

}  // namespace tilepool
