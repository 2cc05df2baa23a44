// The limit kernel of the SYCL and OpenMP target back ends. The work is cut into steps, each the
// same fraction of every buffer, which `Lanes` items move together in `Depth` turns.
#pragma once

#include "runtime/limit.h"
#include "runtime/packed.h"
#include "runtime/registry.h"

namespace km {

// Neighbouring steps go to `Regions` distant parts of the buffers, for a CPU to prefetch in each.
template <int Lanes, int Depth, int Regions = 1, bool BypassesCache = false>
class LimitItem {
 public:
  explicit LimitItem(const km_call* call)
      : limit_(call),
        region_steps_(ceil_div(limit_.longest, kUnitBytes * Lanes * Depth * Regions)),
        sink_(static_cast<uint8_t*>(call->scratch)) {
    // Whole sectors, so that no two steps fetch or write the same one.
    constexpr int kGrain = kUnitBytes > 32 ? kUnitBytes : 32;
    const auto share = [&](int64_t bytes) {
      return int(ceil_div(bytes, steps() * kGrain) * kGrain);
    };
    for (int i = 0; i < limit_.reads; ++i) in_share_[i] = share(limit_.in_bytes[i]);
    for (int i = 0; i < limit_.writes; ++i) out_share_[i] = share(limit_.out_bytes[i]);
  }

  static KM_INLINE int lanes() { return Lanes; }
  KM_INLINE int64_t steps() const { return region_steps_ * Regions; }

  KM_INLINE void operator()(uint64_t number, int lane) const {
    const int64_t step = number % Regions * region_steps_ + number / Regions;
    Unit mixed;
    unrolled<KM_MAX_INPUTS>([&](auto i) KM_INLINE_LAMBDA {
      if (i < limit_.reads) read(mixed, limit_.in[i], limit_.in_bytes[i], in_share_[i], step, lane);
    });
    unrolled<KM_MAX_OUTPUTS>([&](auto i) KM_INLINE_LAMBDA {
      if (i < limit_.writes) {
        write(mixed, limit_.out[i], limit_.out_bytes[i], out_share_[i], step, lane);
      }
    });
    // All but never true, yet it makes items that write nothing do their reads.
    if (mixed.checksum() == 0x9E3779B9) *sink_ = 0;
  }

 private:
  using Unit = Packed<16>;
  // A lone lane is a CPU's. It takes whole cache lines, and one load fetches a line.
  enum : int { kUnitBytes = Lanes == 1 ? 64 : 16 };

  // Calls `visit(turn, offset)` for this lane's units that start before `end`.
  template <class Visit>
  static KM_INLINE void for_each_unit(int64_t end, int share, int64_t step, int lane, Visit visit) {
    const int64_t start = step * share;
    const auto length = int(greater<int64_t>(lesser<int64_t>(share, end - start), 0));
    unrolled<Depth>([&](auto turn) KM_INLINE_LAMBDA {
      const int offset = (turn * Lanes + lane) * kUnitBytes;
      if (offset < length) visit(turn, start + offset);
    });
  }

  // A read of the last unit may run into the buffer's guard.
  static KM_INLINE void read(Unit& mixed, const uint8_t* from, int64_t bytes, int share,
                             int64_t step, int lane) {
    // A GPU's lane stalls at the first use of a load, and a CPU has few registers.
    Unit loaded[Lanes > 1 ? Depth : 1];
    for_each_unit(bytes, share, step, lane, [&](auto turn, int64_t at) KM_INLINE_LAMBDA {
      loaded[Lanes > 1 ? turn.value : 0].mix_in(Unit::load(from + at));
    });
    unrolled<(Lanes > 1 ? Depth : 1)>([&](auto turn)
                                          KM_INLINE_LAMBDA { mixed.mix_in(loaded[turn]); });
  }

  static KM_INLINE void write(const Unit& mixed, uint8_t* to, int64_t bytes, int share,
                              int64_t step, int lane) {
    const int64_t whole = bytes & -int64_t{kUnitBytes};
    for_each_unit(whole, share, step, lane, [&](auto, int64_t at) KM_INLINE_LAMBDA {
      unrolled<kUnitBytes / 16>(
          [&](auto part) KM_INLINE_LAMBDA { mixed.store<BypassesCache>(to + at + 16 * part); });
    });
    if (step == 0) {
      for (int64_t at = whole + lane; at < bytes; at += Lanes) to[at] = 0;
    }
  }

  LimitCall limit_;
  int64_t region_steps_;
  uint8_t* sink_;
  int in_share_[KM_MAX_INPUTS] = {};
  int out_share_[KM_MAX_OUTPUTS] = {};
};

// No one shape is fastest in every case, so the runner times them all.
template <template <class> class Kernel, int GpuLanes, int... GpuDepths>
void add_limit_items(Registry& registry, bool is_cpu) {
  const auto add = [&](const std::string& variant, km_kernel kernel) {
    registry.add("copy_limit", variant.c_str(), kernel);
  };
  if (is_cpu) {
    add("cached", Kernel<LimitItem<1, 16>>::run);
    add("cached_four_regions", Kernel<LimitItem<1, 8, 4>>::run);
    add("streaming", Kernel<LimitItem<1, 16, 1, true>>::run);
    add("streaming_four_regions", Kernel<LimitItem<1, 8, 4, true>>::run);
  } else {
    (add("depth_" + std::to_string(GpuDepths), Kernel<LimitItem<GpuLanes, GpuDepths>>::run), ...);
  }
}

}  // namespace km
