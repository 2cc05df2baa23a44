// Each lane is a fiber. A wave runs as far as it can before the next starts, so that a missing
// barrier shows.
#include "waves.h"

#include <setjmp.h>
#include <ucontext.h>

#include <utility>

namespace emulator {
namespace {

constexpr unsigned kMostThreads = 1024;

enum class State { kReady, kExchanging, kAtBarrier, kFinished };

struct Lane {
  jmp_buf place;
  bool has_started;
  State state;
  int offered;
  int source;
  int received;
  alignas(16) char stack[32 << 10];
};

Lane lanes[kMostThreads];
jmp_buf scheduler;
void (*thread_function)(const void*);
const void* thread_context;
const char* fault;

// swapcontext would make a system call at every switch.
void pause_as(State state) {
  Lane& lane = lanes[threadIdx.x];
  lane.state = state;
  if (!_setjmp(lane.place)) _longjmp(scheduler, 1);
}

void serve() {
  while (true) {
    thread_function(thread_context);
    pause_as(State::kFinished);
  }
}

void resume(Lane& lane) {
  threadIdx.x = unsigned(&lane - lanes);
  if (_setjmp(scheduler)) return;
  if (std::exchange(lane.has_started, true)) _longjmp(lane.place, 1);
  ucontext_t start;
  getcontext(&start);
  start.uc_stack = {lane.stack, 0, sizeof lane.stack};
  makecontext(&start, serve, 0);
  setcontext(&start);
}

// Returns how many there were.
int release(Lane* first, unsigned count, State waiting) {
  int released = 0;
  for (Lane* lane = first; lane < first + count; ++lane) {
    if (lane->state == waiting) lane->state = State::kReady, ++released;
  }
  return released;
}

void run_wave(Lane* wave) {
  while (true) {
    for (int i = 0; i < kLanes; ++i) {
      if (wave[i].state == State::kReady) resume(wave[i]);
    }
    const int exchanging = release(wave, kLanes, State::kExchanging);
    if (exchanging == 0) return;
    if (exchanging < kLanes) fault = "only part of a wave took part in a shuffle";
    for (int i = 0; i < kLanes; ++i) wave[i].received = wave[wave[i].source].offered;
  }
}

}  // namespace

void run_grid(unsigned blocks, unsigned threads, void (*run_thread)(const void*),
              const void* context) {
  if (threads > kMostThreads || threads % kLanes != 0) {
    fault = "a block must be whole waves, of 1024 threads at most";
    return;
  }
  thread_function = run_thread, thread_context = context;
  gridDim.x = blocks, blockDim.x = threads;
  for (blockIdx.x = 0; blockIdx.x < blocks; ++blockIdx.x) {
    for (unsigned i = 0; i < threads; ++i) lanes[i].state = State::kReady;
    do {
      for (unsigned first = 0; first < threads; first += kLanes) run_wave(lanes + first);
    } while (release(lanes, threads, State::kAtBarrier) > 0);
  }
}

int exchange(int value, int source) {
  Lane& lane = lanes[threadIdx.x];
  lane.offered = value, lane.source = source;
  pause_as(State::kExchanging);
  return lane.received;
}

void wait_for_block() { pause_as(State::kAtBarrier); }

const char* take_fault() { return std::exchange(fault, nullptr); }

}  // namespace emulator
