// Force-included in sanitizer builds. Abseil and protobuf headers change object layouts and
// poison memory when they see a sanitizer, but the prebuilt libraries were compiled without one.
// This hides the sanitizer from those headers; the compiler still instruments all of our code.

#ifndef TOOLS_PREBUILT_ABI_H_
#define TOOLS_PREBUILT_ABI_H_

#include "absl/base/config.h"

#undef ABSL_HAVE_ADDRESS_SANITIZER
#undef ABSL_HAVE_THREAD_SANITIZER

#endif  // TOOLS_PREBUILT_ABI_H_
