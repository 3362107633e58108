#include "tests/fuzz/targets.h"

#include "tests/plans/targets.h"

namespace tilepool {

Target TargetNumber(uint8_t number) {
  // The corpus numbers the first four.
  return SampleTargets()[number % 4];
}

}  // namespace tilepool
