#include "server/resources/byte_size.h"

#include "gtest/gtest.h"

namespace tilepool {
namespace {

TEST(ByteSizeTest, ReadsBinaryAndDecimalUnits) {
  EXPECT_EQ(ParseBytes("4096"), 4096);
  EXPECT_EQ(ParseBytes("512MiB"), 512 << 20);
  EXPECT_EQ(ParseBytes(" 20 GB "), 20'000'000'000);
  EXPECT_EQ(ParseBytes("1.5kib"), 1536);
}

TEST(ByteSizeTest, RefusesAllElse) {
  for (const char* text :
       {"", "GB", "-1", "1e9", "nan", "1.2.3", "12 apples", "4G", "99999999TiB"}) {
    EXPECT_EQ(ParseBytes(text), std::nullopt) << text;
  }
}

TEST(ByteSizeTest, DescriptionsKeepTheExactNumber) {
  EXPECT_EQ(DescribeBytes(100), "100 bytes");
  EXPECT_EQ(DescribeBytes(1536), "1.5 KiB (1536 bytes)");
}

}  // namespace
}  // namespace tilepool
