#include "kernels/jit/disk_cache.h"

#include <sys/stat.h>

#include <chrono>
#include <fstream>

#include "gtest/gtest.h"
#include "kernels/jit/digest.h"

namespace tilepool {
namespace {

namespace fs = std::filesystem;

int ModeOf(const fs::path& path) { return static_cast<int>(fs::status(path).permissions()); }

class DiskCacheTest : public testing::Test {
 protected:
  ~DiskCacheTest() override { fs::remove_all(directory_); }

  [[nodiscard]] fs::path PathOf(const std::string& key) const {
    return directory_ / (key + ".kernel");
  }

  const fs::path directory_ = fs::path(testing::TempDir()) / "disk_cache";
  const std::string key_ = DigestOf({"key"});
  DiskCache cache_{directory_, 1 << 20};
};

TEST_F(DiskCacheTest, AnotherCacheFindsWhatOneStored) {
  EXPECT_EQ(cache_.Find(key_), std::nullopt);
  cache_.Store(key_, "bytes");
  EXPECT_EQ(DiskCache(directory_, 1 << 20).Find(key_), "bytes");
}

TEST_F(DiskCacheTest, ATruncatedOrAlteredEntryIsAMiss) {
  for (const size_t size : {size_t{0}, size_t{10}, kDigestLength + 4, kDigestLength + 6}) {
    cache_.Store(key_, "bytes");
    fs::resize_file(PathOf(key_), size);
    EXPECT_EQ(cache_.Find(key_), std::nullopt) << size;
  }
  cache_.Store(key_, "bytes");
  std::fstream(PathOf(key_)).seekp(kDigestLength).put('B');
  EXPECT_EQ(cache_.Find(key_), std::nullopt);
}

TEST_F(DiskCacheTest, AForeignFileIsAMissAndIsReplaced) {
  const std::string other = DigestOf({"other"});
  cache_.Store(other, "other bytes");
  fs::rename(PathOf(other), PathOf(key_));
  ASSERT_EQ(mkfifo(PathOf(other).c_str(), 0600), 0);
  for (const std::string& key : {key_, other}) {
    EXPECT_EQ(cache_.Find(key), std::nullopt);
    cache_.Store(key, "bytes");
    EXPECT_EQ(cache_.Find(key), "bytes");
  }
}

TEST_F(DiskCacheTest, AFolderThatCannotBeMadeStoresNothing) {
  cache_.Store(key_, "bytes");
  DiskCache cache(PathOf(key_) / "below_a_file", 1 << 20);
  cache.Store(key_, "bytes");
  EXPECT_EQ(cache.Find(key_), std::nullopt);
}

TEST_F(DiskCacheTest, WhatItMakesIsPrivateUnderAnyUmask) {
  const mode_t usual = umask(0);
  DiskCache(directory_ / "below", 1 << 20).Store(key_, "bytes");
  umask(usual);
  EXPECT_EQ(ModeOf(directory_), 0700);
  EXPECT_EQ(ModeOf(directory_ / "below"), 0700);
  EXPECT_EQ(ModeOf(fs::directory_iterator(directory_ / "below")->path()), 0600);
}

TEST_F(DiskCacheTest, NothingThatOthersCanWriteIsRead) {
  cache_.Store(key_, "bytes");
  for (const fs::path& path : {directory_, PathOf(key_)}) {
    for (const fs::perms bit : {fs::perms::group_write, fs::perms::others_write}) {
      fs::permissions(path, bit, fs::perm_options::add);
      EXPECT_EQ(cache_.Find(key_), std::nullopt) << path;
      fs::permissions(path, bit, fs::perm_options::remove);
      EXPECT_EQ(cache_.Find(key_), "bytes") << path;
    }
  }
}

TEST_F(DiskCacheTest, AnOpenFolderIsClosedAndKeepsOnlyWhatOthersCouldNotWrite) {
  for (const auto& [mode, is_kept] : {std::pair(0755, true), {0775, false}, {02770, false}}) {
    cache_.Store(key_, "bytes");
    fs::create_directory(directory_ / DiskCache::kNestedFolder);
    ASSERT_EQ(chmod(directory_.c_str(), mode), 0);
    EXPECT_EQ(DiskCache(directory_, 1 << 20).Find(key_).has_value(), is_kept) << mode;
    EXPECT_EQ(ModeOf(directory_), 0700);
  }
}

TEST_F(DiskCacheTest, AFolderWithOtherUsesKeepsItsModeAndItsFiles) {
  cache_.Store(key_, "bytes");
  ASSERT_EQ(chmod(directory_.c_str(), 01777), 0);
  EXPECT_TRUE(absl::IsPermissionDenied(DiskCache::Prepare(directory_)));
  EXPECT_EQ(ModeOf(directory_), 01777);

  std::ofstream(directory_ / "notes.txt") << "text";
  ASSERT_EQ(chmod(directory_.c_str(), 0775), 0);
  EXPECT_TRUE(absl::IsPermissionDenied(DiskCache::Prepare(directory_)));
  ASSERT_EQ(chmod(directory_.c_str(), 0755), 0);
  EXPECT_EQ(DiskCache::Prepare(directory_), absl::OkStatus());
  EXPECT_EQ(ModeOf(directory_), 0755);
  EXPECT_EQ(cache_.Find(key_), "bytes");
}

TEST_F(DiskCacheTest, RemovesOnlyTheEntriesUsedLongestAgo) {
  DiskCache cache(directory_, 2500);
  const std::string bytes(1000, 'x');
  const std::string stale = DigestOf({"stale"});
  cache.Store(key_, bytes);
  cache.Store(stale, bytes);
  std::ofstream(directory_ / "notes.txt") << bytes;
  const fs::file_time_type now = fs::file_time_type::clock::now();
  fs::last_write_time(directory_ / "notes.txt", now - std::chrono::hours(3));
  fs::last_write_time(PathOf(key_), now - std::chrono::hours(2));
  fs::last_write_time(PathOf(stale), now - std::chrono::hours(1));

  EXPECT_EQ(cache.Find(key_), bytes);
  cache.Store(DigestOf({"new"}), bytes);
  EXPECT_EQ(cache.Find(stale), std::nullopt);
  EXPECT_EQ(cache.Find(key_), bytes);
  EXPECT_TRUE(fs::exists(directory_ / "notes.txt"));
}

}  // namespace
}  // namespace tilepool
