// What a tensor's handle leads to.

#ifndef SERVER_TENSORS_RESIDENT_H_
#define SERVER_TENSORS_RESIDENT_H_

#include <memory>
#include <utility>

#include "absl/status/statusor.h"
#include "core/status.h"
#include "server/tensors/named_tensor.h"
#include "server/tensors/tensor.h"

namespace tilepool {

// A tensor whose elements may be only on disk. Copies keep it alive.
class Resident {
 public:
  Resident() = default;
  // NOLINTNEXTLINE(google-explicit-constructor): any tensor can be made resident.
  Resident(Tensor tensor) : tensor_(std::move(tensor)) {}
  explicit Resident(std::shared_ptr<NamedTensor> named)
      : tensor_{.type = named->description().type, .read_only = named->description().read_only},
        named_(std::move(named)) {}

  [[nodiscard]] const TensorType& type() const { return tensor_.type; }
  [[nodiscard]] bool read_only() const { return tensor_.read_only; }
  [[nodiscard]] Allotment& allotment() const {
    return named_ ? named_->allotment() : tensor_.storage->allotment;
  }

  // It is the same for all that share their bytes, and is counted once for each of those.
  [[nodiscard]] const void* owner() const {
    return named_ ? static_cast<const void*>(named_.get()) : tensor_.storage.get();
  }
  [[nodiscard]] int64_t owner_count() const {
    return named_ ? named_.use_count() : tensor_.storage.use_count();
  }

  // Null if it is not on its device now.
  [[nodiscard]] std::shared_ptr<Storage> storage() const {
    return named_ ? named_->parts().storage : tensor_.storage;
  }

  // The tensor on its device, where it stays while the result lives. It may be damaged.
  [[nodiscard]] absl::StatusOr<Tensor> Load(StillWanted still_wanted) const {
    Tensor tensor = tensor_;
    if (named_) {
      ASSIGN_OR_RETURN(tensor.storage, named_->Load(still_wanted));
    }
    RETURN_IF_ERROR(CheckPresent(*tensor.storage, "the tensor"));
    return tensor;
  }

  // As MakeView. It loads nothing.
  [[nodiscard]] absl::StatusOr<Resident> View(const ViewDescription& description) const {
    Resident view = *this;
    ASSIGN_OR_RETURN(view.tensor_, MakeView(tensor_, description));
    return view;
  }

 private:
  Tensor tensor_;  // It has no storage if it is, or views, a named tensor.
  std::shared_ptr<NamedTensor> named_;
};

}  // namespace tilepool

#endif  // SERVER_TENSORS_RESIDENT_H_
