#include "server/tensors/mirror.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "server/tensors/run_copy.h"

namespace tilepool {
namespace {

// A run that is copied with its gaps therefore skips no page.
constexpr int64_t kPageBytes = kWidestGapBytes;
constexpr size_t kMostPages = size_t{1} << 15;
constexpr int64_t kLongestRun = 4096;

}  // namespace

Mirror::Mirror(int64_t original_size, int bits, RunCursor cursor, int64_t most)
    : size_(original_size) {
  while (elements_ < most && places_.size() < kMostPages) {
    const Run run = cursor.Next(std::min(most - elements_, kLongestRun));
    AddPagesOf(run, bits);
    elements_ += run.count;
  }

  std::vector<int64_t> pages;
  pages.reserve(places_.size());
  for (const auto& [page, place] : places_) pages.push_back(page);
  std::ranges::sort(pages);
  int64_t place = 0;
  for (const int64_t page : pages) {
    const int64_t offset = page * kPageBytes;
    if (ranges_.empty() || ranges_.back().offset + ranges_.back().size != offset) {
      ranges_.push_back({.offset = offset, .size = 0});
    }
    const int64_t size = std::min(kPageBytes, size_ - offset);
    ranges_.back().size += size;
    places_[page] = place;
    place += size;
  }
  bytes_.resize(place);
}

void Mirror::AddPagesOf(Run run, int bits) {
  const auto page_of = [&](int64_t index) {
    return (run.position + (index * run.stride)) * bits / 8 / kPageBytes;
  };
  if (run.count > 1 && std::abs(run.stride) * bits > kPageBytes * 8) {
    for (int64_t index = 0; index < run.count; ++index) places_.try_emplace(page_of(index));
    return;
  }
  const auto [first, last] = std::minmax({page_of(0), page_of(run.count - 1)});
  for (int64_t page = first; page <= last; ++page) places_.try_emplace(page);
}

int64_t Mirror::PlaceOf(int64_t offset) const {
  return places_.at(offset / kPageBytes) + (offset % kPageBytes);
}

absl::Status Mirror::Write(int64_t offset, absl::Span<const std::byte> bytes) {
  std::memcpy(&bytes_[PlaceOf(offset)], bytes.data(), bytes.size());
  return absl::OkStatus();
}

absl::Status Mirror::Read(int64_t offset, absl::Span<std::byte> bytes) const {
  std::memcpy(bytes.data(), &bytes_[PlaceOf(offset)], bytes.size());
  return absl::OkStatus();
}

absl::Status Mirror::Zero(int64_t offset, int64_t count) {
  std::memset(&bytes_[PlaceOf(offset)], 0, count);
  return absl::OkStatus();
}

}  // namespace tilepool
