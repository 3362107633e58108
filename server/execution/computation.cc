#include "server/execution/computation.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/status.h"

namespace tilepool {
namespace {

absl::Status AboutInput(const Input& input, const absl::Status& status) {
  if (status.ok()) return status;
  return {status.code(), absl::StrCat("input ", input.name, ": ", status.message())};
}

// One for each of the computation's residents.
absl::StatusOr<std::vector<Resident>> FindResidents(const TensorStore& store,
                                                    Computation& computation) {
  std::vector<Resident> tensors;
  tensors.reserve(computation.residents.size());
  absl::flat_hash_map<const void*, int> first_users;
  for (const auto& [position, handle] : computation.residents) {
    Input& input = computation.request.inputs[position];
    absl::StatusOr<Resident> tensor = store.Find(handle);
    RETURN_IF_ERROR(AboutInput(input, tensor.status()));
    input.value = tensor->type();
    input.read_only = tensor->read_only();
    input.is_resident = true;
    const auto [first, is_first] = first_users.try_emplace(tensor->owner(), position);
    if (!is_first) input.shares_storage_with = first->second;
    tensors.push_back(*std::move(tensor));
  }
  return tensors;
}

absl::StatusOr<std::vector<Tensor>> LoadResidents(const Computation& computation,
                                                  const std::vector<Resident>& tensors,
                                                  StillWanted still_wanted) {
  std::vector<Tensor> inputs(computation.request.inputs.size());
  // Loading one must not unload another.
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (std::shared_ptr<Storage> storage = tensors[i].storage();
        storage && !storage->memory->loss())
      inputs[computation.residents[i].input].storage = std::move(storage);
  }
  for (size_t i = 0; i < tensors.size(); ++i) {
    const int position = computation.residents[i].input;
    absl::StatusOr<Tensor> loaded = tensors[i].Load(still_wanted);
    RETURN_IF_ERROR(AboutInput(computation.request.inputs[position], loaded.status()));
    inputs[position] = *std::move(loaded);
  }
  return inputs;
}

absl::StatusOr<Allotment*> Place(Team& team, const Computation& computation,
                                 const std::vector<Resident>& tensors) {
  const std::vector<Computation::Resident>& residents = computation.residents;
  const auto name_of = [&](int input) { return computation.request.inputs[input].name; };
  if (residents.empty()) {
    if (!computation.device.empty()) return team.Find(computation.device);
    const bool keeps = computation.keep_all || !computation.keep.empty();
    return keeps ? &team.HomeOf(computation.session) : &team.LeastBusy();
  }
  const int first = residents[0].input;
  Allotment& home = tensors[0].allotment();
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (const Allotment& other = tensors[i].allotment(); &other != &home) {
      return Invalid("input %s is on %s, but input %s is on %s: put a copy of one beside the other",
                     name_of(first), home.name(), name_of(residents[i].input), other.name());
    }
  }
  if (computation.device.empty() || computation.device == home.name()) return &home;
  RETURN_IF_ERROR(team.Find(computation.device).status());
  return Invalid("input %s is on %s, but the request runs on %s: put a copy of it there",
                 name_of(first), home.name(), computation.device);
}

absl::StatusOr<std::vector<bool>> FindKept(const Computation& computation,
                                           const std::vector<Output>& outputs) {
  std::vector<bool> kept(outputs.size(), computation.keep_all);
  if (computation.keep.empty()) return kept;
  absl::flat_hash_map<std::string_view, size_t> positions;
  for (size_t i = 0; i < outputs.size(); ++i) positions.emplace(outputs[i].name, i);
  for (const std::string_view name : computation.keep) {
    const auto found = positions.find(name);
    if (found == positions.end()) {
      const auto append_name = [](std::string* text, const Output& output) {
        *text += output.name;
      };
      return Invalid("cannot keep %s, which is not among the outputs: %s", name,
                     absl::StrJoin(outputs, ", ", append_name));
    }
    kept[found->second] = true;
  }
  return kept;
}

}  // namespace

const Tensor* Computation::StoredArray(int input) const {
  const bool has_array = function && function->arrays[input].storage;
  return has_array && std::ranges::count(given, input) == 0 ? &function->arrays[input] : nullptr;
}

absl::Status AllocateUploads(Resolution& resolution, StillWanted still_wanted) {
  for (const PlannedTensor& planned : resolution.planned.plan().tensors) {
    if (!planned.input) break;
    Tensor& tensor = resolution.inputs[*planned.input];
    if (tensor.storage) continue;
    ASSIGN_OR_RETURN(tensor, MakeTensor(*resolution.allotment, planned.type, still_wanted));
  }
  return absl::OkStatus();
}

absl::StatusOr<Resolution> Resolve(Team& team, Computation& computation,
                                   ProgramCache::Purpose purpose, StillWanted still_wanted) {
  Resolution resolution;
  ASSIGN_OR_RETURN(const std::vector<Resident> residents,
                   FindResidents(team.tensors(), computation));
  ASSIGN_OR_RETURN(resolution.allotment, Place(team, computation, residents));
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): this budget has no limit.
  resolution.visit.emplace(resolution.allotment->pooled().requests().Reserve(1).value());
  ASSIGN_OR_RETURN(resolution.planned,
                   resolution.allotment->programs().Find(computation.formula, computation.request,
                                                         purpose, still_wanted));
  ASSIGN_OR_RETURN(resolution.kept, FindKept(computation, resolution.planned.plan().outputs));
  if (purpose == ProgramCache::Purpose::kRun) {
    ASSIGN_OR_RETURN(resolution.inputs, LoadResidents(computation, residents, still_wanted));
  }
  return resolution;
}

}  // namespace tilepool
