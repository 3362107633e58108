// What the server would run for a request.

#ifndef CLIENT_CPP_PLAN_H_
#define CLIENT_CPP_PLAN_H_

#include <cstdint>
#include <string>
#include <vector>

#include "client/cpp/partitioning.h"

namespace tilepool::client {

struct Kernel {
  std::string result;  // What it writes: a name from the formula, or a temporary.
  std::string family;
  Space space;
  Partitioning partitioning;  // With the levels that the server filled in.
  int64_t grid = 0;           // The number of cubes.
  Leaf leaf = Leaf::kAuto;
  std::string source;
};

struct Plan {
  std::string device;
  std::vector<Kernel> kernels;  // In the order that they run.
  int64_t workspace_bytes = 0;  // Memory needed beyond the inputs and results.
};

// A table with a row for each kernel.
std::string ToString(const Plan& plan);

}  // namespace tilepool::client

#endif  // CLIENT_CPP_PLAN_H_
