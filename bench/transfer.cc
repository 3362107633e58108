// Moves bytes from C++, through tilepool or through bare gRPC. Each line of its input names a move,
// which it makes and then acknowledges, so that transfer.py can time them in turn with the others.
//
// usage: transfer ADDRESS BYTES

#include <algorithm>
#include <cstdint>
#include <functional>
#include <iostream>
#include <map>
#include <memory>
#include <numeric>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/log/check.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "bare.grpc.pb.h"
#include "client/cpp/pool.h"
#include "grpcpp/grpcpp.h"

namespace {

namespace tp = tilepool::client;

constexpr size_t kMessageBytes = 1 << 20;

template <typename Writer>
void Send(std::string_view bytes, Writer& writer) {
  bare::Bytes message;
  for (size_t start = 0; start < bytes.size(); start += kMessageBytes) {
    message.set_data(bytes.substr(start, kMessageBytes));
    CHECK(writer.Write(message));
  }
}

// It keeps nothing, so unlike a tensor's receiver it needs no memory.
template <typename Reader>
int64_t Receive(Reader& reader) {
  int64_t count = 0;
  for (bare::Bytes message; reader.Read(&message);) count += std::ssize(message.data());
  return count;
}

class BareService final : public bare::Bare::Service {
 public:
  explicit BareService(std::string_view bytes) : bytes_(bytes) {}

  grpc::Status Put(grpc::ServerContext*, grpc::ServerReader<bare::Bytes>* reader,
                   bare::Count* count) override {
    count->set_bytes(Receive(*reader));
    return grpc::Status::OK;
  }

  grpc::Status Get(grpc::ServerContext*, const bare::Count* count,
                   grpc::ServerWriter<bare::Bytes>* writer) override {
    Send(bytes_.substr(0, count->bytes()), *writer);
    return grpc::Status::OK;
  }

 private:
  std::string_view bytes_;
};

void PutBare(bare::Bare::Stub& stub, std::string_view bytes) {
  grpc::ClientContext context;
  bare::Count count;
  const auto writer = stub.Put(&context, &count);
  Send(bytes, *writer);
  CHECK(writer->WritesDone() && writer->Finish().ok());
  CHECK_EQ(count.bytes(), std::ssize(bytes));
}

void GetBare(bare::Bare::Stub& stub, int64_t bytes) {
  grpc::ClientContext context;
  bare::Count count;
  count.set_bytes(bytes);
  const auto reader = stub.Get(&context, count);
  CHECK_EQ(Receive(*reader), bytes);
  CHECK(reader->Finish().ok());
}

}  // namespace

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): a failure ends it.
  int64_t size = 0;
  CHECK(argc == 3 && absl::SimpleAtoi(argv[2], &size)) << "usage: transfer ADDRESS BYTES";
  std::vector<int32_t> values(size / 4);
  std::iota(values.begin(), values.end(), 0);
  const tp::Array array = tp::Array::Of({size / 4}, std::move(values));
  const std::string_view bytes(reinterpret_cast<const char*>(array.bytes().data()), size);

  const tp::Pool pool = tp::Pool::Connect(argv[1]).value();
  const tp::Tensor tensor = pool.Put(array).value();
  CHECK(std::ranges::equal(tensor.Download().value().bytes(), array.bytes()));

  BareService service(bytes);
  int port = 0;
  const std::unique_ptr<grpc::Server> server =
      grpc::ServerBuilder()
          .AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port)
          .RegisterService(&service)
          .BuildAndStart();
  const auto stub = bare::Bare::NewStub(
      grpc::CreateChannel(absl::StrCat("127.0.0.1:", port), grpc::InsecureChannelCredentials()));

  const std::map<std::string, std::function<void()>> moves = {
      {"upload", [&] { CHECK_OK(pool.Put(array).value().Free()); }},
      {"download", [&] { CHECK_OK(tensor.Download()); }},
      {"bare upload", [&] { PutBare(*stub, bytes); }},
      {"bare download", [&] { GetBare(*stub, size); }}};
  for (std::string line; std::getline(std::cin, line);) {
    moves.at(line)();
    std::cout << "done\n" << std::flush;
  }
}
