#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/log/check.h"
#include "core/status.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "server/device/host/host_allocator.h"
#include "server/rpc/encode.h"
#include "server/rpc/fields.h"
#include "server/rpc/plan_handlers.h"
#include "server/rpc/run_handlers.h"
#include "server/rpc/submit_handler.h"
#include "server/rpc/tensor_handlers.h"
#include "server/teams/pool.h"
#include "tests/fuzz/targets.h"

namespace tilepool {
namespace {

using ::google::protobuf::FieldDescriptor;
using ::google::protobuf::Message;

constexpr int64_t kMemoryBytes = 256 << 10;
constexpr int kMostChecks = 64;

class IdleProgram final : public Runnable {
 public:
  [[nodiscard]] std::unique_ptr<Launch> Start(const Bindings&) const override {
    return std::make_unique<Done>();
  }

 private:
  class Done final : public Launch {
    absl::Status RunSlice(std::chrono::nanoseconds, std::vector<FinishedTile>*) override {
      return absl::OkStatus();
    }
    [[nodiscard]] bool done() const override { return true; }
    [[nodiscard]] size_t position() const override { return 0; }
    [[nodiscard]] double progress() const override { return 1; }
  };
};

class IdleDevice final : public Device {
 public:
  explicit IdleDevice(Target target) : target_(std::move(target)) {}

  [[nodiscard]] const Target& target() const override { return target_; }
  [[nodiscard]] std::string description() const override { return ""; }

  absl::StatusOr<std::unique_ptr<Memory>> Allocate(int64_t bytes) override {
    static auto* const allocator = new HostAllocator;  // It has a thread, which is slow to start.
    return allocator->Allocate(bytes);
  }

  absl::StatusOr<std::unique_ptr<const Runnable>> Load(Executable /*executable*/,
                                                       const std::shared_ptr<Requester>&,
                                                       absl::FunctionRef<absl::Status()>) override {
    return std::make_unique<IdleProgram>();
  }

 private:
  Target target_;
};

// The client's side of one call.
class Script {
 public:
  Script(std::string_view data, Team& team)
      : input_(reinterpret_cast<const uint8_t*>(data.data()), static_cast<int>(data.size())),
        team_(team) {
    for (const Dtype dtype : {Dtype::kF32, Dtype::kI4}) {
      const TensorType type{.dtype = dtype, .layout = Layout::Dense({12, 20}).value()};
      handles_.push_back(
          team.tensors()
              .Add(MakeTensor(*team.allotments()[0], type, absl::OkStatus).value(), "", "w")
              .value());
    }
  }

  bool operator()(Message& message) const {
    std::string bytes;
    if (int size = 0; !input_.ReadVarintSizeAsInt(&size) || !input_.ReadString(&bytes, size))
      return false;
    google::protobuf::io::ArrayInputStream stream(bytes.data(), static_cast<int>(bytes.size()));
    if (!ReserveFields(stream, *message.GetDescriptor(), team_.load().fields).ok()) return false;
    if (!message.ParseFromString(bytes)) return false;
    SetHandles(message);
    return true;
  }

 private:
  void SetHandles(Message& message) const {
    const google::protobuf::Reflection& reflection = *message.GetReflection();
    std::vector<const FieldDescriptor*> fields;
    reflection.ListFields(message, &fields);
    for (const FieldDescriptor* field : fields) {
      if (field->name() == "handle") {
        const std::string handle = reflection.GetString(message, field);
        if (handle == "0" || handle == "1")
          reflection.SetString(&message, field, handles_[handle[0] - '0']);
      } else if (field->message_type() != nullptr && !field->is_repeated()) {
        SetHandles(*reflection.MutableMessage(&message, field));
      } else if (field->name() == "inputs") {
        for (int i = 0; i < reflection.FieldSize(message, field); ++i) {
          SetHandles(*reflection.MutableRepeatedMessage(&message, field, i));
        }
      }
    }
  }

  mutable google::protobuf::io::CodedInputStream input_;
  Team& team_;
  std::vector<std::string> handles_;
};

absl::Status Send(const Message& message) {
  CHECK_LE(message.ByteSizeLong(), static_cast<size_t>(kMostMessageBytes));
  return absl::OkStatus();
}

template <typename Request, typename Response>
absl::Status Unary(absl::Status (*handle)(Call, const Request&, Response&), Call call,
                   const Script& script) {
  Request request;
  if (!script(request)) return absl::CancelledError();
  Response response;
  const absl::Status status = handle(call, request, response);
  return status.ok() ? Send(response) : status;
}

absl::Status Serve(int method, Call call, const Script& script) {
  v1::PutResponse put;
  v1::ViewRequest view_request;
  v1::ViewResponse view;
  v1::DownloadRequest download;
  v1::CompileResponse compiled;
  v1::ProfileResponse profiled;
  switch (method) {
    case 0:
      return Unary(HandleRun, call, script);
    case 1:
      return HandleRunStream(call, script, Send);
    case 2:
      return Unary(HandleExplain, call, script);
    case 3:
      return HandlePut(call, script, put);
    case 4:  // A view is then read, which shows whether it lies inside its tensor.
      if (!script(view_request)) return absl::CancelledError();
      RETURN_IF_ERROR(HandleView(call, view_request, view));
      download.set_handle(view.tensor().handle());
      return HandleDownload(call, download, [](const Message&) { return absl::CancelledError(); });
    case 5:
      return Unary(HandleGetTensor, call, script);
    case 8:
      return HandleTune(call, script, Send);
    case 9:
      return HandleSubmit(call, script, Send, absl::OkStatus);
    case 10:
      return HandleCompile(call, script, compiled);
    case 11:
      return HandleProfile(call, script, profiled);
    case 6:
      return Unary(HandleListTensors, call, script);
    default:
      return Unary(HandleFree, call, script);
  }
}

}  // namespace

bool FuzzRequest(std::string_view data) {
  if (data.empty()) return false;
  const auto choice = static_cast<uint8_t>(data[0]);
  std::vector<std::unique_ptr<PooledDevice>> devices;
  devices.push_back(std::make_unique<PooledDevice>(
      std::make_unique<IdleDevice>(TargetNumber(choice / 8)), kMemoryBytes));
  const Pool pool(std::move(devices));
  Team& team = *pool.open_team();
  int checks = 0;
  const auto still_wanted = [&] {
    return ++checks > kMostChecks ? absl::CancelledError() : absl::OkStatus();
  };
  CallNotes notes;
  const absl::Status status = Serve(choice < 0xF8 ? choice % 8 : 8 + (choice % 4),
                                    {.team = team, .still_wanted = still_wanted, .notes = notes},
                                    Script(data.substr(1), team));
  CHECK(!absl::IsInternal(status) && !absl::IsUnknown(status)) << status;
  notes.unsent.clear();
  team.Retire();
  CHECK_EQ(pool.devices()[0]->memory().used(), 0);
  return status.ok();
}

}  // namespace tilepool
