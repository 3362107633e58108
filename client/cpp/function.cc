#include "client/cpp/function.h"

#include "client/cpp/internal/calls.h"
#include "client/cpp/internal/compiled.h"
#include "client/cpp/internal/pipeline.h"
#include "client/cpp/internal/results.h"

namespace tilepool::client {

absl::StatusOr<Value> Function::Run(const Inputs& inputs) const {
  if (!compiled_->has_one_output)
    return absl::InvalidArgumentError("Run returns one output: use RunAll for several");
  return internal::OnlyResult(RunAll(inputs));
}

absl::StatusOr<Results> Function::RunAll(const Inputs& inputs) const {
  return internal::Run(compiled_->connection, "", inputs, compiled_->options, compiled_.get());
}

absl::StatusOr<Future> Function::Submit(const Inputs& inputs) const {
  return pipeline_->Submit("", inputs, compiled_->options, compiled_);
}

const Plan& Function::plan() const { return compiled_->plan; }

}  // namespace tilepool::client
