// XXH3, which finds damage in a stored file at the speed of memory.

#ifndef SERVER_STORAGE_CHECKSUM_H_
#define SERVER_STORAGE_CHECKSUM_H_

#include <memory>
#include <string>
#include <string_view>

namespace tilepool {

class Checksum {
 public:
  static constexpr size_t kDigits = 16;

  Checksum();

  void Add(std::string_view bytes);

  // The 64-bit hash of all that was added, in lower-case hexadecimal.
  [[nodiscard]] std::string digits() const;

 private:
  std::shared_ptr<void> state_;
};

}  // namespace tilepool

#endif  // SERVER_STORAGE_CHECKSUM_H_
