#include "server/machine_memory.h"

#include <fstream>
#include <string_view>

#include "gtest/gtest.h"

namespace tilepool {
namespace {

namespace fs = std::filesystem;

class UsableMemoryTest : public testing::Test {
 protected:
  ~UsableMemoryTest() override { fs::remove_all(root_); }

  void Write(const fs::path& path, std::string_view text) {
    fs::create_directories((root_ / path).parent_path());
    std::ofstream(root_ / path) << text << "\n";
  }

  const fs::path root_ = fs::path(testing::TempDir()) / "root";
};

TEST_F(UsableMemoryTest, TheTightestGroupAboveTheProcessCounts) {
  Write("proc/self/cgroup", "0::/outer/inner");
  Write("sys/fs/cgroup/outer/inner/memory.max", "max");
  EXPECT_GT(UsableMemory(root_), 1 << 20);
  Write("sys/fs/cgroup/memory.max", "3000");
  EXPECT_EQ(UsableMemory(root_), 3000);
  Write("sys/fs/cgroup/outer/memory.max", "2000");
  EXPECT_EQ(UsableMemory(root_), 2000);
}

TEST_F(UsableMemoryTest, VersionOneGroupsCount) {
  Write("proc/self/cgroup", "5:cpu:/other\n4:memory:/container");
  Write("sys/fs/cgroup/memory/memory.limit_in_bytes", "1000");
  EXPECT_EQ(UsableMemory(root_), 1000);
}

}  // namespace
}  // namespace tilepool
