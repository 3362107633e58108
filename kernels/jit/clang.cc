#include "kernels/jit/clang.h"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <string_view>
#include <system_error>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "core/status.h"
#include "kernels/jit/digest.h"
#include "kernels/jit/file.h"
#include "kernels/jit/installation.h"
#include "kernels/jit/subprocess.h"

namespace tilepool {
namespace {

namespace fs = std::filesystem;

constexpr int kOldestVersion = 22;

// A folder that only clang sees, where an overlay puts the headers.
constexpr std::string_view kRoot = "/tilepool";

struct Toolchain {
  std::string clang;
  std::string linker;
  std::string description;  // Its version, and the processor that the flags select.
};

std::vector<fs::path> FoldersToSearch() {
  // A package keeps its clang out of bin/, where it would hide the user's.
  std::vector<fs::path> folders = {Installation() / "libexec", Installation() / "bin"};
  // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing here changes the environment.
  if (const char* path = std::getenv("PATH")) {
    for (const std::string_view folder : absl::StrSplit(path, ':')) folders.emplace_back(folder);
  }
  std::erase_if(folders, [](const fs::path& folder) { return !folder.is_absolute(); });
  return folders;
}

// `report` is what `clang -###` printed.
absl::StatusOr<std::string> Describe(std::string_view report) {
  using Halves = std::pair<std::string_view, std::string_view>;
  const Halves banner = absl::StrSplit(report, absl::MaxSplits("clang version ", 1));
  const std::string_view version = banner.second.substr(0, banner.second.find('\n'));
  int major = 0;
  if (!absl::SimpleAtoi(version.substr(0, version.find('.')), &major) || major < kOldestVersion) {
    return absl::FailedPreconditionError(absl::StrFormat("its version is \"%s\"", version));
  }
  std::string description(version);
  std::string_view previous;
  for (const std::string_view word : absl::StrSplit(report, "\" \"")) {
    if (previous == "-triple" || previous == "-tune-cpu" || previous.starts_with("-target-")) {
      absl::StrAppend(&description, " ", word);
    }
    previous = word;
  }
  return description;
}

absl::StatusOr<Toolchain> Examine(const fs::path& clang, const std::vector<std::string>& flags) {
  std::error_code ignored;
  fs::path linker = clang.parent_path() / "ld.lld";
  if (!fs::exists(linker, ignored)) linker = fs::canonical(clang, ignored).parent_path() / "ld.lld";
  if (!fs::exists(linker, ignored)) return absl::NotFoundError("it has no ld.lld next to it");

  Command command{.arguments = {clang, "-###", "/dev/null"}};
  command.arguments.insert(command.arguments.begin() + 1, flags.begin(), flags.end());
  ASSIGN_OR_RETURN(const Printed printed, RunCommand(command));
  ASSIGN_OR_RETURN(std::string description, Describe(printed.diagnostics));
  return Toolchain{.clang = clang, .linker = linker, .description = std::move(description)};
}

absl::StatusOr<Toolchain> FindToolchain(const std::vector<std::string>& flags) {
  std::string rejected;
  for (const fs::path& folder : FoldersToSearch()) {
    for (const fs::path& clang :
         {folder / "clang", folder / absl::StrCat("clang-", kOldestVersion)}) {
      if (access(clang.c_str(), X_OK) != 0) continue;
      absl::StatusOr<Toolchain> toolchain = Examine(clang, flags);
      if (toolchain.ok()) return toolchain;
      absl::StrAppend(&rejected, "\n", clang.string(),
                      " will not do: ", toolchain.status().message());
    }
  }
  return absl::FailedPreconditionError(
      absl::StrFormat("CPU kernels need clang %d or later with ld.lld, and there is none in %s or "
                      "on PATH%s",
                      kOldestVersion, Installation().string(), rejected));
}

// Copies the headers to files in memory. The last file is the overlay that gives them their paths.
absl::StatusOr<std::vector<File>> MakeOverlay(absl::Span<const EmbeddedFile> headers) {
  std::vector<File> files;
  std::vector<std::string> entries;
  for (const EmbeddedFile& header : headers) {
    ASSIGN_OR_RETURN(File file, File::InMemory(header.text));
    entries.push_back(
        absl::StrFormat(R"({"type": "file", "name": "%s/%s", "external-contents": "%s"})", kRoot,
                        header.path, file.path()));
    files.push_back(std::move(file));
  }
  const std::string text =
      absl::StrFormat(R"({"version": 0, "use-external-names": false, "roots": [%s]})",
                      absl::StrJoin(entries, ", "));
  ASSIGN_OR_RETURN(File overlay, File::InMemory(text));
  files.push_back(std::move(overlay));
  return files;
}

std::string IdentityOf(const Toolchain& toolchain, const std::vector<std::string>& flags,
                       absl::Span<const EmbeddedFile> headers) {
  return absl::StrCat("clang ", toolchain.description, "\n", absl::StrJoin(flags, " "), "\n",
                      DigestOfFiles(headers));
}

// Compiles and links as two commands. Asked for both at once, clang would start a second copy of
// itself, which costs time and would outlive the server.
class Clang final : public Compiler {
 public:
  Clang(Toolchain toolchain, std::vector<std::string> flags, std::vector<File> overlay,
        std::string identity)
      : toolchain_(std::move(toolchain)),
        flags_(std::move(flags)),
        overlay_(std::move(overlay)),
        identity_(std::move(identity)) {}

