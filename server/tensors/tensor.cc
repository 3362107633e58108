#include "server/tensors/tensor.h"

#include <utility>

#include "core/arithmetic.h"
#include "core/status.h"

namespace tilepool {
namespace {

constexpr int64_t kBytesZeroedAtOnce = int64_t{1} << 20;

absl::StatusOr<Layout> LayoutOf(const ViewDescription& view, int64_t offset) {
  if (!view.strides.empty() && !view.tiles.empty()) {
    return Invalid("a view may have strides or tiles, but not both");
  }
  absl::StatusOr<Layout> layout = view.strides.empty()
                                      ? Layout::Tiled(view.shape, view.tiles, offset)
                                      : Layout::Strided(view.shape, view.strides, offset);
  // A view takes no memory, so one that is too large is simply wrong.
  if (!layout.ok()) return Invalid("%s", layout.status().message());
  return layout;
}

}  // namespace

absl::Status CheckIntact(const Storage& storage, std::string_view what) {
  const Damage damage = storage.damage;
  if (damage == Damage::kNone) return absl::OkStatus();
  return absl::DataLossError(
      absl::StrFormat("%s is damaged: %s", what,
                      damage == Damage::kLost
                          ? storage.loss
                          : "a request stopped while it was writing it, and could not undo "
                            "that. Overwrite all of it, restore it if it is stored, or free it"));
}

absl::Status CheckPresent(const Storage& storage, std::string_view what) {
  const std::optional<std::string> loss = storage.memory->loss();
  if (!loss) return absl::OkStatus();
  return absl::DataLossError(absl::StrFormat("%s was lost when %s", what, *loss));
}

int64_t StorageBytesOf(const TensorType& type) {
  return BytesOf(type.dtype, type.layout.span().end);
}

absl::StatusOr<Tensor> MakeTensor(Allotment& allotment, TensorType type, Reservation& reservation,
                                  StillWanted still_wanted) {
  const int64_t bytes = StorageBytesOf(type);
  // A self-test that hangs a GPU must not take tensors with it.
  RETURN_IF_ERROR(allotment.device().Prepare(still_wanted));
  ASSIGN_OR_RETURN(std::unique_ptr<Memory> memory, allotment.device().Allocate(bytes));
  auto storage = std::make_shared<Storage>(allotment, reservation.Split(bytes), std::move(memory));
  if (type.layout.span().end > type.layout.ElementCount()) {
    RETURN_IF_ERROR(ZeroAll(*storage, still_wanted));
  } else if (BitsOf(type.dtype) < 8 && bytes > 0) {
    RETURN_IF_ERROR(storage->memory->Zero(bytes - 1, 1));
  }
  return Tensor{.storage = std::move(storage), .type = std::move(type)};
}

absl::StatusOr<Tensor> MakeTensor(Allotment& allotment, TensorType type, StillWanted still_wanted) {
  ASSIGN_OR_RETURN(Reservation reservation, allotment.Reserve(StorageBytesOf(type), "the tensor"));
  return MakeTensor(allotment, std::move(type), reservation, still_wanted);
}

absl::Status ZeroAll(Storage& storage, StillWanted still_wanted) {
  Memory& memory = *storage.memory;
  const auto zero = [&](int64_t begin, int64_t end) { return memory.Zero(begin, end - begin); };
  return storage.allotment.account().TransferInTurns(memory.size(), kBytesZeroedAtOnce, zero,
                                                     still_wanted);
}

absl::StatusOr<Tensor> MakeBytes(Allotment& allotment, int64_t count) {
  ASSIGN_OR_RETURN(Layout layout, Layout::Dense({count}));
  // With no padding to zero, it waits for nothing.
  return MakeTensor(allotment, {.dtype = Dtype::kU8, .layout = std::move(layout)}, absl::OkStatus);
}

uintptr_t AddressOf(const Tensor& tensor) {
  return tensor.storage ? tensor.storage->memory->address() : 0;
}

absl::StatusOr<Tensor> MakeView(const Tensor& base, const ViewDescription& view) {
  const Dtype dtype = view.dtype.value_or(base.type.dtype);
  const int64_t bits = BitsOf(dtype);
  const int64_t base_bits = BitsOf(base.type.dtype);
  const int64_t first_bit = base.type.layout.offset() * base_bits;
  if (first_bit % bits != 0) {
    return Invalid(
        "the tensor starts %d bits into its storage, which is not aligned for a view of %v",
        first_bit, dtype);
  }

  // The elements of the view's dtype that lie in the tensor's bytes, counted from its first.
  const int64_t first = first_bit / bits;
  const Layout::Span base_span = base.type.layout.span();
  const int64_t begin = CeilDivide(base_span.begin * base_bits / 8 * 8, bits) - first;
  const int64_t end = (RoundUp(base_span.end * base_bits, 8) / bits) - first;
  if (view.offset < begin || view.offset > end) {
    return Invalid(
        "the view's offset %d is outside the tensor, whose bytes hold %v elements [%d, %d)",
        view.offset, dtype, begin, end);
  }
  ASSIGN_OR_RETURN(Layout layout, LayoutOf(view, first + view.offset));
  const Layout::Span span = layout.span();
  if (span.begin - first < begin || span.end - first > end) {
    return Invalid(
        "the view reaches %v elements [%d, %d), outside the tensor, whose bytes hold [%d, %d)",
        dtype, span.begin - first, span.end - first, begin, end);
  }
  const bool read_only = base.read_only || layout.MayOverlapItself();
  return Tensor{.storage = base.storage,
                .type = {.dtype = dtype, .layout = std::move(layout)},
                .read_only = read_only};
}

}  // namespace tilepool
