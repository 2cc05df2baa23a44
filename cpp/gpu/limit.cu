// Moving a case's bytes and nothing else, 16 at a time. Each block takes the same fraction of every
// buffer. The best block size and depth vary with the case, so the runner times them all.
#include "gpu/elementwise.h"
#include "runtime/limit.h"
#include "runtime/registry.h"

namespace km::gpu {
namespace {

constexpr int kLookahead = 2 << 20;

template <class Byte>
struct Share {
  Byte* start;
  int64_t bytes;
  int block_bytes;

  KM_DEVICE int64_t offset(int turn) const {
    return int64_t{blockIdx.x} * block_bytes + (turn * blockDim.x + threadIdx.x) * kUnit;
  }
  KM_DEVICE bool has(int turn) const {
    return int(turn * blockDim.x + threadIdx.x) * kUnit < block_bytes && offset(turn) < bytes;
  }
};

template <int Reads, int Writes>
struct Shares {
  Share<const uint8_t> in[Reads];
  Share<uint8_t> out[Writes + 1];
  uint32_t* sink;
};

// Buffers are aligned, and a read of the last unit may run into the guard.
template <int Reads, int Writes, int Depth, bool Prefetches>
__global__ void __launch_bounds__(Depth > 2 ? 256 : 1024)
    move_bytes(const Shares<Reads, Writes> shares) {
  Words<kUnit> loaded[Reads][Depth] = {}, mixed{};
#pragma unroll
  for (int i = 0; i < Reads * Depth; ++i) {
    const auto& in = shares.in[i / Depth];
    if (in.has(i % Depth)) {
      loaded[i / Depth][i % Depth] = Words<kUnit>::load<kUnit>(in.start + in.offset(i % Depth));
    }
  }
  if constexpr (Prefetches) {
    const auto& in = shares.in[0];
    if (in.has(0) && in.offset(0) + kLookahead < in.bytes)
      prefetch(in.start + in.offset(0) + kLookahead);
  }
#pragma unroll
  for (int i = 0; i < Reads * Depth * 4; ++i) {
    mixed.word[i % 4] ^= loaded[i / 4 / Depth][i / 4 % Depth].word[i % 4];
  }
#pragma unroll
  for (int i = 0; i < Writes * Depth; ++i) {
    const auto& out = shares.out[i / Depth];
    if (!out.has(i % Depth)) continue;
    const int64_t offset = out.offset(i % Depth);
    if (offset + kUnit <= out.bytes) {
      mixed.store<kUnit>(out.start + offset);
    } else {
      mixed.store<1>(out.start + offset, int(out.bytes - offset));
    }
  }
  // All but never true, yet it makes threads that write nothing do their reads.
  if ((mixed.word[0] ^ mixed.word[1]) + (mixed.word[2] ^ mixed.word[3]) == 0x9E3779B9) {
    *shares.sink = 0;
  }
}

template <int Threads, int Depth, bool Prefetches = false, int Reads = 1, int Writes = 0>
const char* move(const km_call* call) {
  const LimitCall limit(call);
  if constexpr (Reads < KM_MAX_INPUTS && Writes == 0) {
    if (limit.reads > Reads) return move<Threads, Depth, Prefetches, Reads + 1>(call);
  }
  if constexpr (Writes < KM_MAX_OUTPUTS) {
    if (limit.writes > Writes) return move<Threads, Depth, Prefetches, Reads, Writes + 1>(call);
  }
  const int64_t blocks = ceil_div(limit.longest, Threads * Depth * kUnit);
  // Whole sectors, so that no two blocks fetch or write the same one.
  const auto block_bytes = [&](int64_t bytes) { return int(ceil_div(bytes, blocks * 32) * 32); };
  Shares<Reads, Writes> shares{{}, {}, static_cast<uint32_t*>(call->scratch)};
  for (int i = 0; i < Reads; ++i) {
    shares.in[i] = {limit.in[i], limit.in_bytes[i], block_bytes(limit.in_bytes[i])};
  }
  for (int i = 0; i < Writes; ++i) {
    shares.out[i] = {limit.out[i], limit.out_bytes[i], block_bytes(limit.out_bytes[i])};
  }
  return launch(move_bytes<Reads, Writes, Depth, Prefetches>, blocks, Threads, call, shares);
}

template <int Inputs>
struct Mix {
  static constexpr int kInputs = Inputs;
  static constexpr int kElementBytes = 2;
  static KM_DEVICE uint32_t apply(const uint32_t* words) {
    uint32_t mixed = 0;
#pragma unroll
    for (int i = 0; i < Inputs; ++i) mixed ^= words[i];
    return mixed;
  }
};

// Buffers of one length need less set-up, which tells in a kernel of two microseconds.
const char* move_alike(const km_call* call) {
  const LimitCall limit(call);
  if (!limit.is_uniform() || limit.writes != 1 || limit.reads > 3 || limit.longest % 2) {
    return move<64, 1>(call);
  }
  km_call alike = *call;
  for (int i = 0; i < limit.reads; ++i) alike.in[i] = limit.in[i];
  alike.out[0] = limit.out[0];
  alike.ints[0] = limit.longest / 2;
  return limit.reads == 1   ? tuned_map<Mix<1>>(&alike)
         : limit.reads == 2 ? tuned_map<Mix<2>>(&alike)
                            : tuned_map<Mix<3>>(&alike);
}

}  // namespace

void add_limits(Registry& registry) {
  for (const char* op : {"read_limit", "write_limit", "copy_limit"}) {
    registry.add(op, "128x1", move<128, 1>);
    registry.add(op, "256x1", move<256, 1>);
    registry.add(op, "1024x1", move<1024, 1>);
    registry.add(op, "1024x1_prefetched", move<1024, 1, true>);
    registry.add(op, "256x2", move<256, 2>);
    registry.add(op, "1024x2", move<1024, 2>);
    registry.add(op, "256x4", move<256, 4>);
    registry.add(op, "256x8", move<256, 8>);
  }
  registry.add("copy_limit", "alike", move_alike);
}

}  // namespace km::gpu