  [[nodiscard]] std::string identity() const override { return identity_; }

  [[nodiscard]] absl::StatusOr<std::string> Compile(std::string_view source,
                                                    std::stop_token stop) const override {
    ASSIGN_OR_RETURN(const File input,
                     File::InMemory(absl::StrCat("#line 1 \"kernel.cc\"\n", source)));
    ASSIGN_OR_RETURN(const Printed compiled, RunCommand(CompileCommand(input, std::move(stop))));
    ASSIGN_OR_RETURN(const File object, File::InMemory(compiled.output));
    ASSIGN_OR_RETURN(Printed linked, RunCommand(LinkCommand(object)));
    return std::move(linked.output);
  }

 private:
  [[nodiscard]] Command CompileCommand(const File& input, std::stop_token stop) const {
    Command command{.arguments = {toolchain_.clang, "-ivfsoverlay", overlay_.back().path(),
                                  absl::StrCat("-I", kRoot), input.path(), "-o", "-"},
                    .descriptors = {input.descriptor()},
                    .stop = std::move(stop)};
    command.arguments.insert(command.arguments.begin() + 1, flags_.begin(), flags_.end());
    for (const File& file : overlay_) command.descriptors.push_back(file.descriptor());
    return command;
  }

  [[nodiscard]] Command LinkCommand(const File& object) const {
    return {.arguments = {toolchain_.linker, "-shared", "-Bsymbolic", "--no-rosegment", "-znorelro",
                          "--threads=1", object.path(), "-o", "-"},
            .descriptors = {object.descriptor()}};
  }

  const Toolchain toolchain_;
  const std::vector<std::string> flags_;
  const std::vector<File> overlay_;
  const std::string identity_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Compiler>> MakeClangCompiler(
    std::vector<std::string> flags, absl::Span<const EmbeddedFile> headers) {
  flags.insert(flags.begin(),
               {"--no-default-config", "-c", "-xc++", "-std=c++20", "-fPIC", "-nostdinc",
                "-fno-exceptions", "-fno-rtti", "-fno-stack-protector", "-fintegrated-cc1",
                "-fno-asynchronous-unwind-tables", "-fno-crash-diagnostics"});
  ASSIGN_OR_RETURN(Toolchain toolchain, FindToolchain(flags));
  ASSIGN_OR_RETURN(std::vector<File> overlay, MakeOverlay(headers));
  std::string identity = IdentityOf(toolchain, flags, headers);
  return std::make_unique<Clang>(std::move(toolchain), std::move(flags), std::move(overlay),
                                 std::move(identity));
}

}  // namespace tilepool
