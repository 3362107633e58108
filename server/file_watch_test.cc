#include "server/file_watch.h"

#include <fstream>

#include "gtest/gtest.h"

namespace tilepool {
namespace {

TEST(FileWatchTest, AChangeIsReportedOnceWhenItHasSettled) {
  const std::filesystem::path path = testing::TempDir() + "watched";
  std::ofstream(path) << "one";
  FileWatch watch({path, ""});
  EXPECT_FALSE(watch.HasChanged());
  std::ofstream(path) << "half";
  EXPECT_FALSE(watch.HasChanged());
  std::ofstream(path, std::ios::app) << " and the rest";
  EXPECT_FALSE(watch.HasChanged());
  EXPECT_TRUE(watch.HasChanged());
  EXPECT_FALSE(watch.HasChanged());
}

}  // namespace
}  // namespace tilepool
