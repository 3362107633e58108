#include "kernels/jit/clang.h"

#include <mutex>
#include <string_view>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "core/status.h"
#include "kernels/jit/digest.h"
#include "kernels/jit/file.h"
#include "kernels/jit/subprocess.h"
#include "kernels/jit/toolchain.h"

namespace tilepool {
namespace {

// A folder that only clang sees, where an overlay puts the headers.
constexpr std::string_view kRoot = "/tilepool";

// To precompile a preamble takes about as long as to parse it three times.
constexpr int kUsesBeforePrecompiling = 3;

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

// The first line, if it includes a header.
std::string_view PreambleOf(std::string_view source) {
  return source.starts_with("#include") ? source.substr(0, source.find('\n') + 1) : "";
}

// What an entry is called while its source is joined to others.
std::string JoinedName(std::string_view entry, size_t part) {
  return absl::StrCat(entry, "_of_part_", part, "_");
}

std::string JoinSources(absl::Span<const std::string_view> sources,
                        absl::Span<const std::string> entries) {
  const std::string_view preamble = PreambleOf(sources.front());
  std::string text(preamble);
  for (size_t part = 0; part < sources.size(); ++part) {
    for (const std::string& entry : entries)
      absl::StrAppendFormat(&text, "#undef %1$s\n#define %1$s %2$s\n", entry,
                            JoinedName(entry, part));
    absl::StrAppendFormat(&text, "namespace part_%d {\n%s\n}\n", part,
                          sources[part].substr(preamble.size()));
  }
  return text;
}

// Compiles and links as two commands. Asked for both at once, clang would start a second copy of
// itself, which costs time and would outlive the server.
class Clang final : public Compiler {
 public:
  Clang(Toolchain toolchain, std::vector<std::string> flags, std::vector<std::string> entries,
        std::vector<File> overlay, std::string identity)
      : toolchain_(std::move(toolchain)),
        flags_(std::move(flags)),
        entries_(std::move(entries)),
        overlay_(std::move(overlay)),
        identity_(std::move(identity)) {}

  [[nodiscard]] std::string identity() const override { return identity_; }

  [[nodiscard]] absl::StatusOr<std::string> Compile(std::string_view source,
                                                    std::stop_token stop) const override {
    ASSIGN_OR_RETURN(const std::string object, MakeObject(source, {}, stop));
    return Link(object, {});
  }

  [[nodiscard]] bool CanJoin(std::string_view one, std::string_view other) const override {
    return !entries_.empty() && PreambleOf(one) == PreambleOf(other);
  }

  // Makes one object. Each link then exports one part's entries, and drops what they do not reach.
  [[nodiscard]] absl::StatusOr<std::vector<std::string>> CompileJoined(
      absl::Span<const std::string_view> sources, std::stop_token stop) const override {
    ASSIGN_OR_RETURN(
        const std::string object,
        MakeObject(JoinSources(sources, entries_),
                   {"-fvisibility=hidden", "-ffunction-sections", "-fdata-sections"}, stop));
    std::vector<std::string> libraries;
    for (size_t part = 0; part < sources.size(); ++part) {
      std::vector<std::string> flags = {"--gc-sections"};
      for (const std::string& entry : entries_) {
        // An object's table of names has those that are defined.
        if (const std::string name = JoinedName(entry, part); absl::StrContains(object, name))
          flags.push_back(absl::StrCat("--defsym=", entry, "=", name));
      }
      ASSIGN_OR_RETURN(libraries.emplace_back(), Link(object, flags));
    }
    return libraries;
  }

 private:
  struct Precompiled {
    File text;  // Clang checks that it is still there.
    File header;
  };

  struct Preamble {
    int uses = 0;
    std::shared_ptr<const Precompiled> precompiled;
  };

  [[nodiscard]] Command CommandFor(const File& input, const std::vector<std::string>& more_flags,
                                   const std::stop_token& stop) const {
    Command command{
        .arguments = {toolchain_.clang}, .descriptors = {input.descriptor()}, .stop = stop};
    std::vector<std::string>& arguments = command.arguments;
    arguments.insert(arguments.end(), flags_.begin(), flags_.end());
    arguments.insert(arguments.end(), more_flags.begin(), more_flags.end());
    arguments.insert(arguments.end(), {"-ivfsoverlay", overlay_.back().path(),
                                       absl::StrCat("-I", kRoot), input.path(), "-o", "-"});
    for (const File& file : overlay_) command.descriptors.push_back(file.descriptor());
    return command;
  }

