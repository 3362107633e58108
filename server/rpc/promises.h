// What the latest submissions of a stream came to, for later ones that read their results.
#ifndef SERVER_RPC_PROMISES_H_
#define SERVER_RPC_PROMISES_H_

#include <cstdint>
#include <deque>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "tilepool/v1/tilepool.pb.h"

namespace tilepool {

class Promises {
 public:
  void Remember(uint64_t request_number, const v1::Outcome& outcome);

  // Puts a handle in the place of each promise among the inputs.
  absl::Status Keep(v1::Computation& computation) const;

 private:
  struct Remembered {
    uint64_t request_number;
    absl::Status status;
    std::vector<std::pair<std::string, std::string>> handles;  // By name. An array's is empty.
    size_t bytes = 0;
  };

  [[nodiscard]] absl::StatusOr<std::string> HandleOf(const v1::Promise& promise) const;

  std::deque<Remembered> latest_;  // The newest first.
  size_t bytes_ = 0;
};

}  // namespace tilepool

#endif  // SERVER_RPC_PROMISES_H_
