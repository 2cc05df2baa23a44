// Neighbouring codes, moved with the widest accesses that need no vendor header.
#pragma once

#include <utility>

#include "runtime/formats.h"

#define KM_INLINE_LAMBDA __attribute__((always_inline))

namespace km {

template <class Step, int... Index>
KM_INLINE void unrolled(Step step, std::integer_sequence<int, Index...>) {
  (step(std::integral_constant<int, Index>{}), ...);
}

// Calls `step(i)` for constants i. GCC's offload compiler unrolls loops too late to keep the arrays
// that they index in registers.
template <int Count, class Step>
KM_INLINE void unrolled(Step step) {
  unrolled(step, std::make_integer_sequence<int, Count>{});
}

#if defined(__clang__)
template <class T>
using Whole = const T;
#else
// Or GCC would load the parts one by one, and GCC 12 in PTX that does not assemble.
template <class T>
using Whole = const volatile T;
#endif

// Addresses must be multiples of the size, or of 16.
template <int Bytes>
class Packed {
 public:
  static KM_INLINE Packed load(const uint8_t* from) {
    Packed packed;
    if constexpr (Bytes <= 8) {
      packed.words_[0] = *reinterpret_cast<Whole<Word>*>(from);
    } else {
      unrolled<kWords / 2>([&](auto i) KM_INLINE_LAMBDA {
        const WordPair pair = reinterpret_cast<Whole<WordPair>*>(from)[i.value];
        packed.words_[2 * i] = pair[0];
        packed.words_[2 * i + 1] = pair[1];
      });
    }
    return packed;
  }

  template <bool BypassesCache = false>
  KM_INLINE void store(uint8_t* to) const {
    if constexpr (Bytes <= 8) {
      *reinterpret_cast<Word*>(to) = words_[0];
    } else {
      unrolled<kWords / 2>([&](auto i) KM_INLINE_LAMBDA {
        const WordPair pair{words_[2 * i], words_[2 * i + 1]};
        WordPair* place = reinterpret_cast<WordPair*>(to) + i;
#if defined(__clang__)
        if constexpr (BypassesCache) return __builtin_nontemporal_store(pair, place);
#endif
        *place = pair;
      });
    }
  }

  // With the following codes in its higher bits, which codecs ignore.
  template <int Width, int Index>
  KM_INLINE int32_t code() const {
    return int32_t(uint32_t(words_[Index * Width / 64] >> Index * Width % 64));
  }

  // The place must still be zero.
  template <int Width, int Index>
  KM_INLINE void set_code(int32_t code) {
    words_[Index * Width / 64] |= Word(Word(uint32_t(code)) << Index * Width % 64);
  }

  KM_INLINE void mix_in(const Packed& other) {
    unrolled<kWords>([&](auto i) KM_INLINE_LAMBDA { words_[i] ^= other.words_[i]; });
  }

  KM_INLINE uint64_t checksum() const {
    uint64_t sum = 0;
    unrolled<kWords>([&](auto i) KM_INLINE_LAMBDA { sum += words_[i]; });
    return sum;
  }

 private:
  using Word = std::conditional_t<(Bytes >= 8), uint64_t, Storage<Bytes * 8>>;
  using WordPair = uint64_t __attribute__((vector_size(16)));
  enum : int { kWords = Bytes / sizeof(Word) };  // GCC 12 cannot offload a static member here.

  Word words_[kWords] = {};
};

}  // namespace km
