// Loads and stores in a tensor of any format. Positions count elements, and may be anything in
// lanes that take no part. Such lanes load bits of 0.

#ifndef KERNELS_TILE_TENSOR_H_
#define KERNELS_TILE_TENSOR_H_

#include "kernels/tile/formats.h"
#include "kernels/tile/step.h"
#include "kernels/tile/target.h"

namespace tilepool::tile {

// Elements of whole bytes.
template <typename Raw>
class PlainStorage {
 public:
  TILE_INLINE explicit PlainStorage(void* address) : base_(static_cast<Raw*>(address)) {}

  [[nodiscard]] TILE_INLINE Raw Get(i64 position) const { return base_[position]; }
  TILE_INLINE void Set(i64 position, Raw raw) const { base_[position] = raw; }
  TILE_INLINE void Update(i64 position, auto change) const {
    UpdateAtomically(base_ + position, change);
  }

  TILE_INLINE Line<Raw> Read(i64 first, auto lanes) const { return ReadLine(base_ + first, lanes); }
  TILE_INLINE Line<Raw> Gather(auto positions, Mask lanes) const {
    return GatherLine(base_, positions, lanes);
  }
  TILE_INLINE void Write(i64 first, Line<Raw> raw, auto lanes) const {
    WriteLine(base_ + first, raw, lanes);
  }
  TILE_INLINE void Stream(i64 first, Line<Raw> raw) const { StreamLine(base_ + first, raw); }

 private:
  Raw* base_;
};

// Several elements to a byte, the first in its lowest bits. A byte that a line does not fill may
// be shared with another cube, and so is changed atomically.
template <int kBits>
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
    if (!FillsBytes(first, lanes)) return Gather(Ramp<i64>(first), MaskOf(lanes));
    u64 bits = 0;
    __builtin_memcpy(&bits, ByteOf(first), kLanes / kPerByte);
    const Line<u32> shifts = Ramp<u32>(0, kBits);
    const Line<u32> words = shifts < 32 ? Splat<u32>(bits) : Splat<u32>(bits >> 32);
    return (words >> (shifts % 32)) & kOnes;
  }

  TILE_INLINE Line<u32> Gather(auto positions, Mask lanes) const {
    const Line<u32> bytes = Convert<u32>(GatherLine(base_, positions >> kPerByteLog, lanes));
    return (bytes >> (Convert<u32>(positions) % kPerByte * kBits)) & kOnes;
  }

  TILE_INLINE void Write(i64 first, Line<u32> raw, auto lanes) const {
    if (FillsBytes(first, lanes)) {
      const u64 bits = __builtin_reduce_or(Convert<u64>(raw) << Ramp<u64>(0, kBits));
      __builtin_memcpy(ByteOf(first), &bits, kLanes / kPerByte);
    } else {
      ForEachLane(lanes, [&](int lane) { Set(first + lane, raw[lane]); });
    }
  }
  TILE_INLINE void Stream(i64 first, Line<u32> raw) const { Write(first, raw, AllLanes()); }

 private:
  static constexpr int kPerByte = 8 / kBits;
  static constexpr int kPerByteLog = kPerByte / 2;
  static constexpr u32 kOnes = (1U << kBits) - 1;

  [[nodiscard]] TILE_INLINE u8* ByteOf(i64 position) const {
    return base_ + (position >> kPerByteLog);
  }
  TILE_INLINE static int ShiftOf(i64 position) {
    return static_cast<int>(position & (kPerByte - 1)) * kBits;
  }
  TILE_INLINE static bool FillsBytes(i64 first, auto lanes) {
    return kSame<decltype(lanes), AllLanes> && ShiftOf(first) == 0;
  }

  u8* base_;
};

template <typename Format, bool kPacked = (Format::kBits < 8)>
struct StorageOf : PlainStorage<typename Format::Raw> {
  using PlainStorage<typename Format::Raw>::PlainStorage;
};

template <typename Format>
struct StorageOf<Format, true> : PackedStorage<Format::kBits> {
  using PackedStorage<Format::kBits>::PackedStorage;
};

template <typename Format>
class Tensor {
 public:
  TILE_INLINE explicit Tensor(Argument address)
      : address_(address), storage_(reinterpret_cast<void*>(address)) {}

  [[nodiscard]] TILE_INLINE u64 AddressOf(i64 position) const {
    return address_ + (position * Format::kBits >> 3);
  }

  // One element, for a position that is the same in every lane.
  [[nodiscard]] TILE_INLINE auto Element(i64 position, bool inside = true) const {
    return Format::Decode(inside ? storage_.Get(position) : Raw{});
  }
  TILE_INLINE auto Load(i64 first, auto lanes) const {
    return Format::Decode(storage_.Read(first, lanes));
  }
  // As Load, in a long run that comes from memory: also asks for what lies `bytes` further on.
  TILE_INLINE auto LoadAhead(i64 first, auto lanes, u64 bytes) const {
    Prefetch(AddressOf(first) + bytes);
    return Load(first, lanes);
  }
  TILE_INLINE auto Gather(auto positions, auto lanes) const {
    return Format::Decode(storage_.Gather(positions, MaskOf(lanes)));
  }

  TILE_INLINE void Store(i64 first, auto values, auto lanes) const {
    storage_.Write(first, Format::Encode(values), lanes);
  }

  // With `streams`, for a result that will have left the caches before it is read.
  TILE_INLINE void Store(i64 first, auto values, auto lanes, bool streams) const {
    if (kSame<decltype(lanes), AllLanes> && streams) {
      storage_.Stream(first, Format::Encode(values));
    } else {
      Store(first, values, lanes);
    }
  }

  TILE_INLINE void Scatter(auto positions, auto values, auto lanes) const {
    const Line<Raw> raw = Format::Encode(values);
    ForEachLane(lanes, [&](int lane) TILE_LAMBDA { storage_.Set(positions[lane], raw[lane]); });
  }

  // Every lane counts, even where lanes or cubes collide.
  template <typename T>
  TILE_INLINE void AddInto(auto positions, Line<T> values, auto lanes) const {
    ForEachLane(lanes, [&](int lane) TILE_LAMBDA {
      storage_.Update(positions[lane], [&](Raw old) TILE_LAMBDA {
        return Format::Encode(Format::Decode(old) + values[lane]);
      });
    });
  }

 private:
  using Raw = Format::Raw;

  u64 address_;
  StorageOf<Format> storage_;
};

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_TENSOR_H_
