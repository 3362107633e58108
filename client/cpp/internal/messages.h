// Spaces, partitionings, layouts and plans to and from their messages.

#ifndef CLIENT_CPP_INTERNAL_MESSAGES_H_
#define CLIENT_CPP_INTERNAL_MESSAGES_H_

#include "client/cpp/partitioning.h"
#include "client/cpp/plan.h"
#include "client/cpp/tensor.h"
#include "google/protobuf/repeated_ptr_field.h"
#include "tilepool/v1/tilepool.pb.h"

namespace tilepool::client::internal {

v1::Space ToMessage(const Space& space);
v1::Partitioning ToMessage(const Partitioning& partitioning);
google::protobuf::RepeatedPtrField<v1::Tile> ToMessage(const Tiles& tiles);

Plan FromMessage(const v1::Plan& message);

}  // namespace tilepool::client::internal

#endif  // CLIENT_CPP_INTERNAL_MESSAGES_H_
