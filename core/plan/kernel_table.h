// Lowers and schedules each different statement once.
#ifndef CORE_PLAN_KERNEL_TABLE_H_
#define CORE_PLAN_KERNEL_TABLE_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/container/node_hash_map.h"
#include "absl/status/statusor.h"
#include "core/ir/analysis/fingerprint.h"
#include "core/passes/lower.h"
#include "core/passes/support/context.h"
#include "core/plan/literals.h"
#include "core/plan/plan.h"
#include "core/schedule/setting.h"

namespace tilepool {

// Its statements have been split. It keeps references to its arguments.
class KernelTable {
 public:
  KernelTable(const std::vector<PlannedTensor>& tensors, Setting setting, LiteralHistory& literals)
      : tensors_(tensors), setting_(setting), literals_(literals) {}

  absl::StatusOr<Estimate> EstimateOf(const Statement& statement);

  // The statement's dispatch. Its kernel is added to `plan` unless it is there, under the plan's
  // tuning. After this, no estimate may be asked for.
  absl::StatusOr<Dispatch> AddTo(Plan& plan, const Statement& statement);

 private:
  struct Entry {
    absl::StatusOr<ScheduledKernel> scheduled;
    std::optional<int> in_plan;
  };

  // Also says what the kernel must be given for this statement.
  Entry& Find(const Statement& statement, Parameters& parameters);

  // All that the kernel depends on.
  [[nodiscard]] std::string KeyOf(const Statement& statement, const Fingerprint& fingerprint,
                                  const Parameters& parameters) const;

  const std::vector<PlannedTensor>& tensors_;
  Setting setting_;
  LiteralHistory& literals_;
  absl::node_hash_map<std::string, Entry> entries_;
};

}  // namespace tilepool

#endif  // CORE_PLAN_KERNEL_TABLE_H_
