#include "server/device/gpu/leaf_checks.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <ranges>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/plan/planner.h"
#include "core/status.h"
#include "kernels/emit/executable.h"

namespace tilepool {
namespace {

// Two tiles, which both overhang. Rows are whole lines, as TMA needs, and the walk is ragged and
// longer than a ring of stages.
constexpr int64_t kEdge = 128;
constexpr int64_t kRows = 101;
constexpr int64_t kColumns = 144;
constexpr int64_t kDepth = 1072;
constexpr int64_t kScaledDepth = 1056;
constexpr int64_t kKeys = 600;
constexpr int64_t kHeadDepth = 64;

constexpr std::chrono::milliseconds kCheckSlice(5);

struct Format {
  Dtype dtype;
  std::array<uint32_t, 4> codes;  // Of 0, 1, 2 and 3.
  int oldest_architecture;
  bool is_transposed;  // The second operand is b[n, k], not b[k, n].
};

constexpr Format kF32 = {Dtype::kF32, {0, 0x3f800000, 0x40000000, 0x40400000}, 80, true};
constexpr Format kF16 = {Dtype::kF16, {0, 0x3c00, 0x4000, 0x4200}, 80, true};
constexpr Format kI8 = {Dtype::kI8, {0, 1, 2, 3}, 80, true};
constexpr Format kF4 = {Dtype::kF4e2m1, {0, 2, 4, 5}, 120, true};
constexpr auto kFormats = std::to_array<Format>({
    {Dtype::kBf16, {0, 0x3f80, 0x4000, 0x4040}, 80, false},
    kF16,
    kI8,
    kF32,  // As TF32.
    {Dtype::kF8e4m3, {0, 0x38, 0x40, 0x44}, 89, true},
    {Dtype::kF8e5m2, {0, 0x3c, 0x40, 0x42}, 89, true},
});

// Scales of 1 and 2, each for `group` terms.
struct Scales {
  Dtype dtype;
  std::array<uint8_t, 2> codes;
  int group;
};

constexpr Scales kMxfp4 = {Dtype::kF8e8m0, {127, 128}, 32};
constexpr Scales kNvfp4 = {Dtype::kF8e4m3, {0x38, 0x40}, 16};

// From -3 to 3, with no pattern that a wrong layout could keep. The sums stay within a few hundred,
// which even the short accumulators of fp8 hold exactly.
int ValueAt(int operand, int64_t outer, int64_t k) {
  uint64_t bits = ((((outer * kDepth) + k) * 2) + operand + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 29)) * 0xbf58476d1ce4e5b9;
  return static_cast<int>((bits >> 32) % 7) - 3;
}

std::vector<std::byte> OperandOf(const Format& format, int operand, int64_t extent, int64_t depth,
                                 bool depth_is_inner) {
  const int bits = BitsOf(format.dtype);
  std::vector<std::byte> bytes(extent * depth * bits / 8);
  for (int64_t outer = 0; outer < extent; ++outer) {
    for (int64_t k = 0; k < depth; ++k) {
      const int value = ValueAt(operand, outer, k);
      uint32_t code = format.codes[std::abs(value)];
      if (value < 0) code = format.dtype == Dtype::kI8 ? -code : code | (1U << (bits - 1));
      const int64_t position = depth_is_inner ? (outer * depth) + k : (k * extent) + outer;
      if (bits == 4) bytes[position / 2] |= static_cast<std::byte>(code << (position % 2 * 4));
      std::memcpy(&bytes[position * bits / 8], &code, bits / 8);
    }
  }
  return bytes;
}

// What a leaf is given, and the c[kRows, columns] that it must come to.
struct Trial {
  std::string_view name;
  std::string formula;
  Format format;
  int64_t depth = 0;  // Of both operands.
  int64_t width = 0;  // Of the second.
  std::vector<float> expected;
  const Scales* scales = nullptr;  // Of both operands, in s[width, depth / group].
  bool is_clustered = false;       // Two thread blocks share each cube.
};

bool IsDoubled(int64_t outer, int64_t group) { return ValueAt(0, outer + kKeys, group) > 0; }

std::vector<std::byte> ScalesOf(const Trial& trial) {
  std::vector<std::byte> bytes;
  for (int64_t outer = 0; outer < trial.width; ++outer) {
    for (int64_t group = 0; group < trial.depth / trial.scales->group; ++group)
      bytes.push_back(std::byte{trial.scales->codes[IsDoubled(outer, group) ? 1 : 0]});
  }
  return bytes;
}

Trial ScaledTrial(std::string_view name, const Scales& scales) {
  Trial trial{.name = name,
              .formula = absl::StrFormat(
                  "c[m, n]: f32 = sum(a[m, k] * s[m + 1, k // %d] * b[n, k] * s[n, k // %d], k)",
                  scales.group, scales.group),
              .format = kF4,
              .depth = kScaledDepth,
              .width = kColumns,
              .scales = &scales};
  const auto term = [&](int operand, int64_t outer, int64_t k) {
    return ValueAt(operand, outer, k) * (IsDoubled(outer + 1 - operand, k / scales.group) ? 2 : 1);
  };
  for (int64_t position = 0; position < kRows * kColumns; ++position) {
    int sum = 0;
    for (int64_t k = 0; k < kScaledDepth; ++k)
      sum += term(0, position / kColumns, k) * term(1, position % kColumns, k);
    trial.expected.push_back(static_cast<float>(sum));
  }
  return trial;
}

std::vector<float> ProductOnHost(int64_t width, int64_t depth) {
  const std::vector<std::byte> a = OperandOf(kI8, 0, kRows, depth, true);
  const std::vector<std::byte> b = OperandOf(kI8, 1, width, depth, true);
  std::vector<float> product;
  for (int64_t m = 0; m < kRows; ++m) {
    for (int64_t n = 0; n < width; ++n) {
      int sum = 0;
      for (int64_t k = 0; k < depth; ++k)
        sum += static_cast<int8_t>(a[(m * depth) + k]) * static_cast<int8_t>(b[(n * depth) + k]);
      product.push_back(static_cast<float>(sum));
    }
  }
  return product;
}

// Scores lie so far apart that each row's greatest has all the weight, and so picks a row of b.
Trial AttentionTrial() {
  Trial trial{.name = "attention",
              .formula =
                  "score = (sum(a[m, k] * b[j, k], k) * 2048 + j) * 256;"
                  "c[m, n]: f32 = sum(softmax(score, j) * b[j, n], j)",
              .format = kF16,
              .depth = kHeadDepth,
              .width = kKeys};
  const std::vector<float> dots = ProductOnHost(kKeys, kHeadDepth);
  for (int64_t m = 0; m < kRows; ++m) {
    const int64_t best = std::ranges::max(std::views::iota(int64_t{0}, kKeys), {}, [&](int64_t j) {
      return std::pair(dots[(m * kKeys) + j], j);
    });
    for (int64_t n = 0; n < kHeadDepth; ++n)
      trial.expected.push_back(static_cast<float>(ValueAt(1, best, n)));
  }
  return trial;
}

// `product` is the host's, of kColumns and kDepth.
std::vector<Trial> TrialsOf(Leaf leaf, const Gpu& gpu, Coverage coverage,
                            const std::vector<float>& product) {
  const auto multiply = [&](std::string_view name, const Format& format) {
    return Trial{.name = name,
                 .formula = absl::StrCat("c[m, n]: f32 = sum(a[m, k] * b[",
                                         format.is_transposed ? "n, k" : "k, n", "], k)"),
                 .format = format,
                 .depth = kDepth,
                 .width = kColumns,
                 .expected = product};
  };
  if (leaf == Leaf::kFma) return {multiply("f32", kF32)};
  std::vector<Trial> trials;
  for (const Format& format : kFormats) {
    if (gpu.architecture >= format.oldest_architecture)
      trials.push_back(
          multiply(format.dtype == Dtype::kF32 ? "tf32" : NameOf(format.dtype), format));
    if (coverage == Coverage::kEachLeaf) break;
  }
  if (leaf == Leaf::kWgmma) {
    trials.push_back(multiply("clusters", kF16));
    trials.back().is_clustered = true;
  }
  if (leaf == Leaf::kMma && gpu.architecture >= kF4.oldest_architecture) {
    trials.push_back(ScaledTrial("mxfp4", kMxfp4));
    trials.push_back(ScaledTrial("nvfp4", kNvfp4));
  }
  // Only attention gives wgmma its rows in registers. mma always has them there.
  if (leaf == Leaf::kWgmma || coverage == Coverage::kEachType) trials.push_back(AttentionTrial());
  return trials;
}

absl::StatusOr<Request> RequestFor(const Trial& trial, Leaf leaf) {
  const Format& format = trial.format;
  ASSIGN_OR_RETURN(const Layout a, Layout::Dense({kRows, trial.depth}));
  ASSIGN_OR_RETURN(const Layout b, format.is_transposed
                                       ? Layout::Dense({trial.width, trial.depth})
                                       : Layout::Dense({trial.depth, trial.width}));
  std::vector<Level> levels = {
      {.takers = Takers::kCubes,
       .edges = {{Axis("m"), kEdge}, {Axis("n"), trial.is_clustered ? 2 * kEdge : kEdge}}}};
  if (trial.is_clustered) {
    levels.push_back({.takers = Takers::kWalk, .edges = {{Axis("n"), kEdge}, {Axis("k"), 64}}});
  }
  Request request{.inputs = {{.name = "a", .value = TensorType{format.dtype, a}},
                             {.name = "b", .value = TensorType{format.dtype, b}}},
                  .cuts = Cuts{.levels = std::move(levels), .leaf = leaf},
                  .tf32 = leaf != Leaf::kFma};
  if (trial.scales != nullptr) {
    ASSIGN_OR_RETURN(const Layout s,
                     Layout::Dense({trial.width, trial.depth / trial.scales->group}));
    request.inputs.push_back({.name = "s", .value = TensorType{trial.scales->dtype, s}});
  }
  return request;
}

absl::StatusOr<std::vector<float>> Run(Device& device, const Trial& trial, Leaf leaf,
                                       absl::FunctionRef<absl::Status()> still_wanted) {
  const Format& format = trial.format;
  ASSIGN_OR_RETURN(const Formula formula, Formula::Parse(trial.formula));
  ASSIGN_OR_RETURN(const Request request, RequestFor(trial, leaf));
  History history;
  ASSIGN_OR_RETURN(const Plan plan, MakePlan(formula, request, device.target(), history));
  if (plan.tensors.size() != request.inputs.size() + 1)
    return absl::InternalError("it was planned with temporaries");
  ASSIGN_OR_RETURN(const std::unique_ptr<const Runnable> program,
                   device.Load(MakeExecutable(plan, device.target()), std::make_shared<Requester>(),
                               still_wanted));
  RETURN_IF_ERROR(program->Prepare());

  // The result starts as NaN, or else the last check's could show through.
  std::vector<float> result(trial.expected.size());
  std::vector<std::vector<std::byte>> contents = {
      OperandOf(format, 0, kRows, trial.depth, true),
      OperandOf(format, 1, trial.width, trial.depth, format.is_transposed)};
  if (trial.scales != nullptr) contents.push_back(ScalesOf(trial));
  contents.emplace_back(result.size() * sizeof(float), std::byte{0xff});
  std::vector<std::unique_ptr<Memory>> memories(contents.size());
  for (size_t i = 0; i < memories.size(); ++i) {
    ASSIGN_OR_RETURN(memories[i], device.Allocate(std::ssize(contents[i])));
    RETURN_IF_ERROR(memories[i]->Write(0, contents[i]));
  }
  ASSIGN_OR_RETURN(const std::unique_ptr<Memory> workspace, device.Allocate(plan.workspace_bytes));
  std::vector<uintptr_t> addresses;
  addresses.reserve(plan.tensors.size());
  for (const PlannedTensor& tensor : plan.tensors) {
    addresses.push_back(memories[tensor.input.value_or(memories.size() - 1)]->address());
  }

  const std::unique_ptr<Launch> launch = program->Start(
      {.tensors = addresses, .workspace = workspace->address(), .inputs = request.inputs});
  while (!launch->done()) RETURN_IF_ERROR(launch->RunSlice(kCheckSlice, nullptr));
  RETURN_IF_ERROR(memories.back()->Read(
      0, {reinterpret_cast<std::byte*>(result.data()), contents.back().size()}));
  return result;
}

// Empty if they agree. NaN agrees with nothing.
std::string Disagreement(const std::vector<float>& found, const std::vector<float>& expected) {
  const auto [wrong, right] = std::ranges::mismatch(found, expected);
  if (wrong == found.end()) return "";
  const int64_t position = wrong - found.begin();
  const int64_t columns = std::ssize(found) / kRows;
  return absl::StrFormat("c[%d, %d] is %g, not %g", position / columns, position % columns, *wrong,
                         *right);
}

}  // namespace

absl::StatusOr<std::vector<LeafCheck>> CheckLeaves(Device& device, Coverage coverage,
                                                   absl::FunctionRef<absl::Status()> still_wanted) {
  const std::vector<float> product = ProductOnHost(kColumns, kDepth);
  const Gpu gpu = device.target().gpu.value_or(Gpu());
  std::vector<LeafCheck> checks;
  for (const Leaf leaf : {Leaf::kFma, Leaf::kMma, Leaf::kWgmma}) {
    if (leaf != Leaf::kFma && std::ranges::count(gpu.leaves, leaf) == 0) continue;
    for (const Trial& trial : TrialsOf(leaf, gpu, coverage, product)) {
      const absl::StatusOr<std::vector<float>> found = Run(device, trial, leaf, still_wanted);
      const absl::Status& status = found.status();
      if (absl::IsCancelled(status) || absl::IsUnavailable(status) ||
          absl::IsDeadlineExceeded(status) || absl::IsResourceExhausted(status)) {
        return status;
      }
      checks.push_back({.leaf = leaf,
                        .type = trial.name,
                        .failure = found.ok() ? Disagreement(*found, trial.expected)
                                              : std::string(status.message())});
    }
  }
  return checks;
}

}  // namespace tilepool
