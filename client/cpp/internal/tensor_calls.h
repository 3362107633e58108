// The conversations behind Pool's methods for resident tensors, which pool.h describes.

#ifndef CLIENT_CPP_INTERNAL_TENSOR_CALLS_H_
#define CLIENT_CPP_INTERNAL_TENSOR_CALLS_H_

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "client/cpp/internal/connection.h"
#include "client/cpp/request.h"

namespace tilepool::client::internal {

absl::StatusOr<Tensor> Put(const std::shared_ptr<Connection>& connection, const Value& value,
                           const PutOptions& options);

absl::StatusOr<std::map<std::string, Tensor>> Load(const std::shared_ptr<Connection>& connection,
                                                   const std::filesystem::path& path,
                                                   const LoadOptions& options);

absl::StatusOr<Tensor> Get(const std::shared_ptr<Connection>& connection, std::string_view name);

absl::Status Save(Connection& connection, const std::vector<std::string>& names);

absl::StatusOr<Tensor> Restore(const std::shared_ptr<Connection>& connection,
                               std::string_view name);

absl::StatusOr<std::vector<std::string>> ListNames(const Connection& connection);

}  // namespace tilepool::client::internal

#endif  // CLIENT_CPP_INTERNAL_TENSOR_CALLS_H_
