// Tensors on a device, and the storage that they share with their views.

#ifndef SERVER_TENSORS_TENSOR_H_
#define SERVER_TENSORS_TENSOR_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "core/ir/inputs.h"
#include "core/tensor/dtype.h"
#include "core/tensor/layout.h"
#include "server/device/device.h"
#include "server/resources/budget.h"
#include "server/resources/lock_table.h"
#include "server/resources/still_wanted.h"
#include "server/tensors/allotment.h"

namespace tilepool {

class NamedTensor;

// Why a storage's values are not its tensor's.
enum class Damage : uint8_t {
  kNone,
  kInterrupted,  // A request wrote part of it, and could not undo that.
  kLost,         // It stands in for a stored tensor whose values are gone.
};

struct Storage {
  ~Storage() { allotment.copies().Drop(this); }

  Allotment& allotment;
  const Reservation reservation;
  const std::unique_ptr<Memory> memory;
  LockTable::Lock lock;                        // Needed once a handle leads here.
  std::atomic<Damage> damage = Damage::kNone;  // It changes only under the lock.

  // These are set before a handle leads here.
  std::weak_ptr<NamedTensor> named;
  std::string loss;  // What befell the stored tensor, under kLost.
};

// DATA_LOSS if it is damaged. `what` names it.
absl::Status CheckIntact(const Storage& storage, std::string_view what);

// DATA_LOSS if its GPU has been restarted since it was made.
absl::Status CheckPresent(const Storage& storage, std::string_view what);

// Copies share the storage, and keep it alive.
struct Tensor {
  std::shared_ptr<Storage> storage;
  TensorType type;
  bool read_only = false;  // It, or a tensor that it views, was put so or may overlap itself.
};

// The bytes that a new tensor takes, padding included.
int64_t StorageBytesOf(const TensorType& type);

// `type` must be dense or tiled, from position 0. The elements have no values yet, but all the bits
// between and after them are zero, because a view could read those. Takes its bytes out of
// `reservation`, which must hold them.
absl::StatusOr<Tensor> MakeTensor(Allotment& allotment, TensorType type, Reservation& reservation,
                                  StillWanted still_wanted);

// The same, with a reservation of its own.
absl::StatusOr<Tensor> MakeTensor(Allotment& allotment, TensorType type, StillWanted still_wanted);

// Takes turns at the device, like all work there.
absl::Status ZeroAll(Storage& storage, StillWanted still_wanted);

// A vector of bytes that have no values yet.
absl::StatusOr<Tensor> MakeBytes(Allotment& allotment, int64_t count);

// Of its storage, or 0 if it has none.
uintptr_t AddressOf(const Tensor& tensor);

// Nothing here is trusted. Strides and the offset count elements of the view's dtype.
struct ViewDescription {
  Sizes shape;
  std::optional<Dtype> dtype;  // When absent, that of the viewed tensor.
  Sizes strides;               // When empty, row-major.
  int64_t offset = 0;          // From the viewed tensor's first element.
  std::vector<Sizes> tiles;
};

// Fails unless the view is aligned, and lies inside the bytes that `base` spans.
absl::StatusOr<Tensor> MakeView(const Tensor& base, const ViewDescription& view);

}  // namespace tilepool

#endif  // SERVER_TENSORS_TENSOR_H_
