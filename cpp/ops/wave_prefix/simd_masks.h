// Whether the masks of wave_prefix form partitions.
#pragma once

#include <atomic>

#include "cpu/simd/elementwise.h"
#include "ops/wave_prefix/formula.h"
#include "runtime/registry.h"

namespace km::KM_ISA {

// Each mask must be held by its own lanes and by no others.
inline bool are_partitions(const uint32_t* masks, Slice waves) {
  using Masks = Vector<uint32_t>;
  Masks first_bits;
  for (int lane = 0; lane < kLanes; ++lane) first_bits[lane] = 1u << lane;
  Ints faults = {};
  for (const uint32_t* wave = masks + waves.begin * kWave; wave < masks + waves.end * kWave;
       wave += kWave) {
    for (uint32_t unseen = ~0u; unseen;) {
      const uint32_t mask = wave[__builtin_ctz(unseen)];
      KM_UNROLL for (int lane = 0; lane < kWave; lane += kLanes) {
        faults |= (load<Masks>(wave + lane) == mask) ^ ((first_bits << lane & mask) != 0);
      }
      unseen &= ~mask & (unseen - 1);
    }
  }
  return !any_negative((Vector<int16_t>)faults);
}

// Leaves the int64 in out[0] alone, or sets it to the first lane whose mask fits no partition.
inline const char* check_masks(const km_call* call) {
  const auto* masks = static_cast<const uint32_t*>(call->in[0]);
  const int64_t lanes = call->ints[0], body = lanes / kWave;
  std::atomic<bool> is_faulty = false;
  for_each_slice(body, 1, team_for(lanes * 8, call->threads), [&](Slice waves) {
    if (!are_partitions(masks, waves)) is_faulty = true;
  });
  for (int64_t index = is_faulty ? 0 : body * kWave; index < lanes; ++index) {
    if (!fits_partition(masks, lanes, index)) {
      *static_cast<int64_t*>(call->out[0]) = index;
      break;
    }
  }
  return nullptr;
}

inline void add_wave_prefix_simd_masks(Registry& registry) {
  registry.add("check_masks", "tuned", check_masks);
}

}  // namespace km::KM_ISA
