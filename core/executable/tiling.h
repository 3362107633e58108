// How a kernel's space is dealt out to cubes, as plain numbers.

#ifndef CORE_EXECUTABLE_TILING_H_
#define CORE_EXECUTABLE_TILING_H_

#include <vector>

#include "core/ir/node.h"
#include "core/space/launcher.h"
#include "kernels/tile/numbering.h"

namespace tilepool {

struct Tiling {
  static Tiling Of(const Launcher& launcher);

  tile::LaunchCounts counts;
  std::vector<tile::AxisCut> axes;  // Those of the result come first.
  int result_rank = 0;
  AxisSet reversed = 0;
  bool swizzles = false;
  bool is_stream_k = false;
  int shared_axis = -1;  // Whose steps stream-K shares out, if there are any.
  bool merges = false;   // Whether a second pass merges partial sums.
  // Whether that pass has the same shares as the first, as a scan's has. Each then starts from the
  // partial sums before it.
  bool revisits = false;

  [[nodiscard]] int rank() const { return static_cast<int>(axes.size()); }
};

}  // namespace tilepool

#endif  // CORE_EXECUTABLE_TILING_H_
