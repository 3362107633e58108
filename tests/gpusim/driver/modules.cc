#include "tests/gpusim/driver/modules.h"

#include <unistd.h>

#include <cstring>
#include <span>
#include <string_view>
#include <utility>

#include "tests/gpusim/driver/context.h"
#include "tests/gpusim/machine/cluster.h"
#include "tests/gpusim/machine/global_memory.h"
#include "tests/gpusim/ptx/module.h"

namespace gpusim {
namespace {

constexpr int kDefaultSharedBytes = 48 << 10;

bool Mentions(const char* text, const std::string& word) {
  return !word.empty() && std::strstr(text, word.c_str()) != nullptr;
}

// Launches share this, so that a module may be unloaded before they run.
struct Code {
  explicit Code(const char* text)
      : module(text),
        faults(Mentions(text, GetSettings().fault_ptx)),
        hangs(Mentions(text, GetSettings().hang_ptx)) {}
  Code(const Code&) = delete;
  Code& operator=(const Code&) = delete;
  ~Code() {
    for (const Variable& variable : module.variables) GlobalMemory::Get().Free(variable.address);
  }

  Module module;
  const bool faults;
  const bool hangs;
};

struct Entry {
  Context* context;
  std::shared_ptr<Code> code;
  Kernel kernel;
  int most_dynamic_shared_bytes = 0;
};

using Entries = Handles<CUfunction, Entry>;
using LoadedModule = std::map<std::string_view, CUfunction>;
using Modules = Handles<CUmodule, LoadedModule>;

void CheckRunnable(const Module& module, const Model& model) {
  const auto [architecture, specific] = module.target;
  if (architecture > model.architecture || (specific && architecture != model.architecture)) {
    Fail(CUDA_ERROR_NO_BINARY_FOR_GPU, "sm_%d cannot run PTX for sm_%d%s", model.architecture,
         architecture, specific ? "a" : "");
  }
  // CUDA 13 brought PTX 9, and CUDA 12 PTX 8.
  if (module.version / 10 > GetSettings().driver_version / 1000 - 4) {
    Fail(CUDA_ERROR_UNSUPPORTED_PTX_VERSION, "PTX %d.%d is newer than the driver",
         module.version / 10, module.version % 10);
  }
}

uint64_t PlaceVariable(const Declaration& declaration, int device) {
  Require(declaration.bytes > 0, "a variable has no size");
  const std::shared_ptr<Allocation> allocation =
      GlobalMemory::Get().Allocate(device, declaration.bytes);
  uint8_t* data = allocation->Data(allocation->address());
  std::memset(data, 0, declaration.bytes);
  std::memset(allocation->Written(allocation->address()), 1, declaration.bytes);
  for (const Number& value : declaration.values) {
    const uint64_t bits = value.As(declaration.type);
    std::memcpy(data, &bits, Bytes(declaration.type));
    data += Bytes(declaration.type);
  }
  return allocation->address();
}

CUmodule Load(const void* image) {
  Context& context = Current();
  const auto* text = static_cast<const char*>(image);
  Require(text != nullptr, "the image is null");
  if (std::strncmp(text, "\177ELF", 4) == 0 || std::strncmp(text, "\x50\xed\x55\xba", 4) == 0) {
    Fail(CUDA_ERROR_INVALID_IMAGE, "the simulator runs PTX, not a cubin: set TILEPOOL_LOAD_PTX=1");
  }
  const auto code = std::make_shared<Code>(text);
  CheckRunnable(code->module, context.model);
  for (Variable& variable : code->module.variables) {
    if (variable.space == Space::kGlobal)
      variable.address = PlaceVariable(variable.declaration, context.ordinal);
  }
  const auto loaded = std::make_shared<LoadedModule>();
  for (const auto& [name, function] : code->module.functions) {
    if (!function.is_entry) continue;
    auto entry = std::make_shared<Entry>(Entry{&context, code, DecodeKernel(code->module, name)});
    entry->most_dynamic_shared_bytes = kDefaultSharedBytes - entry->kernel.static_shared_bytes;
    (*loaded)[name] = Entries::Add(std::move(entry));
  }
  return Modules::Add(loaded);
}

void CheckLimits(const Launch& launch, const Entry& entry) {
  const auto [x, y, z] = launch.block;
  const uint64_t threads = uint64_t{x} * y * z;
  Require(
      launch.grid[0] - 1 < 0x7fffffff && launch.grid[1] - 1 < 65535 && launch.grid[2] - 1 < 65535,
      "a grid has 1 to 2^31 - 1 blocks along x, and 1 to 65535 along y and z");
  Require(x <= 1024 && y <= 1024 && z <= 64 && threads - 1 < 1024,
          "a block has 1 to 1024 threads, and up to 64 along z");
  Require(std::cmp_less_equal(threads, entry.kernel.most_threads),
          "the block exceeds the kernel's .maxntid");
  Require(entry.kernel.required_block[0] == 0 || launch.block == entry.kernel.required_block,
          "the block is not the kernel's .reqntid");
  if (launch.grid[0] % entry.kernel.cluster_blocks != 0)
    Fail(CUDA_ERROR_INVALID_CLUSTER_SIZE, "the grid does not have whole clusters");
  Require(entry.kernel.cluster_blocks * RoundUp(threads, kLanes) <= 1024,
          "a cluster of over 32 warps is not simulated");
  if (std::cmp_greater(launch.shared_bytes, entry.most_dynamic_shared_bytes)) {
    Fail(CUDA_ERROR_INVALID_VALUE,
         "%u bytes of dynamic shared memory exceed the function's limit of %d", launch.shared_bytes,
         entry.most_dynamic_shared_bytes);
  }
}

// Only an assembler knows, so this is the most that a full block could have. Threads get theirs in
// eights.
int RegistersOf(const Kernel& kernel) {
  if (GetSettings().registers > 0) return GetSettings().registers;
  return std::min(255, 65536 / kernel.most_threads / 8 * 8);
}

// So that a process that starts again is healthy.
bool UseUp(const std::string& file) { return !file.empty() && unlink(file.c_str()) == 0; }

}  // namespace

Launch MakeLaunch(const CUlaunchConfig& config, CUfunction function, void** arguments,
                  void** extra) {
  const Context& context = Current();
  const std::shared_ptr<Entry>& entry = Entries::Get(function);
  if (entry->context != &context)
    Fail(CUDA_ERROR_INVALID_HANDLE, "the function is another context's");
  const Kernel& kernel = entry->kernel;
  Launch launch{{entry, &kernel},
                context.ordinal,
                {config.gridDimX, config.gridDimY, config.gridDimZ},
                {config.blockDimX, config.blockDimY, config.blockDimZ},
                config.sharedMemBytes,
                std::vector<uint8_t>(kernel.parameter_bytes)};
  for (const CUlaunchAttribute& attribute : std::span(config.attrs, config.numAttrs)) {
    Require(attribute.id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
            "the attribute is not simulated");
    launch.starts_early = attribute.value.programmaticStreamSerializationAllowed != 0;
  }
  launch.registers = RegistersOf(kernel);
  launch.is_made_to_fault = entry->code->faults;
  launch.is_made_to_hang = entry->code->hangs;
  CheckLimits(launch, *entry);
  Require(!extra && (arguments || kernel.parameters.empty()),
          "the arguments must be in kernelParams");
  for (size_t i = 0; i < kernel.parameters.size(); ++i) {
    std::memcpy(&launch.parameters[kernel.parameters[i].offset], arguments[i],
                kernel.parameters[i].bytes);
  }
  return launch;
}

void Enqueue(Stream& stream, Launch launch) {
  static uint64_t launches = 0;
  const Settings& settings = GetSettings();
  const bool may_fail = settings.fault_device < 0 || settings.fault_device == launch.device;
  if (may_fail && (launch.is_made_to_hang || UseUp(settings.hang_file))) {
    stream.Enqueue({.never_ends = true});
  } else if (may_fail && (++launches == settings.fault_launch || launch.is_made_to_fault ||
                          UseUp(settings.fault_file))) {
    stream.Enqueue({.work = [] { Fail(CUDA_ERROR_ILLEGAL_ADDRESS, "injected fault"); }});
  } else {
    stream.Enqueue({.work = [launch = std::move(launch)]() mutable { RunLaunch(launch); }});
  }
}

extern "C" {

CUresult cuModuleLoadData(CUmodule* handle, const void* image) {
  return Call(__func__, [&] { *handle = Load(image); });
}

// The options steer a compiler, and there is none.
CUresult cuModuleLoadDataEx(CUmodule* handle, const void* image, unsigned, CUjit_option*, void**) {
  return Call(__func__, [&] { *handle = Load(image); });
}

CUresult cuModuleUnload(CUmodule handle) {
  return Call(__func__, [&] {
    Current();
    for (const auto& [name, entry] : *Modules::Get(handle)) Entries::Remove(entry);
    Modules::Remove(handle);
  });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule handle, const char* name) {
  return Call(__func__, [&] {
    Current();
    const LoadedModule& module = *Modules::Get(handle);
    if (!module.contains(name)) Decline(CUDA_ERROR_NOT_FOUND);
    *function = module.at(name);
  });
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  return Call(__func__, [&] {
    Current();
    Entry& entry = *Entries::Get(function);
    if (attribute == CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT) {
      Require(value >= -1 && value <= 100, "the carve-out is no percentage");
      return;
    }
    Require(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
            "the attribute is not simulated");
    Require(value >= 0 && value <= entry.context->model.most_shared_bytes() -
                                       entry.kernel.static_shared_bytes,
            "the device has less shared memory");
    entry.most_dynamic_shared_bytes = value;
  });
}

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction function) {
  return Call(__func__, [&] {
    Current();
    const Entry& entry = *Entries::Get(function);
    const std::map<CUfunction_attribute, int> values = {
        {CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, entry.kernel.most_threads},
        {CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, entry.kernel.static_shared_bytes},
        {CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, entry.kernel.local_bytes},
        {CU_FUNC_ATTRIBUTE_NUM_REGS, RegistersOf(entry.kernel)},
        {CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, entry.most_dynamic_shared_bytes},
    };
    Require(values.contains(attribute), "the attribute is not simulated");
    *value = values.at(attribute);
  });
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream_handle, void** arguments, void** extra) {
  const CUlaunchConfig config = {grid_x,  grid_y,       grid_z,        block_x, block_y,
                                 block_z, shared_bytes, stream_handle, nullptr, 0};
  return Call(__func__, [&] {
    Enqueue(StreamOf(stream_handle), MakeLaunch(config, function, arguments, extra));
  });
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction function, void** arguments,
                          void** extra) {
  return Call(__func__, [&] {
    Enqueue(StreamOf(config->hStream), MakeLaunch(*config, function, arguments, extra));
  });
}

}  // extern "C"

}  // namespace gpusim
