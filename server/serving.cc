#include "server/serving.h"

#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "core/status.h"
#include "server/devices.h"
#include "server/file_watch.h"
#include "server/process.h"
#include "server/rpc/server.h"
#include "server/storage/data_dir.h"
#include "server/teams/pool.h"
#include "server/teams_file.h"
#include "spdlog/spdlog.h"

namespace tilepool {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::seconds kHealthInterval(1);
constexpr int kIdleChecksBeforeTidying = 3;
constexpr std::chrono::milliseconds kDrainInterval(10);
constexpr std::chrono::seconds kMostTimeToCancel(5);
constexpr std::chrono::seconds kMostTimeToExit(5);

class Serving {
 public:
  explicit Serving(const Options& options)
      : options_(options),
        watch_({options.teams, options.tls_cert, options.tls_key, options.tls_client_ca}) {}

  absl::Status Start() {
    std::optional<std::vector<TeamSettings>> teams;
    if (!options_.teams.empty()) {
      ASSIGN_OR_RETURN(teams, ReadTeams(options_.teams));
    }
    if (!options_.tls_cert.empty()) {
      tls_ = std::make_unique<Tls>(TlsFiles{.certificate = options_.tls_cert,
                                            .key = options_.tls_key,
                                            .client_authority = options_.tls_client_ca});
      RETURN_IF_ERROR(tls_->Load());
    }
    std::unique_ptr<DataDir> data_dir;
    if (options_.data_dir) {
      ASSIGN_OR_RETURN(data_dir, DataDir::Open(*options_.data_dir));
    }
    ASSIGN_OR_RETURN(Devices devices, OpenDevices(options_));
    spdlog::info("named tensors are kept in {}",
                 options_.data_dir ? options_.data_dir->string() : "memory only");
    pool_ = std::make_unique<Pool>(std::move(devices), teams, std::move(data_dir));
    if (teams) LogTeams();
    if (OnlyOwnUser()) spdlog::info("with no --teams, only user {} is admitted", geteuid());
    if (options_.metrics_listen) {
      ASSIGN_OR_RETURN(metrics_, Metrics::Serve(*pool_, *options_.metrics_listen));
      spdlog::info("metrics are at http://{}/metrics", metrics_->address().ToString());
    }
    ServerOptions server{.address = options_.listen,
                         .health_address = options_.health_listen,
                         .only_own_user = OnlyOwnUser(),
                         .tls = tls_.get(),
                         .metrics = metrics_.get(),
                         .longest_silence = options_.longest_silence,
                         .lease = options_.lease};
    ASSIGN_OR_RETURN(server_, Server::Start(*pool_, std::move(server)));
    if (const std::optional<Address>& health = server_->health_address()) {
      spdlog::info("health is also at {}", health->ToString());
    }
    spdlog::info("tilepool-server {} is listening on {}", kVersion, server_->address().ToString());
    return absl::OkStatus();
  }

  [[noreturn]] void Run() {
    using enum Event::Kind;
    while (true) {
      const Event event =
          WaitForEvent(drain_ends_ ? kDrainInterval : kHealthInterval, options_.lifeline);
      if (event.kind == kStop || (event.kind == kDrain && drain_ends_)) Stop(event.reason);
      if (event.kind == kReload) Reload();
      if (event.kind == kDrain) Drain();
      if (!drain_ends_) {
        if (event.kind == kNone && watch_.HasChanged()) Reload();
        CheckHealth();
        TidyIfIdle();
        continue;
      }
      if (server_->gate().can_send_clients_away()) server_->SendClientsAway();
      if (server_->gate().is_idle()) Stop("no request is under way");
      if (Clock::now() >= *drain_ends_)
        Stop("the time to drain is over, and the requests that are left are cancelled");
    }
  }

 private:
  // A private server's socket is in a folder that no other user can enter.
  [[nodiscard]] bool OnlyOwnUser() const {
    return options_.teams.empty() && !options_.insecure && !options_.lifeline;
  }

