// Where the compilers that go with this program are.

#ifndef KERNELS_JIT_INSTALLATION_H_
#define KERNELS_JIT_INSTALLATION_H_

#include <filesystem>

namespace tilepool {

// The folder whose lib/ has this program's libraries: an unpacked package, or else the environment
// that built the program. Empty if that cannot be told.
std::filesystem::path Installation();

}  // namespace tilepool

#endif  // KERNELS_JIT_INSTALLATION_H_
