// Sizes a message up before it is parsed. A field of two bytes can take a hundred in memory.

#ifndef SERVER_RPC_FIELDS_H_
#define SERVER_RPC_FIELDS_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "google/protobuf/descriptor.h"
#include "google/protobuf/io/zero_copy_stream.h"
#include "server/resources/budget.h"

namespace tilepool {

inline constexpr int64_t kMostFieldsInMessage = int64_t{1} << 19;

// Counts the fields in `bytes`, at every depth, against `budget`. Eight bytes of packed numbers are
// one field. `type` must not contain itself.
absl::StatusOr<Reservation> ReserveFields(google::protobuf::io::ZeroCopyInputStream& bytes,
                                          const google::protobuf::Descriptor& type, Budget& budget);

}  // namespace tilepool

#endif  // SERVER_RPC_FIELDS_H_