  void LogTeams() {
    const std::vector<Team*> teams = pool_->teams();
    const auto append_name = [](std::string* text, Team* team) { *text += team->name(); };
    spdlog::info("the teams are {}", absl::StrJoin(teams, ", ", append_name));
  }

  absl::Status ReloadTeams() {
    ASSIGN_OR_RETURN(const std::vector<TeamSettings> teams, ReadTeams(options_.teams));
    pool_->SetTeams(teams);
    server_->gate().Recheck();
    pool_->PutAwayRetiredTeams();
    LogTeams();
    return absl::OkStatus();
  }

  void Reload() {
    watch_.Reset();
    const absl::Status teams = options_.teams.empty() ? absl::OkStatus() : ReloadTeams();
    if (!teams.ok()) spdlog::error("the teams stay as they were: {}", teams.message());
    const absl::Status tls = tls_ ? tls_->Load() : absl::OkStatus();
    if (!tls.ok()) spdlog::error("the certificates stay as they were: {}", tls.message());
    if (metrics_) metrics_->SetReloaded(teams.ok() && tls.ok());
    if (teams.ok() && tls.ok()) spdlog::info("reloaded");
  }

  void CheckHealth() {
    const absl::Status health = pool_->CheckHealth();
    if (health.ok() == is_healthy_) return;
    is_healthy_ = health.ok();
    server_->SetHealthy(is_healthy_);
    if (is_healthy_) {
      spdlog::info("serving again");
    } else {
      spdlog::error("not serving: {}", health.message());
    }
  }

  void TidyIfIdle() {
    idle_checks_ = server_->gate().is_idle() ? idle_checks_ + 1 : 0;
    if (idle_checks_ < kIdleChecksBeforeTidying) return;
    idle_checks_ = 0;
    ReturnFreedMemory();
  }

  void Drain() {
    server_->gate().Drain();
    server_->SetHealthy(false);
    drain_ends_ = Clock::now() + std::chrono::duration_cast<Clock::duration>(options_.drain);
    spdlog::info("draining, for at most {} s", options_.drain.count());
  }

  [[noreturn]] void Stop(const std::string& reason) {
    spdlog::info("stopping: {}", reason);
    Gate& gate = server_->gate();
    server_->SendClientsAway();
    gate.Close(absl::UnavailableError("the server has stopped"));
    // Calls that were cancelled first finish or undo their writes.
    const Clock::time_point deadline = Clock::now() + kMostTimeToCancel;
    while (!gate.is_idle() && Clock::now() < deadline) std::this_thread::sleep_for(kDrainInterval);
    Exit(pool_->SaveAll(absl::OkStatus) ? EXIT_SUCCESS : EXIT_FAILURE);
  }

  [[noreturn]] void Exit(int status) {
    // A call may be stuck in a driver, so the exit does not depend on them all ending.
    std::thread([status] {
      std::this_thread::sleep_for(kMostTimeToExit);
      std::quick_exit(status);
    }).detach();
    server_.reset();
    // A client that was killed could not remove the folder that it made for the socket.
    if (std::error_code ignored; options_.lifeline) {
      std::filesystem::remove(std::filesystem::path(options_.listen.path).parent_path(), ignored);
    }
    std::quick_exit(status);
  }

  const Options& options_;
  FileWatch watch_;
  std::unique_ptr<Tls> tls_;
  std::unique_ptr<Pool> pool_;
  std::unique_ptr<Metrics> metrics_;
  std::unique_ptr<Server> server_;
  bool is_healthy_ = true;
  int idle_checks_ = 0;
  std::optional<Clock::time_point> drain_ends_;
};

}  // namespace

absl::Status Serve(const Options& options) {
  Serving serving(options);
  RETURN_IF_ERROR(serving.Start());
  serving.Run();
}

}  // namespace tilepool
