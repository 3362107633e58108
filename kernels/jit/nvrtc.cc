#include "kernels/jit/nvrtc.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <nvrtc.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <system_error>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/status.h"
#include "kernels/jit/digest.h"
#include "kernels/jit/file.h"
#include "kernels/jit/installation.h"
#include "kernels/jit/subprocess.h"

namespace tilepool {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kLibraryName = "libnvrtc.so.13";
constexpr std::string_view kThisProgram = "/proc/self/exe";
constexpr int64_t kMostSourceBytes = int64_t{256} << 20;

// A child's arguments are this, the library, the source's path, "cubin" or "ptx", then the flags.
constexpr std::string_view kChildMode = "--internal_nvrtc";
constexpr size_t kArgumentsBeforeFlags = 4;

// An open libnvrtc. It is never closed, because it would not free what it has allocated.
class Library {
 public:
  static absl::StatusOr<Library> Open(const fs::path& path) {
    if (void* handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)) return Library(handle);
    // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc keeps one error for each thread.
    return absl::NotFoundError(dlerror());
  }

  template <typename Function, typename... Arguments>
  absl::Status Call(const char* name, Arguments... arguments) const {
    auto* function = reinterpret_cast<Function*>(Symbol(name));
    auto* explain = reinterpret_cast<decltype(&nvrtcGetErrorString)>(Symbol("nvrtcGetErrorString"));
    if (function == nullptr || explain == nullptr) {
      return absl::NotFoundError(absl::StrCat("the library has no ", name));
    }
    const nvrtcResult result = function(arguments...);
    if (result == NVRTC_SUCCESS) return absl::OkStatus();
    return absl::InternalError(absl::StrCat(name, " failed with ", explain(result)));
  }

  [[nodiscard]] void* Symbol(const char* name) const { return dlsym(handle_, name); }

 private:
  explicit Library(void* handle) : handle_(handle) {}

  void* handle_;
};

#define CALL(library, function, ...) (library).Call<decltype(function)>(#function, __VA_ARGS__)

absl::StatusOr<std::string> VersionOf(const Library& library) {
  int major = 0;
  int minor = 0;
  RETURN_IF_ERROR(CALL(library, nvrtcVersion, &major, &minor));
  return absl::StrCat(major, ".", minor);
}

absl::StatusOr<Nvrtc> Examine(const fs::path& path) {
  ASSIGN_OR_RETURN(const Library library, Library::Open(path));
  Nvrtc nvrtc;
  ASSIGN_OR_RETURN(nvrtc.version, VersionOf(library));
  int count = 0;
  RETURN_IF_ERROR(CALL(library, nvrtcGetNumSupportedArchs, &count));
  nvrtc.architectures.resize(count);
  RETURN_IF_ERROR(CALL(library, nvrtcGetSupportedArchs, nvrtc.architectures.data()));
  Dl_info found{};
  std::error_code error;
  if (dladdr(library.Symbol("nvrtcVersion"), &found) != 0) {
    nvrtc.path = fs::canonical(found.dli_fname, error);
  }
  if (nvrtc.path.empty()) return absl::NotFoundError("its file cannot be found");
  return nvrtc;
}

absl::StatusOr<std::string> ImageOf(const Library& library, nvrtcProgram program, bool as_ptx) {
  size_t size = 0;
  RETURN_IF_ERROR(as_ptx ? CALL(library, nvrtcGetPTXSize, program, &size)
                         : CALL(library, nvrtcGetCUBINSize, program, &size));
  std::string image(size, '\0');
  RETURN_IF_ERROR(as_ptx ? CALL(library, nvrtcGetPTX, program, image.data())
                         : CALL(library, nvrtcGetCUBIN, program, image.data()));
  return image;
}

absl::StatusOr<std::string> LogOf(const Library& library, nvrtcProgram program) {
  size_t size = 0;
  RETURN_IF_ERROR(CALL(library, nvrtcGetProgramLogSize, program, &size));
  std::string log(size + 1, '\0');
  RETURN_IF_ERROR(CALL(library, nvrtcGetProgramLog, program, log.data()));
  log.resize(log.find('\0'));
  return log;
}

// C strings, as NVRTC takes them.
class Strings {
 public:
  void Add(std::string_view text) {
    pointers_.push_back(texts_.emplace_back(std::make_unique<std::string>(text))->c_str());
  }
  [[nodiscard]] int size() const { return static_cast<int>(pointers_.size()); }
  [[nodiscard]] const char* const* data() const { return pointers_.data(); }

 private:
  std::vector<std::unique_ptr<std::string>> texts_;
  std::vector<const char*> pointers_;
};

