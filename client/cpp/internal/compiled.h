// The one owner of a function's handle.
#ifndef CLIENT_CPP_INTERNAL_COMPILED_H_
#define CLIENT_CPP_INTERNAL_COMPILED_H_

#include <cstdint>
#include <memory>
#include <string>
#include <variant>

#include "client/cpp/internal/connection.h"
#include "client/cpp/internal/messages.h"
#include "client/cpp/plan.h"
#include "client/cpp/request.h"
#include "tilepool/v1/tilepool.pb.h"

namespace tilepool::client::internal {

struct Compiled {
  Compiled(std::shared_ptr<Connection> owner, const v1::CompileResponse& response,
           const Inputs& inputs, const RunOptions& given)
      : connection(std::move(owner)),
        handle(response.function()),
        plan(FromMessage(response.plan())),
        options{.timeout = given.timeout, .progress = given.progress},
        has_one_output(given.outputs.size() <= 1) {
    for (const auto& input : inputs) {
      if (const auto* array = std::get_if<Array>(&input.second)) {
        array_bytes += std::ssize(array->bytes());
      } else {
        residents.push_back(input);
      }
    }
  }
  Compiled(const Compiled&) = delete;
  Compiled& operator=(const Compiled&) = delete;
  ~Compiled() { connection->Drop(handle, array_bytes); }

  const std::shared_ptr<Connection> connection;
  const std::string handle;
  const Plan plan;
  const RunOptions options;  // Those that the server does not keep.
  const bool has_one_output;
  Inputs residents;         // Held, so that none is freed.
  int64_t array_bytes = 0;  // That the server holds for it.
};

}  // namespace tilepool::client::internal

#endif  // CLIENT_CPP_INTERNAL_COMPILED_H_
