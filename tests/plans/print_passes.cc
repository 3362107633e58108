// Prints a formula's program after each pass that changes it. The formula is on standard input, and
// the arguments are a target's name and the words of RequestIn:
//
//   echo 'y[m] = sum(a[m, k], k)' | ./dev passes avx2 a=f32:64,32

#include <iostream>
#include <iterator>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/types/span.h"
#include "core/ir/print.h"
#include "core/plan/planner.h"
#include "core/status.h"
#include "tests/plans/request_text.h"
#include "tests/plans/targets.h"

namespace tilepool {
namespace {

absl::Status PrintPasses(absl::Span<char* const> arguments) {
  ASSIGN_OR_RETURN(const Target target, SampleTarget(arguments.empty() ? "" : arguments[0]));
  const Request request = RequestIn(absl::StrJoin(arguments.subspan(1), " "));
  ASSIGN_OR_RETURN(const Formula formula,
                   Formula::Parse(std::string(std::istreambuf_iterator<char>(std::cin), {})));
  std::string before;
  const auto print = [&](std::string_view pass, const ProgramIr& program) {
    std::string text = ToString(program);
    if (text != before) absl::PrintF("== after %s\n%s\n", pass, text);
    before = std::move(text);
  };
  History history;
  return MakePlan(formula, request, target, history, {.observe = print}).status();
}

}  // namespace
}  // namespace tilepool

int main(int count, char** arguments) {
  const absl::Status status = tilepool::PrintPasses(absl::MakeSpan(arguments, count).subspan(1));
  if (!status.ok()) std::cerr << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
