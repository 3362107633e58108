// Digits that nobody can guess, for handles, sessions and versions.

#ifndef SERVER_TENSORS_RANDOM_DIGITS_H_
#define SERVER_TENSORS_RANDOM_DIGITS_H_

#include <unistd.h>

#include <cstddef>
#include <string>

#include "absl/log/check.h"
#include "absl/strings/escaping.h"

namespace tilepool {

// Hexadecimal. `count` is even.
inline std::string RandomDigits(size_t count) {
  std::string bytes(count / 2, '\0');
  PCHECK(getentropy(bytes.data(), bytes.size()) == 0);
  return absl::BytesToHexString(bytes);
}

}  // namespace tilepool

#endif  // SERVER_TENSORS_RANDOM_DIGITS_H_
