#include "server/file_watch.h"

#include <sys/stat.h>

#include <utility>

namespace tilepool {

FileWatch::FileWatch(std::vector<std::filesystem::path> paths) : paths_(std::move(paths)) {
  Reset();
}

bool FileWatch::HasChanged() {
  const Stamps before = std::exchange(last_, Look());
  if (last_ != before || last_ == reported_) return false;
  reported_ = last_;
  return true;
}

void FileWatch::Reset() { reported_ = last_ = Look(); }

FileWatch::Stamps FileWatch::Look() const {
  Stamps stamps;
  for (const std::filesystem::path& path : paths_) {
    struct stat facts{};
    if (stat(path.c_str(), &facts) != 0 || !S_ISREG(facts.st_mode)) facts = {};
    stamps.push_back({static_cast<int64_t>(facts.st_dev), static_cast<int64_t>(facts.st_ino),
                      facts.st_size, facts.st_ctim.tv_sec, facts.st_ctim.tv_nsec});
  }
  return stamps;
}

}  // namespace tilepool
