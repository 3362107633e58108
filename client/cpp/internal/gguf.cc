// The GGUF format, versions 2 and 3: metadata, then a list of the tensors, then their bytes.

#include <algorithm>
#include <array>
#include <cerrno>
#include <fstream>
#include <limits>
#include <ranges>
#include <system_error>
#include <utility>

#include "absl/strings/str_cat.h"
#include "client/cpp/internal/bytes.h"
#include "client/cpp/internal/checkpoint.h"

namespace tilepool::client::internal {
namespace {

struct GgmlType {
  uint32_t code;
  int64_t block_elements;
  int64_t block_bytes;
  Dtype dtype = Dtype::kU8;  // A quantised tensor is its blocks' bytes.
};

// NOLINTBEGIN(modernize-use-designated-initializers): a table reads better without.
constexpr auto kGgmlTypes = std::to_array<GgmlType>({
    {0, 1, 4, Dtype::kF32},    // F32
    {1, 1, 2, Dtype::kF16},    // F16
    {2, 32, 18},               // Q4_0
    {3, 32, 20},               // Q4_1
    {6, 32, 22},               // Q5_0
    {7, 32, 24},               // Q5_1
    {8, 32, 34},               // Q8_0
    {9, 32, 40},               // Q8_1
    {10, 256, 84},             // Q2_K
    {11, 256, 110},            // Q3_K
    {12, 256, 144},            // Q4_K
    {13, 256, 176},            // Q5_K
    {14, 256, 210},            // Q6_K
    {15, 256, 292},            // Q8_K
    {16, 256, 66},             // IQ2_XXS
    {17, 256, 74},             // IQ2_XS
    {18, 256, 98},             // IQ3_XXS
    {19, 256, 50},             // IQ1_S
    {20, 32, 18},              // IQ4_NL
    {21, 256, 110},            // IQ3_S
    {22, 256, 82},             // IQ2_S
    {23, 256, 136},            // IQ4_XS
    {24, 1, 1, Dtype::kI8},    // I8
    {25, 1, 2, Dtype::kI16},   // I16
    {26, 1, 4, Dtype::kI32},   // I32
    {27, 1, 8, Dtype::kI64},   // I64
    {28, 1, 8, Dtype::kF64},   // F64
    {29, 256, 56},             // IQ1_M
    {30, 1, 2, Dtype::kBf16},  // BF16
    {34, 256, 54},             // TQ1_0
    {35, 256, 66},             // TQ2_0
    {39, 32, 17},              // MXFP4
    {40, 64, 36},              // NVFP4
    {41, 128, 18},             // Q1_0
});
// NOLINTEND(modernize-use-designated-initializers)

// The types of metadata, and by type the size of one that is neither of the last two.
constexpr uint32_t kGgufUint32 = 4;
constexpr uint32_t kGgufString = 8;
constexpr uint32_t kGgufArray = 9;
constexpr auto kGgufValueBytes = std::to_array<uint64_t>({1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8});

constexpr uint32_t kGgufMagic = 0x46554747;  // "GGUF".
constexpr uint32_t kUsualAlignment = 32;
constexpr uint64_t kMostKeyBytes = 65535;
constexpr uint32_t kMostGgufRank = 16;
constexpr int kMostNesting = 8;
constexpr uint64_t kBeyondAnyFile = uint64_t{1} << 56;

// After anything that is wrong it is not `ok`, and gives zeros.
class GgufReader {
 public:
  explicit GgufReader(const std::filesystem::path& path) : file_(path, std::ios::binary) {}

  [[nodiscard]] bool ok() const { return file_.good(); }
  int64_t position() { return file_.tellg(); }

  template <typename Number>
  Number Next(Number most = std::numeric_limits<Number>::max()) {
    Number number = 0;
    file_.read(reinterpret_cast<char*>(&number), sizeof number);
    if (number > most) file_.setstate(std::ios::failbit);
    return ok() ? number : 0;
  }

  std::string NextKey() {
    std::string key(Next(kMostKeyBytes), '\0');
    file_.read(key.data(), std::ssize(key));
    return key;
  }

