// The common library headers, and those of gRPC, Protocol Buffers and GoogleTest.

#ifndef TOOLS_PRECOMPILED_ALL_H_
#define TOOLS_PRECOMPILED_ALL_H_

#include "gmock/gmock.h"
#include "google/protobuf/generated_message_reflection.h"
#include "google/protobuf/map_field.h"
#include "google/protobuf/message.h"
#include "grpcpp/generic/async_generic_service.h"
#include "grpcpp/grpcpp.h"
#include "grpcpp/impl/proto_utils.h"
#include "grpcpp/impl/server_callback_handlers.h"
#include "grpcpp/support/method_handler.h"
#include "gtest/gtest.h"
#include "tools/precompiled/common.h"

#endif  // TOOLS_PRECOMPILED_ALL_H_
