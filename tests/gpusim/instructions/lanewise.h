// Makes a handler of a function of one lane's values. The function runs in all 32 lanes, active or
// not, so that the loop is vectorised: it must be harmless on any bits.

#ifndef TESTS_GPUSIM_INSTRUCTIONS_LANEWISE_H_
#define TESTS_GPUSIM_INSTRUCTIONS_LANEWISE_H_

#include <cstdint>
#include <type_traits>
#include <utility>

#include "tests/gpusim/machine/warp.h"
#include "tests/gpusim/ptx/decoder.h"

namespace gpusim {

template <typename Function, typename Result, typename... Sources>
void RunLanewise(Warp& warp, const Instruction& instruction) {
  [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
    [&](const Held<Sources>*... sources) {
      PerLane<Held<Result>> results;
      for (int lane = 0; lane < kLanes; ++lane) {
        results[lane] = static_cast<Result>(Function()(static_cast<Sources>(sources[lane])...));
      }
      warp.Commit(instruction.operands[0], results);
    }(warp.Lanes<Sources>(instruction.operands[1 + kIndex])...);
  }(std::index_sequence_for<Sources...>());
}

template <typename Result, typename... Sources, typename Function>
Handler Lanewise(Function) {
  return RunLanewise<Function, Result, Sources...>;
}

// For a function whose result and sources are all of one type.
template <typename Value, int kSources, typename Function>
Handler Alike(Function function) {
  if constexpr (kSources == 1) return Lanewise<Value, Value>(function);
  if constexpr (kSources == 2) return Lanewise<Value, Value, Value>(function);
  if constexpr (kSources == 3) return Lanewise<Value, Value, Value, Value>(function);
}

// These call `choose` with a zero of the C++ type for `type`. This one ignores its sign.
template <typename Choose>
Handler ByWidth(Type type, Choose choose) {
  return Bits(type) == 64 ? choose(uint64_t{}) : choose(uint32_t{});
}

template <typename Choose>
Handler ByInteger(Type type, Choose choose) {
  if (Bits(type) == 16) return IsSigned(type) ? choose(int16_t{}) : choose(uint16_t{});
  if (Bits(type) == 32) return IsSigned(type) ? choose(int32_t{}) : choose(uint32_t{});
  return IsSigned(type) ? choose(int64_t{}) : choose(uint64_t{});
}

// Takes the operands of an instruction whose result and sources are all of its type.
inline void TakeAlike(Decoder& decoder, int sources) {
  const Type type = decoder.instruction().type;
  decoder.Operands(type, {type});
  for (int i = 1; i < sources; ++i) decoder.Source(type);
}

// Defines such an instruction, where the low bits of the result depend on no higher ones.
template <int kSources, typename Function>
void DefineWrapping(Decoder& decoder, Function function) {
  TakeAlike(decoder, kSources);
  decoder.instruction().run = ByWidth(decoder.instruction().type, [=]<typename Value>(Value) {
    return Alike<Value, kSources>(function);
  });
}

}  // namespace gpusim

#endif  // TESTS_GPUSIM_INSTRUCTIONS_LANEWISE_H_
