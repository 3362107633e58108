// Loads and stores in a tensor of any format. Positions count elements, and may be anything in
// lanes that take no part. Such lanes load bits of 0. A line's address is known to be a multiple of
// `kMultiple` elements.

#ifndef KERNELS_TILE_TENSOR_H_
#define KERNELS_TILE_TENSOR_H_

#include "kernels/tile/formats.h"
#include "kernels/tile/step.h"
#include "kernels/tile/target.h"

namespace tilepool::tile {

// Elements of whole bytes.
template <typename Raw, int kMultiple>
class PlainStorage {
 public:
  TILE_INLINE explicit PlainStorage(void* address) : base_(static_cast<Raw*>(address)) {}

  [[nodiscard]] TILE_INLINE Raw Get(i64 position) const { return base_[position]; }
  TILE_INLINE void Set(i64 position, Raw raw) const { base_[position] = raw; }
  TILE_INLINE void Update(i64 position, auto change) const {
    UpdateAtomically(base_ + position, change);
  }
  // Returns what was there before.
  TILE_INLINE Raw Add(i64 position, Raw addend) const {  // NOLINT(modernize-use-nodiscard)
    return AddAtomically(base_ + position, addend);
  }

  TILE_INLINE Line<Raw> Read(i64 first, auto lanes) const {
    return ReadLine<kAlignment>(base_ + first, lanes);
  }
  TILE_INLINE Line<Raw> Gather(auto positions, Mask lanes) const {
    return GatherLine(base_, positions, lanes);
  }
  TILE_INLINE void Write(i64 first, Line<Raw> raw, auto lanes) const {
    WriteLine<kAlignment>(base_ + first, raw, lanes);
  }
  TILE_INLINE void Stream(i64 first, Line<Raw> raw) const { StreamLine(base_ + first, raw); }

 private:
  static constexpr int kAlignment = kMultiple * sizeof(Raw);

  Raw* base_;
};

// Several elements to a byte, the first in its lowest bits. A byte that a line does not fill may
// be shared with another cube, and so is changed atomically.
template <int kBits, int kMultiple>
class PackedStorage {
 public:
  TILE_INLINE explicit PackedStorage(void* address) : base_(static_cast<u8*>(address)) {}

  [[nodiscard]] TILE_INLINE u32 Get(i64 position) const {
    return (*ByteOf(position) >> ShiftOf(position)) & kOnes;
  }
  TILE_INLINE void Set(i64 position, u32 raw) const {
    Update(position, [&](u32) { return raw; });
  }
  TILE_INLINE void Update(i64 position, auto change) const {
    const int shift = ShiftOf(position);
    UpdateAtomically(ByteOf(position), [&](u8 byte) {
      return static_cast<u8>((byte & ~(kOnes << shift)) |
                             (change((byte >> shift) & kOnes) << shift));
    });
  }

  TILE_INLINE Line<u32> Read(i64 first, auto lanes) const {
    if constexpr (kSame<decltype(lanes), bool>) {
      return lanes ? Read(first, AllLanes()) : Splat<u32>(0);
    } else {
      if (!FillsBytes(first, lanes)) return Gather(Ramp<i64>(first), MaskOf(lanes));
      return ReadPacked<kBits, kAlignment>(ByteOf(first));
    }
  }

  TILE_INLINE Line<u32> Gather(auto positions, Mask lanes) const {
    const Line<u32> bytes = Convert<u32>(GatherLine(base_, positions >> kPerByteLog, lanes));
    return (bytes >> (Convert<u32>(positions) % kPerByte * kBits)) & kOnes;
  }

  TILE_INLINE void Write(i64 first, Line<u32> raw, auto lanes) const {
    if (FillsBytes(first, lanes)) {
      WritePacked<kBits, kAlignment>(ByteOf(first), raw);
    } else {
      ForEachLane(lanes, [&](int lane) TILE_LAMBDA { Set(first + lane, raw[lane]); });
    }
  }
  TILE_INLINE void Stream(i64 first, Line<u32> raw) const { Write(first, raw, AllLanes()); }

 private:
  static constexpr int kPerByte = 8 / kBits;
  static constexpr int kPerByteLog = kPerByte / 2;
  static constexpr u32 kOnes = (1U << kBits) - 1;
  static constexpr int kAlignment = Pieces(kMultiple, kPerByte);

  [[nodiscard]] TILE_INLINE u8* ByteOf(i64 position) const {
    return base_ + (position >> kPerByteLog);
  }
  TILE_INLINE static int ShiftOf(i64 position) {
    return static_cast<int>(position & (kPerByte - 1)) * kBits;
  }
  TILE_INLINE static bool FillsBytes(i64 first, auto lanes) {
    return kSame<decltype(lanes), AllLanes> && kLanes >= kPerByte &&
           (kMultiple >= kPerByte || ShiftOf(first) == 0);
  }

