#include "kernels/jit/kernel_cache.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <latch>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "kernels/jit/clang.h"
#include "kernels/jit/module.h"

namespace tilepool {
namespace {

namespace fs = std::filesystem;

absl::Status Wanted() { return absl::OkStatus(); }

// A cache with one requester.
class Cache : public KernelCache<Module> {
 public:
  using KernelCache::Get;
  using KernelCache::KernelCache;

  auto Get(absl::Span<const std::string> sources, absl::FunctionRef<absl::Status()> still_wanted) {
    return Get(sources, requester_, still_wanted);
  }

  [[nodiscard]] int64_t compilations() const { return requester_->compilations; }

 private:
  const std::shared_ptr<Requester> requester_ = std::make_shared<Requester>();
};

std::unique_ptr<Compiler> Clang(std::string flag = "-O0") {
  return MakeClangCompiler({std::move(flag)}, {}).value();
}

std::string SourceOf(int value) {
  return absl::StrCat(R"(extern "C" int Value() { return )", value, "; }");
}

int ValueOf(const std::shared_ptr<const Module>& module) {
  return reinterpret_cast<int (*)()>(module->Symbol("Value"))();
}

int Get(Cache& cache, int value) {
  return ValueOf(cache.Get({SourceOf(value)}, Wanted).value()[0]);
}

// Clang, but until the gate opens it compiles only negative values.
class GatedCompiler final : public Compiler {
 public:
  explicit GatedCompiler(std::latch& gate) : gate_(gate) {}

  [[nodiscard]] std::string identity() const override { return clang_->identity(); }

  [[nodiscard]] absl::StatusOr<std::string> Compile(std::string_view source,
                                                    std::stop_token stop) const override {
    if (source.find('-') == std::string_view::npos) gate_.wait();
    return clang_->Compile(source, std::move(stop));
  }

 private:
  std::latch& gate_;
  const std::unique_ptr<Compiler> clang_ = Clang();
};

// Joins any sources, and "compiles" each to itself. It refuses "bad", and starts once the gate
// opens.
class JoiningCompiler final : public Compiler {
 public:
  JoiningCompiler(std::latch& gate, std::atomic<int>& joined) : gate_(gate), joined_(joined) {}

  [[nodiscard]] std::string identity() const override { return "joining"; }

  [[nodiscard]] absl::StatusOr<std::string> Compile(std::string_view source,
                                                    std::stop_token /*stop*/) const override {
    gate_.wait();
    if (source == "bad") return absl::InternalError("it is bad");
    return std::string(source);
  }

  [[nodiscard]] bool CanJoin(std::string_view /*one*/, std::string_view /*other*/) const override {
    return true;
  }

  [[nodiscard]] absl::StatusOr<std::vector<std::string>> CompileJoined(
      absl::Span<const std::string_view> sources, std::stop_token /*stop*/) const override {
    gate_.wait();
    ++joined_;
    if (std::ranges::count(sources, "bad") > 0) return absl::InternalError("one is bad");
    return std::vector<std::string>(sources.begin(), sources.end());
  }

 private:
  std::latch& gate_;
  std::atomic<int>& joined_;
};

struct Text {
  static absl::StatusOr<std::shared_ptr<const Text>> Load(std::string_view bytes) {
    return std::make_shared<const Text>(std::string(bytes));
  }

  std::string text;
};

struct Watch {
  std::latch begun{1};
  std::stop_token stop;  // Once it has begun.
  std::latch may_end{1};
};

// Clang, but its first compilation is watched.
class WatchedCompiler final : public Compiler {
 public:
  explicit WatchedCompiler(Watch& watch) : watch_(watch) {}

  [[nodiscard]] std::string identity() const override { return clang_->identity(); }

  [[nodiscard]] absl::StatusOr<std::string> Compile(std::string_view source,
                                                    std::stop_token stop) const override {
    if (!watch_.begun.try_wait()) {
      watch_.stop = stop;
      watch_.begun.count_down();
      watch_.may_end.wait();
    }
    return clang_->Compile(source, std::move(stop));
  }

 private:
  Watch& watch_;
  const std::unique_ptr<Compiler> clang_ = Clang();
};

class KernelCacheTest : public testing::Test {
 protected:
  ~KernelCacheTest() override { fs::remove_all(directory_); }

