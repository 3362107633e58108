// probe ADDRESS FORMULA [CA [CERT KEY]]
//
// Runs a formula on the team's tensor "x", and prints the team and its names, or else the error.
// With it, tests/sharing tries the C++ client on servers that have teams and TLS.

#include <iostream>
#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "client/cpp/pool.h"

namespace tp = tilepool::client;

namespace {

absl::StatusOr<std::string> Probe(std::vector<std::string> words) {
  words.resize(5);
  const auto pool =
      tp::Pool::Connect(words[0], {.ca = words[2], .cert = words[3], .key = words[4]});
  if (!pool.ok()) return pool.status();
  const auto x = pool->Get("x");
  if (!x.ok()) return x.status();
  const auto result = pool->Run(words[1], {{"x", *x}});
  if (!result.ok()) return result.status();
  const auto copy = pool->Put(*result, {.name = "y"});
  if (!copy.ok()) return copy.status();
  const auto names = pool->Names();
  if (!names.ok()) return names.status();
  const auto status = pool->Status();
  if (!status.ok()) return status.status();
  return status->team + " has " + absl::StrJoin(*names, ", ");
}

}  // namespace

int main(int count, char** words) {
  const absl::StatusOr<std::string> report = Probe({words + 1, words + count});
  std::cout << (report.ok() ? *report : report.status().ToString());
}