  u8* base_;
};

template <typename Format, int kMultiple, bool kPacked = (Format::kBits < 8)>
struct StorageOf : PlainStorage<typename Format::Raw, kMultiple> {
  using PlainStorage<typename Format::Raw, kMultiple>::PlainStorage;
};

template <typename Format, int kMultiple>
struct StorageOf<Format, kMultiple, true> : PackedStorage<Format::kBits, kMultiple> {
  using PackedStorage<Format::kBits, kMultiple>::PackedStorage;
};

template <typename Format, int kMultiple = 1>
class Tensor {
 public:
  TILE_INLINE explicit Tensor(Argument address) : address_(address), storage_(PointerTo(address)) {}

  [[nodiscard]] TILE_INLINE u64 AddressOf(i64 position) const {
    return address_ + (Format::kBits < 8 ? position >> (Format::kBits == 4 ? 1 : 2)
                                         : static_cast<u64>(position) * sizeof(Raw));
  }

  // The same elements, numbered from `position`, which starts a byte.
  [[nodiscard]] TILE_INLINE Tensor From(i64 position) const { return Tensor(AddressOf(position)); }

  // One element, for a position that is the same in every lane.
  [[nodiscard]] TILE_INLINE auto Element(i64 position, bool inside = true) const {
    return Format::Decode(inside ? storage_.Get(position) : Raw{});
  }
  TILE_INLINE auto Load(i64 first, auto lanes) const {
    return Decode<Format>(storage_.Read(first, lanes));
  }
  // As Load and Gather, with the bits as they are stored.
  TILE_INLINE auto LoadRaw(i64 first, auto lanes) const { return storage_.Read(first, lanes); }
  TILE_INLINE auto GatherRaw(auto positions, auto lanes) const {
    return storage_.Gather(positions, MaskOf(lanes));
  }
  TILE_INLINE auto Gather(auto positions, auto lanes) const {
    return Decode<Format>(GatherRaw(positions, lanes));
  }

  TILE_INLINE void Store(i64 first, auto values, auto lanes) const {
    storage_.Write(first, Encode<Format>(values), lanes);
  }

  // With `streams`, for a result that will have left the caches before it is read.
  TILE_INLINE void Store(i64 first, auto values, auto lanes, bool streams) const {
    if (kSame<decltype(lanes), AllLanes> && streams) {
      storage_.Stream(first, Encode<Format>(values));
    } else {
      Store(first, values, lanes);
    }
  }

  TILE_INLINE void Scatter(auto positions, auto values, auto lanes) const {
    const auto places = Indexable(positions);
    const auto raw = Indexable(Encode<Format>(values));
    ForEachLane(lanes, [&](int lane) TILE_LAMBDA { storage_.Set(places[lane], raw[lane]); });
  }

  // For f64 and integers. Every lane counts, even where lanes or cubes collide.
  TILE_INLINE void AddInto(auto positions, auto values, auto lanes) const {
    ForEachLane(lanes, [&](int lane) TILE_LAMBDA {
      if constexpr (Format::kBits >= 32) {
        storage_.Add(positions[lane], static_cast<Raw>(values[lane]));
      } else {
        storage_.Update(positions[lane], [&](Raw old) TILE_LAMBDA {
          return Format::Encode(Plus<i64>(Format::Decode(old), values[lane]));
        });
      }
    });
  }

  // The same, and the element after each position gets what that add rounded away.
  TILE_INLINE void AddIntoPairs(auto positions, Line<f64> values, auto lanes) const {
    ForEachLane(lanes, [&](int lane) TILE_LAMBDA {
      const f64 error = ErrorOfAdding(storage_.Add(positions[lane], values[lane]), values[lane]);
      if (error != 0) storage_.Add(positions[lane] + 1, error);
    });
  }

  // Leaves the greatest or least of each element and its values, whatever their order. NaN beats
  // all, and zeros go by their signs.
  template <bool kGreatest, typename T>
  TILE_INLINE void KeepExtreme(auto positions, Line<T> values, auto lanes) const {
    ForEachLane(lanes, [&](int lane) TILE_LAMBDA {
      const T value = values[lane];
      storage_.Update(positions[lane], [&](Raw old) TILE_LAMBDA {
        const auto before = static_cast<T>(Format::Decode(old));
        bool wins = kGreatest ? value > before : value < before;
        if constexpr (kIsFloat<T>) {
          const bool has_the_sign = (CopySign(T{1}, value) > 0) == kGreatest;
          wins = wins || (value == before && has_the_sign) || (IsNan(value) && !IsNan(before));
        }
        return wins ? static_cast<Raw>(Format::Encode(value)) : old;
      });
    });
  }

 private:
  using Raw = Format::Raw;

  u64 address_;
  StorageOf<Format, kMultiple> storage_;
};

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_TENSOR_H_
