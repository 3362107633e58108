#include "server/storage/checksum.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "absl/strings/str_format.h"

namespace tilepool {

Checksum::Checksum() : state_(std::make_shared<XXH3_state_t>()) {
  XXH3_64bits_reset(static_cast<XXH3_state_t*>(state_.get()));
}

void Checksum::Add(std::string_view bytes) {
  XXH3_64bits_update(static_cast<XXH3_state_t*>(state_.get()), bytes.data(), bytes.size());
}

std::string Checksum::digits() const {
  return absl::StrFormat("%016x", XXH3_64bits_digest(static_cast<XXH3_state_t*>(state_.get())));
}

}  // namespace tilepool
