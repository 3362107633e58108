// A formula that has been compiled, and that the server remembers.
#ifndef CLIENT_CPP_FUNCTION_H_
#define CLIENT_CPP_FUNCTION_H_

#include <memory>
#include <utility>

#include "absl/status/statusor.h"
#include "client/cpp/future.h"
#include "client/cpp/plan.h"
#include "client/cpp/request.h"

namespace tilepool::client {

namespace internal {
struct Compiled;
class Pipeline;
}  // namespace internal

// From Pool::Compile. Copies refer to the same function, which the server forgets when the last is
// destroyed. It keeps its connection open. Thread-safe.
class Function {
 public:
  // As Pool's, with these inputs in the place of those of their names.
  [[nodiscard]] absl::StatusOr<Value> Run(const Inputs& inputs = {}) const;
  [[nodiscard]] absl::StatusOr<Results> RunAll(const Inputs& inputs = {}) const;
  [[nodiscard]] absl::StatusOr<Future> Submit(const Inputs& inputs = {}) const;

  // For the inputs that it was compiled with.
  [[nodiscard]] const Plan& plan() const;

 private:
  friend class Pool;

  Function(std::shared_ptr<const internal::Compiled> compiled,
           std::shared_ptr<internal::Pipeline> pipeline)
      : compiled_(std::move(compiled)), pipeline_(std::move(pipeline)) {}

  std::shared_ptr<const internal::Compiled> compiled_;
  std::shared_ptr<internal::Pipeline> pipeline_;
};

}  // namespace tilepool::client

#endif  // CLIENT_CPP_FUNCTION_H_
