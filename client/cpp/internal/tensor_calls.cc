#include "client/cpp/internal/tensor_calls.h"

#include <cstdint>
#include <utility>
#include <variant>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "client/cpp/internal/bytes.h"
#include "client/cpp/internal/checkpoint.h"
#include "client/cpp/internal/messages.h"
#include "client/cpp/internal/resident.h"

namespace tilepool::client::internal {
namespace {

constexpr size_t kMostNameBytes = 256;

// Passes a tensor's bytes on from their start, until it is told false.
using Source = absl::FunctionRef<absl::Status(absl::FunctionRef<bool(const absl::Cord&)>)>;

// `start` has the source's description, and `report` hears how many bytes have gone.
absl::StatusOr<Tensor> PutFrom(const std::shared_ptr<Connection>& connection, v1::PutStart start,
                               Source source, absl::FunctionRef<void(double)> report) {
  absl::StatusOr<std::string> session = connection->Prepare();
  if (!session.ok()) return session.status();
  RequestNumber number(*connection);
  start.set_session(*std::move(session));
  start.set_request_number(number.value());
  v1::PutRequest first;
  *first.mutable_start() = std::move(start);
  absl::Status read;
  const auto response = connection->channel().Put([&](Channel::Write<v1::PutRequest> write) {
    if (!write(first)) return;
    v1::PutRequest request;
    double sent = 0;
    read = source([&](const absl::Cord& data) {
      request.set_data(data);
      if (!write(request)) return false;
      report(sent += static_cast<double>(data.size()));
      return true;
    });
  });
  if (!read.ok()) return read;
  if (!response.ok()) return response.status();
  number.MarkOwned();
  return Resident::Adopt(connection, response->tensor());
}

// For a call that takes a name, and makes a handle.
template <typename Request, typename Response>
absl::StatusOr<Tensor> AskByName(const std::shared_ptr<Connection>& connection,
                                 absl::StatusOr<Response> (Channel::*call)(const Request&) const,
                                 std::string_view name) {
  absl::StatusOr<std::string> session = connection->Prepare();
  if (!session.ok()) return session.status();
  Request request;
  request.set_name(name);
  request.set_session(*std::move(session));
  RequestNumber number(*connection);
  request.set_request_number(number.value());
  const absl::StatusOr<Response> response = (connection->channel().*call)(request);
  if (!response.ok()) return response.status();
  number.MarkOwned();
  return Resident::Adopt(connection, response->tensor());
}

}  // namespace

absl::StatusOr<Tensor> Put(const std::shared_ptr<Connection>& connection, const Value& value,
                           const PutOptions& options) {
  v1::PutStart start;
  start.set_name(options.name);
  *start.mutable_tiles() = ToMessage(options.tiles);
  start.set_device(options.device);
  start.set_read_only(options.read_only);
  std::string_view bytes;
  if (const auto* array = std::get_if<Array>(&value)) {
    absl::Status status = Describe(*array, "the array", *start.mutable_array());
    if (!status.ok()) return status;
    bytes = DataOf(*array);
  } else {
    start.set_handle(Resident::Of(std::get<Tensor>(value)).handle());
  }
  const auto source = [&](absl::FunctionRef<bool(const absl::Cord&)> send) {
    SendChunks(bytes, send);
    return absl::OkStatus();
  };
  return PutFrom(connection, std::move(start), source, [&](double sent) {
    if (options.progress) options.progress(sent / static_cast<double>(bytes.size()));
  });
}

absl::StatusOr<std::map<std::string, Tensor>> Load(const std::shared_ptr<Connection>& connection,
                                                   const std::filesystem::path& path,
                                                   const LoadOptions& options) {
  const absl::StatusOr<std::vector<CheckpointEntry>> entries = EntriesOf(path);
  if (!entries.ok()) return entries.status();
  const auto name_of = [&](const CheckpointEntry& entry) {
    return options.prefix ? *options.prefix + entry.key : "";
  };
  double total = 0;
  for (const CheckpointEntry& entry : *entries) {
    total += static_cast<double>(entry.bytes);
    const std::string name = name_of(entry);
    if (options.prefix && (name.empty() || name.size() > kMostNameBytes)) {
      return absl::InvalidArgumentError(
          absl::StrCat("the name \"", name, "\" must have 1 to ", kMostNameBytes, " bytes"));
    }
  }

  std::map<std::string, Tensor> tensors;
  double done = 0;
  for (const CheckpointEntry& entry : *entries) {
    v1::PutStart start;
    start.set_name(name_of(entry));
    start.set_device(options.device);
    start.set_read_only(options.prefix.has_value());
    start.mutable_array()->set_dtype(static_cast<v1::Dtype>(entry.dtype));
    start.mutable_array()->mutable_shape()->Assign(entry.shape.begin(), entry.shape.end());
    absl::StatusOr<Tensor> tensor = PutFrom(
        connection, std::move(start), [&](auto send) { return ReadEntry(entry, send); },
        [&](double sent) {
          if (options.progress) options.progress((done + sent) / total);
        });
    if (!tensor.ok()) return tensor.status();
    tensors.emplace(entry.key, *std::move(tensor));
    done += static_cast<double>(entry.bytes);
  }
  return tensors;
}

absl::StatusOr<Tensor> Get(const std::shared_ptr<Connection>& connection, std::string_view name) {
  return AskByName(connection, &Channel::GetTensor, name);
}

absl::Status Save(Connection& connection, const std::vector<std::string>& names) {
  if (names.empty()) return absl::InvalidArgumentError("Save needs a name");
  // It waits for the requests that were submitted.
  if (absl::Status status = connection.Prepare().status(); !status.ok()) return status;
  v1::SaveRequest request;
  request.mutable_names()->Assign(names.begin(), names.end());
  return connection.channel().Save(request);
}

absl::StatusOr<Tensor> Restore(const std::shared_ptr<Connection>& connection,
                               std::string_view name) {
  return AskByName(connection, &Channel::Restore, name);
}

absl::StatusOr<std::vector<std::string>> ListNames(const Connection& connection) {
  std::vector<std::string> names;
  for (v1::ListTensorsRequest request;; request.set_after(names.back())) {
    const auto page = connection.channel().ListTensors(request);
    if (!page.ok()) return page.status();
    for (const v1::Tensor& tensor : page->tensors()) names.push_back(tensor.name());
    if (!page->has_more() || page->tensors().empty()) return names;
  }
}

}  // namespace tilepool::client::internal
