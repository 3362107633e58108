// Lanes that have parted meet again if those with the least rank always run first.

#ifndef TESTS_GPUSIM_PTX_RECONVERGE_H_
#define TESTS_GPUSIM_PTX_RECONVERGE_H_

#include <vector>

#include "tests/gpusim/ptx/kernel.h"

namespace gpusim {

// Ranks each instruction before those it leads to, and all of a loop before what follows it. The
// order of the text will not do, since compilers put rare paths last.
void RankForReconvergence(std::vector<Instruction>& instructions);

}  // namespace gpusim

#endif  // TESTS_GPUSIM_PTX_RECONVERGE_H_