  const fs::path directory_ = fs::path(testing::TempDir()) / "kernel_cache";
};

TEST_F(KernelCacheTest, GivesModulesInOrderAndCompilesEachOnce) {
  Cache cache(Clang(), "");
  const auto modules = cache.Get({SourceOf(1), SourceOf(2), SourceOf(1)}, Wanted).value();
  EXPECT_EQ(ValueOf(modules[0]), 1);
  EXPECT_EQ(ValueOf(modules[1]), 2);
  EXPECT_EQ(modules[2], modules[0]);
  EXPECT_EQ(Get(cache, 2), 2);
  EXPECT_EQ(cache.compilations(), 2);
}

TEST_F(KernelCacheTest, ManySourcesAreJoinedAndABadOneFailsAlone) {
  std::latch gate(1);
  std::atomic<int> joined = 0;
  KernelCache<Text> cache(std::make_unique<JoiningCompiler>(gate, joined), "");
  std::vector<std::string> sources(400);
  for (size_t i = 0; i < sources.size(); ++i) sources[i] = i == 100 ? "bad" : absl::StrCat(i);
  const auto requester = std::make_shared<Requester>();
  size_t asked = 0;
  const auto open_once_all_wait = [&] {
    if (++asked == sources.size() + 1) gate.count_down();
    return absl::OkStatus();
  };
  EXPECT_EQ(cache.Get(sources, requester, open_once_all_wait).status().message(), "it is bad");
  EXPECT_GT(joined, 0);
  std::erase(sources, "bad");
  const auto texts = cache.Get(sources, requester, Wanted).value();
  for (size_t i = 0; i < sources.size(); ++i) EXPECT_EQ(texts[i]->text, sources[i]);
}

TEST_F(KernelCacheTest, ConcurrentCallersShareOneCompilation) {
  Cache cache(Clang(), directory_);
  std::vector<std::future<int>> values(8);
  for (std::future<int>& value : values) {
    value = std::async(std::launch::async, [&] { return Get(cache, 7); });
  }
  for (std::future<int>& value : values) EXPECT_EQ(value.get(), 7);
  EXPECT_EQ(cache.compilations(), 1);
}

TEST_F(KernelCacheTest, TheDiskServesOnlyTheSameCompiler) {
  Cache first(Clang(), directory_);
  Cache same(Clang(), directory_);
  Cache other(Clang("-O1"), directory_);
  for (Cache* cache : {&first, &same, &other}) EXPECT_EQ(Get(*cache, 1), 1);
  EXPECT_EQ(same.compilations(), 0);
  EXPECT_EQ(other.compilations(), 1);
}

TEST_F(KernelCacheTest, ADamagedEntryIsRebuilt) {
  Cache first(Clang(), directory_);
  Get(first, 1);
  fs::resize_file(fs::directory_iterator(directory_)->path(), 200);
  EXPECT_EQ(Get(first, 1), 1);
  for (const int compilations : {1, 0}) {
    Cache later(Clang(), directory_);
    EXPECT_EQ(Get(later, 1), 1);
    EXPECT_EQ(later.compilations(), compilations);
  }
}

TEST_F(KernelCacheTest, AFailureIsReportedAndNotKept) {
  Cache cache(Clang(), directory_);
  for (int attempt = 1; attempt <= 2; ++attempt) {
    EXPECT_THAT(cache.Get({"#error broken"}, Wanted).status().message(),
                testing::HasSubstr("broken"));
    EXPECT_EQ(cache.compilations(), attempt);
  }
}

TEST_F(KernelCacheTest, AStuckCompilerHoldsUpNeitherHitsNorCallersWhoLeave) {
  Cache earlier(Clang(), directory_);
  Get(earlier, 0);
  std::latch gate(1);
  Cache cache(std::make_unique<GatedCompiler>(gate), directory_);
  std::vector<std::string> sources;
  for (int value = 1; value <= 40; ++value) sources.push_back(SourceOf(value));
  size_t checks = 0;
  const auto impatient = [&] {
    return ++checks > sources.size() ? absl::CancelledError() : absl::OkStatus();
  };
  EXPECT_EQ(cache.Get(sources, impatient).status(), absl::CancelledError());
  EXPECT_EQ(Get(cache, 0), 0);

  gate.count_down();
  EXPECT_EQ(Get(cache, 40), 40);
  EXPECT_LT(cache.compilations(), 20) << "sources that nobody wanted were compiled";
}

TEST_F(KernelCacheTest, ACompilerStopsWhenItsLastCallerLeavesAndNoSooner) {
  Watch watch;
  Cache cache(std::make_unique<WatchedCompiler>(watch), "");
  const auto other = std::make_shared<Requester>();
  const auto until_compiling = [&] {
    if (!watch.begun.try_wait()) return absl::OkStatus();
    const auto until_joined = [&] {
      return other->from_memory > 0 ? absl::CancelledError() : Wanted();
    };
    EXPECT_EQ(cache.Get({SourceOf(5)}, other, until_joined).status(), absl::CancelledError());
    EXPECT_FALSE(watch.stop.stop_requested());
    return absl::CancelledError();
  };
  EXPECT_EQ(cache.Get({SourceOf(5)}, until_compiling).status(), absl::CancelledError());
  EXPECT_TRUE(watch.stop.stop_requested());

  // A caller that comes while the stopped compiler is still ending does not get its error.
  const auto late = std::make_shared<Requester>();
  EXPECT_EQ(ValueOf(cache.Get({SourceOf(5)}, late, Wanted).value()[0]), 5);
  watch.may_end.count_down();
}

TEST_F(KernelCacheTest, ARequesterNeverWaitsForAnothersCompilations) {
  std::latch gate(1);
  Cache cache(std::make_unique<GatedCompiler>(gate), "");
  std::vector<std::string> sources;
  for (int value = 1; value <= 40; ++value) sources.push_back(SourceOf(value));
  sources.push_back(SourceOf(-1));
  const auto other = std::make_shared<Requester>();
  size_t checks = 0;
  const auto once_queued = [&] {
    if (++checks <= sources.size()) return absl::OkStatus();
    const auto modules = cache.Get({SourceOf(-2), SourceOf(-1)}, other, Wanted).value();
    EXPECT_EQ(ValueOf(modules[1]), -1);
    return absl::CancelledError();
  };
  EXPECT_EQ(cache.Get(sources, once_queued).status(), absl::CancelledError());
  EXPECT_EQ(other->compilations, 2);
  gate.count_down();
}

}  // namespace
}  // namespace tilepool
