// holder ADDRESS
//
// Holds tensors while tests/sharing breaks its connection. It reads commands, and answers each with
// a status code: "keep" makes one more tensor, and "download" reads them all. "return" and "exit"
// end the program, with and without destroying the pool.

#include <cstdlib>
#include <iostream>
#include <string>
#include <variant>
#include <vector>

#include "client/cpp/pool.h"

namespace tp = tilepool::client;

int main(int count, char** words) {
  const absl::StatusOr<tp::Pool> pool = tp::Pool::Connect(count > 1 ? words[1] : "");
  if (!pool.ok()) return EXIT_FAILURE;
  std::vector<tp::Tensor> held;
  for (std::string command; std::cin >> command && command != "return";) {
    absl::Status status;
    if (command == "exit") std::exit(EXIT_SUCCESS);  // NOLINT(concurrency-mt-unsafe): it is tested.
    if (command == "keep") {
      const absl::StatusOr<tp::Value> kept = pool->Run("y[i:4] = i", {}, {.keep = true});
      if (const auto* tensor = kept.ok() ? std::get_if<tp::Tensor>(&*kept) : nullptr) {
        held.push_back(*tensor);
      }
      status = kept.status();
    } else {
      for (const tp::Tensor& tensor : held) status.Update(tensor.Download().status());
    }
    std::cout << absl::StatusCodeToString(status.code()) << '\n' << std::flush;
  }
}
