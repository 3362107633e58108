#include "server/device/host/host_allocator.h"

#include <array>
#include <limits>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace tilepool {
namespace {

TEST(HostAllocatorTest, MemoryOfAnySizeIsAligned) {
  HostAllocator allocator;
  for (const int64_t bytes : {0, 1, 63, 4097, (2 << 20) - 1, 2 << 20, (5 << 20) + 1}) {
    const std::unique_ptr<Memory> memory = allocator.Allocate(bytes).value();
    EXPECT_EQ(memory->size(), bytes);
    EXPECT_EQ(memory->address() % 64, 0);
    EXPECT_TRUE(memory->Zero(0, bytes).ok());
  }
}

TEST(HostAllocatorTest, TransfersTouchOnlyTheirRange) {
  HostAllocator allocator;
  for (const int64_t bytes : {3, 3 << 20}) {
    const std::unique_ptr<Memory> memory = allocator.Allocate(bytes).value();
    std::array<std::byte, 3> read{};
    ASSERT_TRUE(memory->Write(bytes - 3, {std::byte{1}, std::byte{2}, std::byte{3}}).ok());
    ASSERT_TRUE(memory->Zero(bytes - 2, 1).ok());
    ASSERT_TRUE(memory->Read(bytes - 3, absl::MakeSpan(read)).ok());
    EXPECT_THAT(read, testing::ElementsAre(std::byte{1}, std::byte{0}, std::byte{3}));
  }
}

TEST(HostAllocatorTest, AnImpossibleSizeIsRefused) {
  HostAllocator allocator;
  for (const int64_t bytes : {int64_t{1} << 60, std::numeric_limits<int64_t>::max()}) {
    EXPECT_EQ(allocator.Allocate(bytes).status().code(), absl::StatusCode::kResourceExhausted);
  }
}

}  // namespace
}  // namespace tilepool
