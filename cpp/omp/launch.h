// The two ways in which work is offloaded. Each calls `body.finish(body.start(index))` for every
// index below `body.count()`. `naive_for` is the textbook construct, with all left to the runtime.
#pragma once

#include <omp.h>

#include "runtime/device_library.h"
#include "runtime/portable.h"

namespace km::device {

struct Selected {
  int number;
  bool is_cpu;
};

extern Selected selected;

void add_limits(Registry& registry);

#if defined(__clang__)

constexpr int kRunsInFlight = 1;

template <class Body>
const char* naive_for(const km_call* call, const Body body) {
  if (is_support_query(call)) return nullptr;
  const int64_t count = body.count();
#pragma omp target teams distribute parallel for device(selected.number) firstprivate(body)
  for (int64_t index = 0; index < count; ++index) body.finish(body.start(index));
  return nullptr;
}

template <class Body>
const char* tuned_for(const km_call* call, const Body& body) {
  return naive_for(call, body);
}

#else

// Nothing is inlined into a simd loop: GCC 12 keeps the variables in memory then, or crashes.
template <class Body>
__attribute__((noinline)) void run_once(const Body& body, int64_t index) {
  body.finish(body.start(index));
}

// For GCC a thread is a whole warp, and only `simd` reaches its lanes.
template <class Body>
const char* naive_for(const km_call* call, const Body body) {
  if (is_support_query(call)) return nullptr;
  const int64_t count = body.count();
#pragma omp target teams distribute parallel for simd device(selected.number) firstprivate(body)
  for (int64_t index = 0; index < count; ++index) run_once(body, index);
  return nullptr;
}

// libgomp allocates device memory for a region's arguments, and each allocation frees the warps'
// stacks if they take over 128 MiB. So the body travels in this, and the region has no arguments.
constexpr int kArgumentWords = 32;
#pragma omp declare target
extern uint64_t argument_buffer[kArgumentWords];
#pragma omp end declare target

// Only some eight warps fit on a unit, so each hides its own latency, with larger items and by
// starting one item ahead.
constexpr int kRunsInFlight = 2;

template <class Body>
__attribute__((noinline)) void run_lane(int64_t lane, int64_t lanes) {
  const auto body = *reinterpret_cast<const Body*>(argument_buffer);
  const int64_t count = body.count();
  if (lane >= count) return;
  auto next = body.start(lane);
  for (int64_t index = lane; index < count; index += lanes) {
    const auto current = next;
    if (index + lanes < count) next = body.start(index + lanes);
    body.finish(current);
  }
}

template <class Body>
const char* tuned_for(const km_call* call, const Body& body) {
  if (is_support_query(call)) return nullptr;
  static_assert(sizeof body <= sizeof argument_buffer);
  __builtin_memcpy(argument_buffer, &body, sizeof body);
#pragma omp target update device(selected.number) to(argument_buffer)
  // As many teams of one warp as fit at once. `parallel`, or `thread_limit` on `teams`, would have
  // each team call malloc, which the device serves one at a time in 3 us each.
#pragma omp target device(selected.number) thread_limit(1)
#pragma omp teams
  {
    const int64_t lanes = omp_get_num_teams() * 32;
#pragma omp distribute simd
    for (int64_t lane = 0; lane < lanes; ++lane) run_lane<Body>(lane, lanes);
  }
  return nullptr;
}

#endif

}  // namespace km::device
