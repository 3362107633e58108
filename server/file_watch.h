// Notices when files have changed.

#ifndef SERVER_FILE_WATCH_H_
#define SERVER_FILE_WATCH_H_

#include <array>
#include <cstdint>
#include <filesystem>
#include <vector>

namespace tilepool {

// It looks through links, so it sees Kubernetes replace a Secret, and certbot a certificate.
class FileWatch {
 public:
  // Empty paths are ignored. Make it before the files are first read.
  explicit FileWatch(std::vector<std::filesystem::path> paths);

  // Call it about once a second. True once for each change, when the files have stayed as they are
  // since the last call. So a file that is half written, or half of a pair, is passed over.
  bool HasChanged();

  // The files are about to be read for another reason.
  void Reset();

 private:
  using Stamps = std::vector<std::array<int64_t, 5>>;

  [[nodiscard]] Stamps Look() const;

  const std::vector<std::filesystem::path> paths_;
  Stamps reported_;
  Stamps last_;
};

}  // namespace tilepool

#endif  // SERVER_FILE_WATCH_H_