  uint32_t NextValueType() { return Next<uint32_t>(kGgufValueBytes.size() - 1); }

  void SkipValues(uint32_t type, uint64_t count, int nesting = 0) {
    if (nesting > kMostNesting) file_.setstate(std::ios::failbit);
    if (type != kGgufString && type != kGgufArray) {
      Skip(count * kGgufValueBytes[type]);
      return;
    }
    for (uint64_t i = 0; i < count && ok(); ++i) {
      const uint32_t inner = type == kGgufArray ? NextValueType() : 0;  // A string has bytes.
      SkipValues(inner, Next(kBeyondAnyFile), nesting + 1);
    }
  }

 private:
  void Skip(uint64_t bytes) { file_.ignore(static_cast<std::streamsize>(bytes)); }

  std::ifstream file_;
};

// Returns the alignment of the tensors' bytes.
uint32_t ReadGgufMetadata(GgufReader& reader, uint64_t count) {
  uint32_t alignment = kUsualAlignment;
  for (uint64_t i = 0; i < count && reader.ok(); ++i) {
    const std::string key = reader.NextKey();
    const uint32_t type = reader.NextValueType();
    if (key == "general.alignment" && type == kGgufUint32) {
      alignment = reader.Next<uint32_t>();
    } else {
      reader.SkipValues(type, 1);
    }
  }
  return alignment;
}

// Its offset counts from the first tensor's bytes.
absl::StatusOr<CheckpointEntry> ReadGgufEntry(GgufReader& reader,
                                              const std::filesystem::path& path) {
  CheckpointEntry entry{.key = reader.NextKey(), .path = path};
  entry.shape.resize(reader.Next(kMostGgufRank));
  for (int64_t& extent : std::views::reverse(entry.shape))
    extent = static_cast<int64_t>(reader.Next(kBeyondAnyFile));
  const auto code = reader.Next<uint32_t>();
  entry.offset = static_cast<int64_t>(reader.Next(kBeyondAnyFile));

  const auto* type = std::ranges::find(kGgmlTypes, code, &GgmlType::code);
  if (type == kGgmlTypes.end())
    return CannotLoad(path, absl::StrCat(entry.key, " has the unknown type ", code));
  entry.dtype = type->dtype;
  if (type->block_elements > 1) {
    if (entry.shape.empty() || entry.shape.back() % type->block_elements != 0)
      return CannotLoad(path, absl::StrCat("the rows of ", entry.key, " are not whole blocks"));
    entry.shape.back() = entry.shape.back() / type->block_elements * type->block_bytes;
  }
  const absl::StatusOr<int64_t> bytes = WireBytes(entry.dtype, entry.shape);
  if (!bytes.ok()) return CannotLoad(path, absl::StrCat(entry.key, " is too large"));
  entry.bytes = *bytes;
  return entry;
}

}  // namespace

CheckpointEntries GgufEntriesOf(const std::filesystem::path& path) {
  GgufReader reader(path);
  if (!reader.ok()) return CannotLoad(path, std::generic_category().message(errno));
  if (reader.Next<uint32_t>() != kGgufMagic || reader.Next<uint32_t>(3) < 2)
    return CannotLoad(path, "it is no little-endian GGUF file of version 2 or 3");
  const auto count = reader.Next<uint64_t>();
  const int64_t alignment = ReadGgufMetadata(reader, reader.Next<uint64_t>());
  std::vector<CheckpointEntry> entries;
  while (entries.size() < count && reader.ok()) {
    absl::StatusOr<CheckpointEntry> entry = ReadGgufEntry(reader, path);
    if (!entry.ok()) return entry.status();
    entries.push_back(*std::move(entry));
  }
  if (!reader.ok() || alignment == 0) return CannotLoad(path, "its header is damaged or cut short");
  const int64_t start = (reader.position() + alignment - 1) / alignment * alignment;
  for (CheckpointEntry& entry : entries) entry.offset += start;
  return entries;
}

}  // namespace tilepool::client::internal
