#include "server/execution/compilation.h"

#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/status.h"
#include "server/resources/byte_size.h"

namespace tilepool {
namespace {

// About what the server keeps of a function, apart from its arrays.
int64_t BytesKeptOf(const Computation& computation) {
  constexpr int64_t kBytesOfPart = 512;
  const Request& request = computation.request;
  const int64_t bytes = kBytesOfPart + std::ssize(computation.formula.text()) +
                        std::ssize(SignatureOf(request, Formula()));
  return bytes + (kBytesOfPart * (std::ssize(request.inputs) + std::ssize(request.cuts_by_result)));
}

}  // namespace

absl::StatusOr<Compilation> Compilation::Admit(Team& team, Computation computation,
                                               StillWanted still_wanted) {
  ASSIGN_OR_RETURN(Resolution resolution,
                   Resolve(team, computation, ProgramCache::Purpose::kRun, still_wanted));
  const auto function = std::make_shared<Function>();
  std::optional<Reservation> room = team.load().functions.Reserve(BytesKeptOf(computation));
  if (!room) {
    return absl::ResourceExhaustedError(
        absl::StrCat("the formulas and inputs of the team's functions have reached their limit of ",
                     DescribeBytes(Team::kMostFunctionBytes)));
  }
  RETURN_IF_ERROR(AllocateUploads(resolution, still_wanted));

  function->room.emplace(*std::move(room));
  function->text = computation.formula.text();
  function->formula = function->text;
  function->arrays = resolution.inputs;
  function->handles.resize(function->arrays.size());
  for (const auto& [input, handle] : computation.residents) {
    function->arrays[input] = {};
    function->handles[input] = handle;
  }
  function->keep_all = computation.keep_all;
  function->keep.assign(computation.keep.begin(), computation.keep.end());
  function->device = computation.device;
  function->request = std::move(computation.request);
  for (int position = 0; Input& input : function->request.inputs) {
    input.shares_storage_with.reset();  // Each call finds that out anew.
    if (function->arrays[position].storage) function->device = resolution.allotment->name();
    function->positions.emplace(input.name, position++);
  }
  return Compilation(std::move(resolution), function);
}

absl::StatusOr<std::shared_ptr<const Program>> Compilation::Run(StillWanted still_wanted) {
  return resolution_.allotment->programs().Compile(std::move(resolution_.planned), still_wanted);
}

absl::StatusOr<Computation> CallOf(std::shared_ptr<const Function> function, Computation call) {
  Computation whole{.formula = function->formula,
                    .request = function->request,
                    .keep_all = function->keep_all,
                    .keep = {function->keep.begin(), function->keep.end()},
                    .device = function->device,
                    .session = call.session};
  std::vector<std::optional<std::string_view>> handles(function->handles.size());
  for (size_t i = 0; i < handles.size(); ++i) {
    if (!function->handles[i].empty()) handles[i] = function->handles[i];
  }
  std::vector<bool> is_given(handles.size());
  for (Input& input : call.request.inputs) {
    const auto position = function->positions.find(input.name);
    if (position == function->positions.end())
      return Invalid("the function was compiled with no input named %s", input.name);
    if (is_given[position->second]) return Invalid("two inputs are named %s", input.name);
    is_given[position->second] = true;
    whole.given.push_back(position->second);
    whole.request.inputs[position->second] = std::move(input);
    handles[position->second].reset();
  }
  for (const auto& [input, handle] : call.residents) handles[whole.given[input]] = handle;
  for (int position = 0; const std::optional<std::string_view>& handle : handles) {
    if (handle) whole.residents.push_back({.input = position, .handle = *handle});
    ++position;
  }
  whole.function = std::move(function);
  return whole;
}

}  // namespace tilepool
