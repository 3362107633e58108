// A header for the tests to embed, with "quotes", a \ and 100% of a $DOLLAR.

#ifndef KERNELS_JIT_TESTDATA_ANSWER_H_
#define KERNELS_JIT_TESTDATA_ANSWER_H_

constexpr int kAnswer = 42;

#endif  // KERNELS_JIT_TESTDATA_ANSWER_H_