absl::Status CompileToOutput(absl::Span<const std::string_view> arguments,
                             absl::Span<const EmbeddedFile> headers) {
  const fs::path path = arguments[1];
  ASSIGN_OR_RETURN(const Library library, Library::Open(path));
  // NVRTC opens this by name alone, which finds the one beside it only if that is open already.
  ASSIGN_OR_RETURN(const std::string version, VersionOf(library));
  const absl::StatusOr<Library> builtins =
      Library::Open(path.parent_path() / absl::StrCat("libnvrtc-builtins.so.", version));

  ASSIGN_OR_RETURN(const File input, File::Open(std::string(arguments[2]), O_RDONLY));
  ASSIGN_OR_RETURN(const std::string source, input.ReadAll(kMostSourceBytes));
  Strings texts;
  Strings names;
  for (const EmbeddedFile& header : headers) {
    texts.Add(header.text);
    names.Add(header.path);
  }
  Strings flags;
  for (const std::string_view flag : arguments.subspan(kArgumentsBeforeFlags)) flags.Add(flag);

  nvrtcProgram program = nullptr;
  RETURN_IF_ERROR(CALL(library, nvrtcCreateProgram, &program, source.c_str(), "kernel.cu",
                       texts.size(), texts.data(), names.data()));
  if (const absl::Status status =
          CALL(library, nvrtcCompileProgram, program, flags.size(), flags.data());
      !status.ok()) {
    ASSIGN_OR_RETURN(const std::string log, LogOf(library, program));
    return absl::InternalError(absl::StrCat(status.message(), "\n", log));
  }
  ASSIGN_OR_RETURN(const std::string image, ImageOf(library, program, arguments[3] == "ptx"));
  return File(STDOUT_FILENO).Append(image);
}

class NvrtcCompiler final : public Compiler {
 public:
  NvrtcCompiler(fs::path library, std::vector<std::string> settings, std::string identity)
      : library_(std::move(library)),
        settings_(std::move(settings)),
        identity_(std::move(identity)) {}

  [[nodiscard]] std::string identity() const override { return identity_; }

  [[nodiscard]] absl::StatusOr<std::string> Compile(std::string_view source,
                                                    std::stop_token stop) const override {
    ASSIGN_OR_RETURN(const File input, File::InMemory(source));
    Command command{
        .arguments = {std::string(kThisProgram), std::string(kChildMode), library_, input.path()},
        .descriptors = {input.descriptor()},
        .stop = std::move(stop)};
    command.arguments.insert(command.arguments.end(), settings_.begin(), settings_.end());
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
    command.memory_limit = int64_t{1} << 62;  // A sanitizer reserves terabytes of addresses.
#endif
    absl::StatusOr<Printed> printed = RunCommand(command);
    if (printed.ok()) return std::move(printed->output);
    return absl::Status(printed.status().code(),
                        absl::StrCat("NVRTC, in ", printed.status().message()));
  }

 private:
  const fs::path library_;
  const std::vector<std::string> settings_;  // The kind of image, then the flags.
  const std::string identity_;
};

}  // namespace

absl::StatusOr<Nvrtc> Nvrtc::Find(const fs::path& library) {
  std::error_code ignored;
  const fs::path own = "/" / Installation() / "lib";
  std::vector<fs::path> candidates = {own / kLibraryName, kLibraryName,
                                      fs::path("/usr/local/cuda/lib64") / kLibraryName};
  std::string places =
      absl::StrFormat("in %s, on the loader's path or in /usr/local/cuda", own.string());
  if (!library.empty()) {
    candidates = {library};
    places = absl::StrCat("at ", library.string());
  }
  std::string rejected;
  for (const fs::path& candidate : candidates) {
    absl::StatusOr<Nvrtc> nvrtc = Examine(candidate);
    if (nvrtc.ok()) return nvrtc;
    if (fs::exists(candidate, ignored)) {
      absl::StrAppend(&rejected, "; ", candidate.string(),
                      " will not do: ", nvrtc.status().message());
    }
  }
  return absl::FailedPreconditionError(absl::StrFormat(
      "CUDA kernels need NVRTC 13, and there is no %s %s%s", kLibraryName, places, rejected));
}

absl::StatusOr<std::unique_ptr<Compiler>> MakeNvrtcCompiler(
    const Nvrtc& nvrtc, int architecture, CudaImage image, absl::Span<const EmbeddedFile> headers) {
  if (std::ranges::count(nvrtc.architectures, architecture) == 0) {
    return absl::FailedPreconditionError(
        absl::StrFormat("NVRTC %s cannot compile for sm_%d", nvrtc.version, architecture));
  }
  // Only sm_90a has wgmma, and only sm_120a and sm_121a block scales. For a cache of its own, NVRTC
  // would start the driver in every child.
  std::vector<std::string> settings = {
      image == CudaImage::kPtx ? "ptx" : "cubin",
      "-std=c++20",
      "-default-device",
      "--fmad=false",
      "--no-source-include",
      "--no-cache",
      absl::StrCat("-arch=sm_", architecture,
                   architecture == 90 || architecture / 10 == 12 ? "a" : "")};
  // NVRTC does not tell its patch level, so the size of its file stands for that.
  std::error_code ignored;
  std::string identity =
      absl::StrCat("nvrtc ", nvrtc.version, " ", fs::file_size(nvrtc.path, ignored), "\n",
                   absl::StrJoin(settings, " "), "\n", DigestOfFiles(headers));
  return std::make_unique<NvrtcCompiler>(nvrtc.path, std::move(settings), std::move(identity));
}

void ActAsNvrtcChild(absl::Span<const std::string_view> arguments,
                     absl::Span<const EmbeddedFile> headers) {
  if (arguments.size() < kArgumentsBeforeFlags || arguments[0] != kChildMode) return;
  const absl::Status status = CompileToOutput(arguments, headers);
  if (!status.ok()) absl::FPrintF(stderr, "%s\n", status.message());
  std::_Exit(status.ok() ? EXIT_SUCCESS : EXIT_FAILURE);
}

}  // namespace tilepool
