// Runs a grid on one host thread, as waves of 64 lanes.
#pragma once

namespace emulator {

constexpr int kLanes = 64;

struct Index {
  unsigned x;
};
inline Index threadIdx, blockIdx, blockDim, gridDim;

void run_grid(unsigned blocks, unsigned threads, void (*run_thread)(const void*),
              const void* context);

// Offers `value` to the wave, and returns what lane `source` offered.
int exchange(int value, int source);

void wait_for_block();

// What a kernel did that a GPU leaves undefined, or null.
const char* take_fault();

}  // namespace emulator
