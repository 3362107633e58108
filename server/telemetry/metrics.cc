#include "server/telemetry/metrics.h"

#include <algorithm>
#include <iterator>
#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "prometheus/counter.h"
#include "prometheus/gauge.h"
#include "prometheus/histogram.h"
#include "prometheus/registry.h"
#include "prometheus/text_serializer.h"
#include "server/net/page_server.h"

namespace tilepool {
namespace {

using Labels = std::vector<prometheus::ClientMetric::Label>;

// Figures that the pool keeps anyway, read at each scrape.
class Snapshot {
 public:
  explicit Snapshot(const Pool& pool) {
    for (const std::unique_ptr<PooledDevice>& device : pool.devices()) {
      Add("device_memory_bytes", "Memory that a device has for all teams.",
          {{"device", device->name()}}, device->memory().limit());
      Add("device_up", "0 while a GPU's worker is being restarted.", {{"device", device->name()}},
          device->device().state() == Device::State::kUp ? 1 : 0);
      Add("device_restarts_total", "Faults and hangs of a GPU's worker.",
          {{"device", device->name()}}, device->device().restarts());
    }
    for (Team* team : pool.teams()) {
      AddTeam(*team);
      for (const std::unique_ptr<Allotment>& allotment : team->allotments())
        AddAllotment(*team, *allotment);
    }
  }

  std::vector<prometheus::MetricFamily> Take() && { return std::move(families_); }

 private:
  // NOLINTBEGIN(modernize-use-designated-initializers): a label is a name and a value.
  void AddTeam(Team& team) {
    const Labels labels = {{"team", team.name()}};
    Add("team_weight", "A team's weight.", labels, team.weight());
    Add("requests_under_way", "Calls that compute or move tensors.", labels,
        team.load().work.used());
    Add("sessions", "Open sessions.", labels, team.load().sessions.used());
    Add("handles", "Handles of tensors and views.", labels, team.tensors().handle_count());
    Add("names", "Named tensors.", labels, team.names().count());
    if (const Shelf* shelf = team.names().shelf()) {
      Add("stored_bytes", "Of the named tensors' files.", labels, shelf->used());
      if (shelf->quota() < std::numeric_limits<int64_t>::max())
        Add("storage_quota_bytes", "The most that a team may store.", labels, shelf->quota());
    }
  }

  void AddAllotment(const Team& team, Allotment& allotment) {
    const Labels labels = {{"team", team.name()}, {"device", allotment.name()}};
    const auto from = [&](const char* source) {
      return Labels{labels[0], labels[1], {"source", source}};
    };
    const Requester& kernels = allotment.programs().kernels();
    Add("device_seconds_total", "Time in kernels.", labels, allotment.account().busy_seconds());
    Add("transfer_seconds_total", "Time in copies, uploads and downloads.", labels,
        allotment.account().transfer_seconds());
    Add("memory_used_bytes", "Held by tensors, their copies and requests.", labels,
        allotment.memory().used());
    Add("memory_prepared_bytes", "The part of that in prepared copies.", labels,
        allotment.copies().bytes());
    Add("memory_quota_bytes", "The most that a team may hold.", labels, allotment.memory().limit());
    Add("compile_seconds_total", "Time in compilers.", labels, kernels.compile_seconds.load());
    const char* help = "Plans, by where they came from.";
    Add("plans_total", help, from("cache"), allotment.programs().hits());
    Add("plans_total", help, from("planner"), allotment.programs().misses());
    help = "Kernels of new plans, by where they came from.";
    Add("kernels_total", help, from("memory"), kernels.from_memory.load());
    Add("kernels_total", help, from("disk"), kernels.from_disk.load());
    Add("kernels_total", help, from("compiler"), kernels.compilations.load());
  }
  // NOLINTEND(modernize-use-designated-initializers)

  void Add(std::string_view short_name, const char* help, Labels labels, auto value) {
    const std::string name = absl::StrFormat("tilepool_%s", short_name);
    auto family = std::ranges::find(families_, name, &prometheus::MetricFamily::name);
    if (family == families_.end()) {
      using enum prometheus::MetricType;
      family = families_.insert(
          family, {.name = name, .help = help, .type = name.ends_with("_total") ? Counter : Gauge});
    }
    prometheus::ClientMetric& metric = family->metric.emplace_back();
    metric.label = std::move(labels);
    metric.counter.value = metric.gauge.value = static_cast<double>(value);
  }

  std::vector<prometheus::MetricFamily> families_;
};

class ExposedMetrics final : public Metrics {
 public:
  ExposedMetrics(const Pool& pool, std::unique_ptr<Listener> listener)
      : pool_(pool),
        server_(std::move(listener), {.path = "/metrics",
                                      .content_type = "text/plain; version=0.0.4; charset=utf-8",
                                      .render = [this] { return Render(); }}) {
    reloaded_.Set(1);
  }

  [[nodiscard]] const Address& address() const override { return server_.address(); }

  void Add(const CallRecord& record) override {
    const std::string team(record.team);
    prometheus::Labels labels = {{"team", team}, {"method", std::string(record.method)}};
    latencies_.Add(labels, buckets_).Observe(record.seconds);
    labels["code"] = absl::StatusCodeToString(record.status.code());
    requests_.Add(labels).Increment();
    if (record.device.empty()) return;
    waits_.Add({{"team", team}, {"device", std::string(record.device)}}, buckets_)
        .Observe(record.waited_seconds);
  }

  void SetHealthy(bool is_healthy) override { healthy_.Set(is_healthy ? 1 : 0); }
  void SetReloaded(bool has_succeeded) override { reloaded_.Set(has_succeeded ? 1 : 0); }

 private:
  [[nodiscard]] std::string Render() const {
    std::vector<prometheus::MetricFamily> families = registry_.Collect();
    std::ranges::move(Snapshot(pool_).Take(), std::back_inserter(families));
    return prometheus::TextSerializer().Serialize(families);
  }

  template <typename Metric>
  prometheus::Family<Metric>& Register(prometheus::detail::Builder<Metric> builder,
                                       const char* name, const char* help) {
    return builder.Name(name).Help(help).Register(registry_);
  }

  const Pool& pool_;
  const prometheus::Histogram::BucketBoundaries buckets_ = {
      1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60};
  prometheus::Registry registry_;
  prometheus::Family<prometheus::Counter>& requests_ =
      Register(prometheus::BuildCounter(), "tilepool_requests_total", "Calls that have ended.");
  prometheus::Family<prometheus::Histogram>& latencies_ =
      Register(prometheus::BuildHistogram(), "tilepool_request_seconds", "How long calls took.");
  prometheus::Family<prometheus::Histogram>& waits_ =
      Register(prometheus::BuildHistogram(), "tilepool_queue_wait_seconds",
               "How long runs waited for turns.");
  prometheus::Gauge& healthy_ =
      Register(prometheus::BuildGauge(), "tilepool_healthy", "1 while health is SERVING.").Add({});
  prometheus::Gauge& reloaded_ =
      Register(prometheus::BuildGauge(), "tilepool_last_reload_succeeded",
               "0 if the last reload met a bad file.")
          .Add({});
  PageServer server_;  // Last, so that its thread stops first.
};

}  // namespace

absl::StatusOr<std::unique_ptr<Metrics>> Metrics::Serve(const Pool& pool, Address address) {
  absl::StatusOr<std::unique_ptr<Listener>> listener = Listener::Open(std::move(address));
  if (listener.ok()) return std::make_unique<ExposedMetrics>(pool, *std::move(listener));
  return absl::UnavailableError(absl::StrFormat("for metrics, %s", listener.status().message()));
}

}  // namespace tilepool
