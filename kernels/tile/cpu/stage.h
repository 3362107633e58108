// The stage verb on a CPU: evaluates an operand over a step's box, into memory that is laid out
// for the register blocks.
//
// An operand has a **width**, the flattened axes that are its own, and a **depth**, the flattened
// reduced axes. It is evaluated in lines along whichever is cheaper. Depth is padded with zeros to
// whole words, and width to whole blocks. The planner sizes the memory, with the slack that
// writing whole lines needs.

#ifndef KERNELS_TILE_CPU_STAGE_H_
#define KERNELS_TILE_CPU_STAGE_H_

#include "kernels/tile/cpu/box.h"
#include "kernels/tile/cpu/loops.h"
#include "kernels/tile/cpu/transpose.h"
#include "kernels/tile/target.h"

namespace tilepool::tile {

// A block's worth of width, word by word of depth: panel[word][kWidth].
template <typename Word, int kWidth>
struct Panels {
  Word* base;
  i64 words;  // Of depth.

  // An odd pitch keeps the panels out of one another's cache sets. One whose width is not whole
  // lines needs room for its last line to spill over.
  TILE_INLINE Word* operator[](i64 panel) const {
    constexpr int kSpare = kWidth % kLanes == 0 ? 1 : kLanes - 1;
    return base + (panel * ((Pieces(words, kLanes) * kLanes) + kSpare) * kWidth);
  }
};

// Writes `operand` at the points of `box` on `kAxes` in a row, and then a line of zeros.
template <List kAxes, bool kPeels, typename Element>
TILE_INLINE void Evaluate(auto operand, const auto& box, auto start, Element* to) {
  constexpr i64 kAxis = kAxes.Last();
  ForEachPoint<kAxes.Outer()>(box, start, [&](auto row) TILE_LAMBDA {
    ForEachLine<List{kAxis}, kPeels>(box, row, [&](auto at, auto lanes) TILE_LAMBDA {
      const Line<Element> line = operand(at, lanes);
      // A few channels would pay for a whole line's store, across two lines of the cache.
      if (__builtin_constant_p(box[kAxis].size()) && box[kAxis].size() <= 4) {
        __builtin_memcpy(to, &line, 4 * sizeof(Element));
      } else {
        WriteLine(to + (at[kAxis] - box[kAxis].begin), line);
      }
    });
    to += box[kAxis].size();
  });
  WriteLine(to, Line<Element>{});
}

template <typename Word>
TILE_INLINE void Clear(Word* words, i64 count) {
  __builtin_memset(words, 0, count * sizeof(Word));
}

// Fills `count` panels with zeros up to a whole line of depth.
template <typename Word, int kWidth>
TILE_INLINE void PadDepth(Panels<Word, kWidth> panels, i64 count) {
  for (i64 panel = 0; panel < count && panels.words % kLanes != 0; ++panel)
    Clear(panels[panel] + (panels.words * kWidth), (-panels.words & (kLanes - 1)) * kWidth);
}

// Stages rows along their depth, `kPitch` words apart: they need no rearranging.
template <typename Leaf, List kWidth, List kDepth, int kBlock, int kPitch, bool kPeels,
          typename Word>
TILE_INLINE void StageRows(auto operand, const auto& box, auto corner, Word* rows) {
  i64 count = 0;
  ForEachPoint<kWidth>(box, corner, [&](auto at) TILE_LAMBDA {
    Evaluate<kDepth, kPeels>(operand, box, at,
                             reinterpret_cast<Leaf::Element*>(rows + (count++ * kPitch)));
  });
  Clear(rows + (count * kPitch), ((Pieces(count, kBlock) * kBlock) - count) * kPitch);
}

// Stages panels, of whole lines, from an operand that is evaluated along its depth.
template <typename Leaf, List kWidth, List kDepth, int kPitch, bool kPeels, typename Word,
          int kBlock>
TILE_INLINE void StageByDepth(auto operand, const auto& box, auto corner, Word* strip,
                              Panels<Word, kBlock> panels) {
  i64 count = 0;
  const auto flush = [&]() TILE_LAMBDA {
    const i64 first = count - kLanes;
    TransposeStrip(strip, Fixed<kPitch>(), panels.words, panels[first / kBlock] + (first % kBlock),
                   Fixed<kBlock>());
  };
  ForEachPoint<kWidth>(box, corner, [&](auto at) TILE_LAMBDA {
    Evaluate<kDepth, kPeels>(operand, box, at,
                             reinterpret_cast<Leaf::Element*>(strip + (count % kLanes * kPitch)));
    if (++count % kLanes == 0) flush();
  });
  while (count % kBlock != 0) {
    Clear(strip + (count % kLanes * kPitch), panels.words);
    if (++count % kLanes == 0) flush();
  }
}

// Packs a strip of one word's depth, whose rows are `pitch` elements apart, into each panel.
template <typename Leaf, typename Word, int kBlock>
TILE_INLINE void SpreadStrip(const typename Leaf::Element* strip, i64 pitch, i64 blocks,
                             Panels<Word, kBlock> panels, i64 word) {
  for (i64 block = 0; block < blocks; ++block) {
    TILE_UNROLL
    for (int lane = 0; lane < kBlock; lane += kLanes) {
      const auto* from = strip + (block * kBlock) + lane;
      // A block narrower than a line spills over into the next word, which is written later.
      Word* to = panels[block] + (word * kBlock) + lane;
      if constexpr (Leaf::kPerWord == 1) {
        WriteLine(to, ReadLine(from));
      } else {
        Line<u32> packed = {};
        TILE_UNROLL
        for (int i = 0; i < Leaf::kPerWord; ++i)
          packed |= Convert<u32>(ReadLine(from + (i * pitch))) << (i * 32 / Leaf::kPerWord);
        WriteLine(to, BitCast<Word>(packed));
      }
    }
  }
}

// As StageByWidth, where each line of the operand is a line of a panel, and so needs no strip.
template <i64 kAxis, List kDepth, bool kPeels, typename Word, int kBlock>
TILE_INLINE void StageLines(auto operand, const auto& box, auto corner,
                            Panels<Word, kBlock> panels) {
  const i64 width = box[kAxis].size();
  if (width % kBlock != 0) Clear(panels[width / kBlock], panels.words * kBlock);
  i64 word = 0;
  ForEachPoint<kDepth>(box, corner, [&](auto row) TILE_LAMBDA {
    Word* to = panels[0] + (word++ * kBlock);
    i64 lane = 0;
    ForEachLine<List{kAxis}, kPeels>(box, row, [&](auto at, auto lanes) TILE_LAMBDA {
      WriteLine(to + lane, operand(at, lanes));
      lane += kLanes;
      if (lane < kBlock) return;
      lane = 0;
      to += panels[1] - panels[0];
    });
  });
}

// Stages panels from an operand that is evaluated along its width.
template <typename Leaf, List kWidth, List kDepth, bool kPeels, typename Word, int kBlock>
TILE_INLINE void StageByWidth(auto operand, const auto& box, auto corner, Word* strip,
                              Panels<Word, kBlock> panels) {
  const i64 blocks = Pieces(VolumeOf<kWidth>(box), kBlock);
  const i64 pitch = (Pieces(blocks * kBlock, kLanes) + 1) * kLanes;
  auto* elements = reinterpret_cast<Leaf::Element*>(strip);
  Clear(strip, pitch);
  i64 depth = 0;
  ForEachPoint<kDepth>(box, corner, [&](auto at) TILE_LAMBDA {
    Evaluate<kWidth, kPeels>(operand, box, at, elements + (depth % Leaf::kPerWord * pitch));
    if (++depth % Leaf::kPerWord == 0)
      SpreadStrip<Leaf>(elements, pitch, blocks, panels, (depth / Leaf::kPerWord) - 1);
  });
  if (const i64 filled = depth % Leaf::kPerWord; filled != 0) {
    Clear(elements + (filled * pitch), (Leaf::kPerWord - filled) * pitch);
    SpreadStrip<Leaf>(elements, pitch, blocks, panels, depth / Leaf::kPerWord);
  }
}

}  // namespace tilepool::tile

#endif  // KERNELS_TILE_CPU_STAGE_H_