  [[nodiscard]] absl::StatusOr<std::shared_ptr<const Precompiled>> Precompile(
      std::string_view preamble, const std::stop_token& stop) const {
    ASSIGN_OR_RETURN(File text, File::InMemory(preamble));
    ASSIGN_OR_RETURN(
        const Printed printed,
        RunCommand(CommandFor(text, {"-xc++-header", "-fpch-instantiate-templates"}, stop)));
    ASSIGN_OR_RETURN(File header, File::InMemory(printed.output));
    return std::make_shared<const Precompiled>(std::move(text), std::move(header));
  }

  // Null until the preamble has been used often enough, and while another thread precompiles it.
  [[nodiscard]] absl::StatusOr<std::shared_ptr<const Precompiled>> UsePreamble(
      std::string_view preamble, const std::stop_token& stop) const {
    if (preamble.empty()) return nullptr;
    {
      const std::scoped_lock lock(mutex_);
      Preamble& known = preambles_[preamble];
      if (known.precompiled || ++known.uses != kUsesBeforePrecompiling) return known.precompiled;
    }
    auto made = Precompile(preamble, stop);
    const std::scoped_lock lock(mutex_);
    preambles_[preamble] = {.precompiled = made.value_or(nullptr)};
    return made;
  }

  [[nodiscard]] absl::StatusOr<std::string> MakeObject(std::string_view source,
                                                       const std::vector<std::string>& more_flags,
                                                       const std::stop_token& stop) const {
    ASSIGN_OR_RETURN(const auto precompiled, UsePreamble(PreambleOf(source), stop));
    ASSIGN_OR_RETURN(const File input,
                     File::InMemory(absl::StrCat("#line 1 \"kernel.cc\"\n", source)));
    Command command = CommandFor(input, more_flags, stop);
    if (precompiled) {
      const auto& [text, header] = *precompiled;
      command.arguments.insert(command.arguments.end(), {"-include-pch", header.path()});
      command.descriptors.insert(command.descriptors.end(),
                                 {text.descriptor(), header.descriptor()});
    }
    ASSIGN_OR_RETURN(Printed compiled, RunCommand(command));
    return std::move(compiled.output);
  }

  [[nodiscard]] absl::StatusOr<std::string> Link(std::string_view object,
                                                 const std::vector<std::string>& more_flags) const {
    ASSIGN_OR_RETURN(const File input, File::InMemory(object));
    Command command{.arguments = {toolchain_.linker, "-shared", "-Bsymbolic", "--no-rosegment",
                                  "-znorelro", "--threads=1", input.path(), "-o", "-"},
                    .descriptors = {input.descriptor()}};
    command.arguments.insert(command.arguments.end(), more_flags.begin(), more_flags.end());
    ASSIGN_OR_RETURN(Printed linked, RunCommand(command));
    return std::move(linked.output);
  }

  const Toolchain toolchain_;
  const std::vector<std::string> flags_;
  const std::vector<std::string> entries_;
  const std::vector<File> overlay_;
  const std::string identity_;

  mutable std::mutex mutex_;
  mutable absl::flat_hash_map<std::string, Preamble> preambles_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Compiler>> MakeClangCompiler(std::vector<std::string> flags,
                                                            absl::Span<const EmbeddedFile> headers,
                                                            std::vector<std::string> entries) {
  flags.insert(flags.begin(),
               {"--no-default-config", "-c", "-xc++", "-std=c++20", "-fPIC", "-nostdinc",
                "-fno-exceptions", "-fno-rtti", "-fno-stack-protector", "-fintegrated-cc1",
                "-fno-asynchronous-unwind-tables", "-fno-crash-diagnostics"});
  ASSIGN_OR_RETURN(Toolchain toolchain, FindToolchain(flags));
  ASSIGN_OR_RETURN(std::vector<File> overlay, MakeOverlay(headers));
  std::string identity = IdentityOf(toolchain, flags, headers);
  return std::make_unique<Clang>(std::move(toolchain), std::move(flags), std::move(entries),
                                 std::move(overlay), std::move(identity));
}

}  // namespace tilepool
