// Whether an address stays on this machine, going by its text alone.

#ifndef CLIENT_CPP_INTERNAL_LOOPBACK_H_
#define CLIENT_CPP_INTERNAL_LOOPBACK_H_

#include <string_view>

namespace tilepool::client::internal {

// `address` has one of gRPC's forms. Of names only localhost counts, as DNS may change others.
bool IsLoopback(std::string_view address);

}  // namespace tilepool::client::internal

#endif  // CLIENT_CPP_INTERNAL_LOOPBACK_H_
