// The instruction set. Each function reads one family's modifiers and operands, and picks a
// handler.

#ifndef TESTS_GPUSIM_INSTRUCTIONS_INSTRUCTIONS_H_
#define TESTS_GPUSIM_INSTRUCTIONS_INSTRUCTIONS_H_

#include "tests/gpusim/ptx/decoder.h"

namespace gpusim {

// Any instruction but a branch or a call.
void DecodeInstruction(Decoder& decoder);

// These return false if the instruction's name is not one of theirs.
bool DecodeBits(Decoder& decoder);
bool DecodeComparison(Decoder& decoder);
bool DecodeCollective(Decoder& decoder);
bool DecodeMove(Decoder& decoder);

// These two have names in common.
bool DecodeInteger(Decoder& decoder);
bool DecodeFloating(Decoder& decoder);

void DecodeConvert(Decoder& decoder);
void DecodeLoadOrStore(Decoder& decoder);
void DecodeAtomic(Decoder& decoder);
void DecodeBarrier(Decoder& decoder);
void DecodeFence(Decoder& decoder);
void DecodeBlockScaled(Decoder& decoder);  // An mma, less its first modifiers.
void DecodeMapAddress(Decoder& decoder);
void DecodeMbarrier(Decoder& decoder);
void DecodeCopy(Decoder& decoder);
void DecodeBulkCopy(Decoder& decoder);
void DecodeMatrixMove(Decoder& decoder);
void DecodeMma(Decoder& decoder);
void DecodeWgmma(Decoder& decoder);

// The types of D, A and B, for mma and wgmma alike.
void TakeProductTypes(Decoder& decoder);

// Modifiers that change only how caches behave. Returns whether a cache policy is an operand.
bool TakeCacheHints(Decoder& decoder);

void DoNothing(Warp& warp, const Instruction& instruction);

// Makes the handler run with the instruction's rounding, flushing and saturation.
void ApplyFloatModes(Instruction& instruction);

}  // namespace gpusim

#endif  // TESTS_GPUSIM_INSTRUCTIONS_INSTRUCTIONS_H_
