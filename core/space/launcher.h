// A partitioning at concrete extents, on a device that can honour it.

#ifndef CORE_SPACE_LAUNCHER_H_
#define CORE_SPACE_LAUNCHER_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/space/partitioning.h"

namespace tilepool {

// What a launch is checked against.
struct DeviceLimits {
  std::string name;          // Such as "cpu".
  std::vector<Leaf> leaves;  // Those that the device has.
  int64_t most_shares = int64_t{1} << 60;
};

// Counts the work of a launch. A **tile** is a box that the cubes level cuts from the result. A
// **share** is what one cube does of one tile: all of its walk or, under a split, a run of it.
class Launcher {
 public:
  Launcher() = default;

  // `sizes` has one for each axis, and must agree with the static extents. FAILED_PRECONDITION
  // says what the device lacks.
  static absl::StatusOr<Launcher> Make(Partitioning partitioning, std::vector<int64_t> sizes,
                                       const DeviceLimits& device);

  [[nodiscard]] const Partitioning& partitioning() const { return partitioning_; }
  [[nodiscard]] int rank() const { return static_cast<int>(sizes_.size()); }
  [[nodiscard]] int result_rank() const { return partitioning_.result_rank(); }
  [[nodiscard]] int64_t size(int position) const { return sizes_[position]; }

  // The edge and the number of the pieces that cubes take on an axis: tiles on a result axis, and
  // steps of the walk, at least one, on a reduced axis.
  [[nodiscard]] int64_t Edge(int position) const;
  [[nodiscard]] int64_t Count(int position) const;

  // How many runs `across` makes of a reduced axis, leaving out those that would be empty.
  [[nodiscard]] int64_t Runs(int position) const;

  // Whether a share may have less than all of an axis.
  [[nodiscard]] bool IsCut(int position) const;

  [[nodiscard]] int64_t tiles() const { return tiles_; }
  // The shares of each tile under `across`; otherwise 1.
  [[nodiscard]] int64_t splits() const { return splits_; }
  // Under `shared_by`, the cubes that have work; otherwise 0. They divide the steps of all tiles
  // along `shared_axis()`, which is -1 where there is no walk to divide.
  [[nodiscard]] int64_t stream_k_cubes() const { return stream_k_cubes_; }
  [[nodiscard]] int shared_axis() const { return shared_axis_; }

  // How many sets of partial sums a second pass must merge; 0 if there is no such pass.
  [[nodiscard]] int64_t partials() const;

  // The number of cubes, as stated or as the levels imply.
  [[nodiscard]] int64_t grid() const { return grid_; }

 private:
  Partitioning partitioning_;
  std::vector<int64_t> sizes_;
  int64_t tiles_ = 1;
  int64_t splits_ = 1;
  int64_t stream_k_cubes_ = 0;
  int shared_axis_ = -1;
  int64_t grid_ = 1;
};

}  // namespace tilepool

#endif  // CORE_SPACE_LAUNCHER_H_
