// All that one team has. A request reaches nothing but its team, so it cannot name what is
// another's.

#ifndef SERVER_TEAMS_TEAM_H_
#define SERVER_TEAMS_TEAM_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "server/resources/budget.h"
#include "server/resources/lock_table.h"
#include "server/resources/still_wanted.h"
#include "server/storage/data_dir.h"
#include "server/teams/team_settings.h"
#include "server/tensors/allotment.h"
#include "server/tensors/names.h"
#include "server/tensors/tensor.h"
#include "server/tensors/tensor_store.h"
#include "server/tensors/transfer.h"

namespace tilepool {

// Thread-safe. It must outlive its tensors and jobs.
class Team {
 public:
  static constexpr int64_t kMostCalls = 256;
  static constexpr int64_t kMostSessions = 4096;
  static constexpr int64_t kMostFields = int64_t{1} << 21;

  static constexpr int64_t kMostFunctionBytes = int64_t{256} << 20;

  // What it has under way, apart from its shares of the devices.
  struct Load {
    Budget work{kMostCalls};         // Calls that compute or move tensors.
    Budget errands{kMostCalls};      // The others, so that a busy team can still free its memory.
    Budget sessions{kMostSessions};  // The calls that hold them.
    Budget fields{kMostFields};      // Of the large messages that its calls hold.
    Budget functions{kMostFunctionBytes};  // Their texts and lists of inputs.
  };

  // There must be at least one device. With no `data_dir`, its named tensors are not stored.
  Team(std::string name, absl::Span<const std::unique_ptr<PooledDevice>> devices,
       const Allotment::Reclaim& reclaim, const DataDir* data_dir);

  // It is one of `teams` that share the server.
  void Configure(const TeamSettings& settings, int64_t teams);
  // Frees all that it has not stored, and takes no more until it is configured again.
  void Retire();

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] double weight() const { return weight_; }
  [[nodiscard]] bool is_admin() const { return is_admin_; }

  // In the order of the devices.
  [[nodiscard]] const std::vector<std::unique_ptr<Allotment>>& allotments() const {
    return allotments_;
  }
  Load& load() { return load_; }
  Names& names() { return names_; }
  TensorStore& tensors() { return tensors_; }
  LockTable& storage_locks() { return storage_locks_; }

  absl::StatusOr<Allotment*> Find(std::string_view device);

  // The choices for a request that names no device. They take the CPU only if there is no GPU. The
  // first is for one that leaves nothing behind. The second is for new tensors, and is the same for
  // as long as their session lasts, so that they can be used together.
  Allotment& LeastBusy();
  Allotment& HomeOf(std::string_view session);

  // Reads a resident tensor, which no request writes until the last chunk has been taken.
  absl::Status Read(const Tensor& tensor, ChunkSink sink, StillWanted still_wanted);

  // A new tensor with the elements of a resident one, dense unless there are `tiles`.
  absl::StatusOr<Tensor> Copy(const Tensor& source, Allotment& allotment, std::vector<Sizes> tiles,
                              StillWanted still_wanted);

  // Frees a handle and its name, then waits for the requests that had locked its storage.
  absl::Status Free(std::string_view handle, StillWanted still_wanted);

 private:
  // Those of `choices_` whose devices are up or, if there is none, all.
  [[nodiscard]] absl::InlinedVector<Allotment*, 8> Candidates() const;

  const std::string name_;
  std::atomic<double> weight_ = 1;
  std::atomic<bool> is_admin_ = false;
  std::vector<std::unique_ptr<Allotment>> allotments_;
  std::vector<Allotment*> choices_;
  Load load_;
  LockTable storage_locks_;
  Names names_;
  TensorStore tensors_;
};

}  // namespace tilepool

#endif  // SERVER_TEAMS_TEAM_H_
