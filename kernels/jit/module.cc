#include "kernels/jit/module.h"

#include <dlfcn.h>

#include <atomic>
#include <cstdint>
#include <string>

#include "absl/strings/str_cat.h"
#include "core/status.h"
#include "kernels/jit/file.h"

namespace tilepool {
namespace {

// As it is linked, a module takes two of the 65,530 mappings that Linux allows a process by
// default. Once those run out, so do malloc and threads.
constexpr int kMostLoaded = 20'000;
std::atomic<int> loaded = 0;

// Given a path that it has seen, dlopen returns the library that it loaded then, and descriptor
// numbers recur. So each path spells out a serial number, in steps that lead nowhere.
std::string UniquePathOf(const File& file) {
  static std::atomic<uint64_t> next_serial = 1;
  std::string path;
  for (uint64_t bits = next_serial++; bits != 0; bits /= 2) path += bits % 2 == 1 ? "/." : "//.";
  return path + file.path();
}

}  // namespace

absl::StatusOr<std::shared_ptr<const Module>> Module::Load(std::string_view shared_object) {
  if (loaded >= kMostLoaded) {
    return absl::ResourceExhaustedError(
        absl::StrCat("the server has reached its limit of ", kMostLoaded, " loaded kernels"));
  }
  ASSIGN_OR_RETURN(const File file, File::InMemory(shared_object));
  void* library = dlopen(UniquePathOf(file).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc keeps one error for each thread.
    return absl::InternalError(absl::StrCat("cannot load a kernel: ", dlerror()));
  }
  ++loaded;
  return std::shared_ptr<const Module>(new Module(library));
}

Module::~Module() {
  dlclose(library_);
  --loaded;
}

void* Module::Symbol(const char* name) const { return dlsym(library_, name); }

}  // namespace tilepool
