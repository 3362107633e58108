#include "core/passes/fusion/fuse.h"

#include <algorithm>
#include <deque>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "core/ir/analysis/accesses.h"
#include "core/passes/fusion/consumer.h"
#include "core/passes/fusion/inliner.h"
#include "core/passes/fusion/producer.h"
#include "core/status.h"

namespace tilepool::fusion {
namespace {

class Fuser {
 public:
  explicit Fuser(ProgramIr& program)
      : program_(program),
        usage_(UsageOf(program)),
        producers_(DescribeProducers(program, usage_)),
        reads_(program.tensors.size()),
        next_write_(program.tensors.size(), program.statements.size()) {}

  absl::Status Run(const PassContext& context, bool may_repeat_dots) {
    for (size_t position = program_.statements.size(); position-- > 0;) {
      RETURN_IF_ERROR(context.still_wanted());
      Take(position, may_repeat_dots);
    }
    Finish();
    return absl::OkStatus();
  }

  // A distance is known for one only once its differences are in place.
  [[nodiscard]] bool HasStoredScores() const {
    return std::ranges::any_of(producers_, [](const std::optional<Producer>& producer) {
      return producer &&
             (producer->has_many_scores() || (producer->reuse > 0 && !producer->is_contraction));
    });
  }

 private:
  // Inlines the statement at `position`, or else makes it a consumer.
  void Take(size_t position, bool may_repeat_dots) {
    Statement& statement = program_.statements[position];
    const int result = statement.assignment.tensor;
    const auto listener = [&](Consumer& consumer, NodeId read, Context context) {
      const int tensor = consumer.graph()[read].index;
      if (producers_[tensor]) reads_[tensor].push_back({&consumer, read, {context}});
    };

    const std::vector<Site> sites = TakeSites(result);
    std::string objection = WhyNoTemporary(statement);
    if (const std::optional<Producer>& producer = producers_[result]; producer && !sites.empty()) {
      Inliner inliner(statement, *producer, program_.tensors[result], sites);
      objection = Hazard(statement, *sites.back().consumer);
      if (objection.empty()) objection = inliner.Objection(may_repeat_dots);
      if (objection.empty()) {
        inliner.Inline(listener);
        statement = {};
        return;
      }
    } else if (producer) {
      return;  // What read it has been simplified away.
    }
    if (!objection.empty()) {
      statement.origin.why_stored =
          absl::StrFormat("%s is stored, because %s", program_.tensors[result].name, objection);
    }
    next_write_[program_.tensors[result].storage] = position;
    consumers_.emplace_front(statement, position).Announce(listener);
  }

  void Finish() {
    std::vector<Statement> fused;
    for (; !consumers_.empty(); consumers_.pop_front()) {
      consumers_.front().Finish();
      fused.push_back(std::move(consumers_.front().statement));
    }
    program_.statements = std::move(fused);
  }

  // Each read once, with all of its contexts.
  std::vector<Site> TakeSites(int tensor) {
    std::vector<Site> reads = std::exchange(reads_[tensor], {});
    const auto place = [](const Site& site) {
      return std::pair(site.consumer->position, site.read);
    };
    std::ranges::stable_sort(reads, {}, place);
    std::vector<Site> sites;
    for (Site& read : reads) {
      if (!sites.empty() && place(sites.back()) == place(read)) {
        sites.back().contexts.push_back(read.contexts[0]);
      } else {
        sites.push_back(std::move(read));
      }
    }
    return sites;
  }

  // For a new tensor that statements read, and that has no Producer.
  [[nodiscard]] std::string WhyNoTemporary(const Statement& statement) const {
    const Usage& usage = usage_[statement.assignment.tensor];
    if (!statement.assignment.creates || usage.readers == 0 ||
        statement.graph[statement.assignment.value].IsOrder())
      return "";
    if (usage.is_output) return "it is an output";
    return usage.writers > 1 ? "a later statement writes into it" : "it has a stated partitioning";
  }

  // Whether something that `producer` reads is overwritten before its `last` consumer runs.
  [[nodiscard]] std::string Hazard(const Statement& producer, const Consumer& last) const {
    for (const int tensor : ReadsOf(producer)) {
      const size_t write = next_write_[program_.tensors[tensor].storage];
      if (write >= last.position) continue;
      return absl::StrFormat("line %d overwrites %s before line %d reads it",
                             program_.statements[write].origin.lines.back(),
                             program_.tensors[tensor].name, last.statement.origin.lines.back());
    }
    return "";
  }

  ProgramIr& program_;
  const std::vector<Usage> usage_;
  const std::vector<std::optional<Producer>> producers_;
  std::vector<std::vector<Site>> reads_;  // By tensor, with one context each.
  std::vector<size_t> next_write_;        // By storage: the statement's position.
  std::deque<Consumer> consumers_;        // In the order of the program.
};

}  // namespace
}  // namespace tilepool::fusion

namespace tilepool {

absl::Status Fuse(ProgramIr& program, const PassContext& context) {
  return fusion::Fuser(program).Run(context, /*may_repeat_dots=*/false);
}

absl::Status FuseScores(ProgramIr& program, const PassContext& context) {
  fusion::Fuser fuser(program);
  return fuser.HasStoredScores() ? fuser.Run(context, /*may_repeat_dots=*/true) : absl::OkStatus();
}

}  // namespace tilepool
