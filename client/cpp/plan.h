// What the server would run for a request.

#ifndef CLIENT_CPP_PLAN_H_
#define CLIENT_CPP_PLAN_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "client/cpp/partitioning.h"

namespace tilepool::client {

struct Kernel {
  std::string result;  // What it writes: a name from the formula, or a temporary; or several.
  std::string family;
  Space space;
  Partitioning partitioning;  // With the levels that the server filled in.
  int64_t grid = 0;           // The number of cubes.
  Leaf leaf = Leaf::kAuto;
  std::string source;
  std::vector<int> lines;          // Of the formula, from 1.
  int64_t bytes = 0;               // That it reads and writes, if it touches no element twice.
  int64_t operations = 0;          // A multiply-add is two.
  std::vector<std::string> notes;  // Why something was not fused, or takes a slower leaf or loop.
  std::optional<double> seconds;   // From Profile.
};

struct Plan {
  std::string device;
  std::vector<Kernel> kernels;  // In the order that they run.
  int64_t workspace_bytes = 0;  // Memory needed beyond the inputs and results.
  int64_t omitted_kernels = 0;  // The last ones, if they would not fit a message.
};

// A table with a row for each kernel, and then their notes.
std::string ToString(const Plan& plan);

}  // namespace tilepool::client

#endif  // CLIENT_CPP_PLAN_H_
