// The names of the files in a team's folder. docs/storage.md explains them.

#ifndef SERVER_STORAGE_FILE_NAME_H_
#define SERVER_STORAGE_FILE_NAME_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace tilepool {

// What stands for a tensor's name in a path: 32 hexadecimal digits of its SHA-256.
std::string KeyOf(std::string_view name);

struct FileName {
  enum class State : uint8_t {
    kSaved,
    kUnsaved,  // The tensor has been written since it was stored.
    kAside,    // It is being written, or has been replaced or freed. A start deletes it.
  };

  static constexpr size_t kVersionDigits = 16;

  // Nothing for a file that is not a stored tensor.
  static std::optional<FileName> Parse(std::string_view text);
  [[nodiscard]] std::string ToString() const;

  std::string key;
  uint64_t sequence = 0;  // Among the team's files. Of those with one key, the greatest counts.
  std::string version;    // Random for each put. A save keeps it.
  State state = State::kAside;
};

// While this file exists, those whose sequences are from `first` to `last` do not count.
struct UndoName {
  static std::optional<UndoName> Parse(std::string_view text);
  [[nodiscard]] std::string ToString() const;

  uint64_t first = 0;
  uint64_t last = 0;
};

}  // namespace tilepool

#endif  // SERVER_STORAGE_FILE_NAME_H_
