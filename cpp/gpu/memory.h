// Moving a few bytes between memory and registers, in accesses of a chosen width.
#pragma once

#include "gpu/runtime.h"

namespace km::gpu {

// The widest access of all.
constexpr int kUnit = 16;

// The widest access that suits runs of `bytes` laid end to end.
KM_INLINE constexpr int widest_access(int bytes) { return bytes % 16 == 0 ? 16 : bytes & -bytes; }

// Makes the compiler forget where a value came from.
KM_DEVICE void do_not_optimize([[maybe_unused]] uint32_t& word) {
#if KM_SM
  asm volatile("" : "+r"(word));
#elif KM_AMD
  asm("" : "+v"(word));
#endif
}

KM_DEVICE void prefetch([[maybe_unused]] const void* address) {
#if KM_SM
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
#endif
}

// Clang reads a uint4 word by word, and does not always join the loads again.
KM_DEVICE uint4 load_unit(const uint8_t* from) {
#if KM_AMD
  using Whole = uint32_t __attribute__((vector_size(kUnit), may_alias));
  const Whole whole = *reinterpret_cast<const Whole*>(from);
  return make_uint4(whole[0], whole[1], whole[2], whole[3]);
#else
  return *reinterpret_cast<const uint4*>(from);
#endif
}

template <int Bytes>
struct Words {
  static constexpr int kCount = (Bytes + 3) / 4;
  uint32_t word[kCount];

  // Accesses that would start at or past `valid` are left out, and read as zero.
  template <int Access>
  static KM_DEVICE Words load(const uint8_t* from, int valid = Bytes) {
    Words words{};
#pragma unroll
    for (int at = 0; at < Bytes; at += Access) {
      if (at >= valid) continue;
      uint32_t* to = words.word + at / 4;
      if constexpr (Access == 16) {
        const uint4 four = load_unit(from + at);
        to[0] = four.x, to[1] = four.y, to[2] = four.z, to[3] = four.w;
      } else if constexpr (Access == 8) {
        const uint2 two = *reinterpret_cast<const uint2*>(from + at);
        to[0] = two.x, to[1] = two.y;
      } else if constexpr (Access == 4) {
        *to = *reinterpret_cast<const uint32_t*>(from + at);
      } else if constexpr (Access == 2) {
        *to |= uint32_t{*reinterpret_cast<const uint16_t*>(from + at)} << at % 4 * 8;
      } else {
        *to |= uint32_t{from[at]} << at % 4 * 8;
      }
    }
    return words;
  }

  template <int Access>
  KM_DEVICE void store(uint8_t* to, int valid = Bytes) const {
#pragma unroll
    for (int at = 0; at < Bytes; at += Access) {
      if (at >= valid) continue;
      const uint32_t* from = word + at / 4;
      if constexpr (Access == 16) {
        *reinterpret_cast<uint4*>(to + at) = make_uint4(from[0], from[1], from[2], from[3]);
      } else if constexpr (Access == 8) {
        *reinterpret_cast<uint2*>(to + at) = make_uint2(from[0], from[1]);
      } else if constexpr (Access == 4) {
        *reinterpret_cast<uint32_t*>(to + at) = *from;
      } else if constexpr (Access == 2) {
        *reinterpret_cast<uint16_t*>(to + at) = uint16_t(*from >> at % 4 * 8);
      } else {
        to[at] = uint8_t(*from >> at % 4 * 8);
      }
    }
  }
};

}  // namespace km::gpu
