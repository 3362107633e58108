#include "core/plan/kernel_table.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "core/serialiser.h"
#include "core/status.h"

namespace tilepool {

absl::StatusOr<Estimate> KernelTable::EstimateOf(const Statement& statement) {
  Parameters parameters;
  const absl::StatusOr<ScheduledKernel>& scheduled = Find(statement, parameters).scheduled;
  RETURN_IF_ERROR(scheduled.status());
  return Estimate{.seconds = 1e-9 * scheduled->schedule().cost / setting_.target.workers,
                  .may_fault = scheduled->kernel().MayFault()};
}

absl::StatusOr<Dispatch> KernelTable::AddTo(Plan& plan, const Statement& statement) {
  Parameters parameters;
  Entry& entry = Find(statement, parameters);
  if (!entry.in_plan) {
    ASSIGN_OR_RETURN(ScheduledKernel scheduled, std::move(entry.scheduled));
    if (statement.stated == nullptr) {
      std::string key = TuningKeyOf(scheduled.kernel());
      if (const auto tuned = plan.tuning.find(key); tuned != plan.tuning.end()) {
        ASSIGN_OR_RETURN(scheduled, ScheduledKernel::Make(scheduled.schedule().kernel,
                                                          &tuned->second, setting_));
      }
      scheduled.tuning_key = std::move(key);
    }
    entry.in_plan = static_cast<int>(plan.kernels.size());
    plan.kernels.push_back(std::move(scheduled));
  }

  Dispatch dispatch{.kernel = *entry.in_plan,
                    .tensors = std::move(parameters.tensors),
                    .loop = statement.loop,
                    .duty = statement.duty,
                    .origin = statement.origin};
  for (const NodeId id : parameters.scalars) {
    const Node& node = statement.graph[id];
    dispatch.scalars.push_back(node.op == Op::kScalar ? ScalarSource(node.index) : node.real());
  }
  return dispatch;
}

KernelTable::Entry& KernelTable::Find(const Statement& statement, Parameters& parameters) {
  const Fingerprint fingerprint = Fingerprint::Of(statement);
  parameters = {.tensors = fingerprint.tensors, .scalars = fingerprint.scalars};
  for (const NodeId id : literals_.Changing(statement.graph, fingerprint))
    parameters.scalars.push_back(id);
  const auto [entry, is_new] = entries_.try_emplace(KeyOf(statement, fingerprint, parameters));
  if (is_new) {
    entry->second.scheduled = ScheduledKernel::Make(
        std::make_shared<const Kernel>(Lower(statement, parameters, tensors_)), statement.stated,
        setting_);
  }
  return entry->second;
}

std::string KernelTable::KeyOf(const Statement& statement, const Fingerprint& fingerprint,
                               const Parameters& parameters) const {
  Serialiser serialise;
  serialise(fingerprint.form, statement.stated != nullptr);
  if (statement.stated != nullptr) serialise(*statement.stated);
  for (const int axis : fingerprint.axes) serialise(statement.graph.axes()[axis].label);
  for (const NodeId id : fingerprint.literals) {
    const bool is_argument = std::ranges::count(parameters.scalars, id) > 0;
    serialise(is_argument ? 0 : statement.graph[id].bits);
  }
  for (const int id : fingerprint.tensors) {
    const PlannedTensor& tensor = tensors_[id];
    const Layout& layout = tensor.type.layout;
    // Of the offset, only the alignment counts, in the narrowest type as in the widest.
    serialise(tensor.type.dtype, layout.shape(), layout.strides(), layout.tiles(),
              layout.offset() % (8 * kSlotAlignment), tensor.variations, tensor.dynamic_strides);
  }
  return std::move(serialise).Take();
}

}  // namespace tilepool
