// Sharing work among threads, and keeping them where they belong while a kernel is timed.
#pragma once

#include <vector>

#include "runtime/portable.h"

namespace km {

constexpr int kMaxThreads = 1024;

struct Slice {
  int index;
  int64_t begin;
  int64_t end;
};

// Part `index` of `parts` of [0, count). Inner boundaries fall on multiples of `granule`.
KM_INLINE Slice slice_of(int64_t count, int64_t granule, int index, int parts) {
  const int64_t granules = ceil_div(count, granule);
  return {index, lesser(granules * index / parts * granule, count),
          lesser(granules * (index + 1) / parts * granule, count)};
}

// All of `threads`, or one when a fork and join would cost more than they save. Nothing between:
// libgomp ends the threads that a smaller team leaves out.
KM_INLINE int team_for(int64_t bytes, int threads) {
  return bytes >= (256 << 10) + int64_t{threads} * (64 << 10) ? threads : 1;
}

// The size that an OpenMP team can safely have.
int openmp_team(int wanted);
// For the child of a process that is known never to have started a team.
void allow_openmp_after_fork();

using TeamTask = void (*)(const void* context, int index, int team);
void run_team(int team, TeamTask task, const void* context);

// Calls `body(Slice)` on at most `team` OpenMP threads.
template <class Body>
KM_INLINE void for_each_slice(int64_t count, int64_t granule, int team, const Body& body) {
  if (team == 1) return body(Slice{0, 0, count});
  const struct Work {
    Body body;
    int64_t count;
    int64_t granule;
  } work{body, count, granule};
  const TeamTask task = [](const void* context, int index, int parts) {
    const Work& shared = *static_cast<const Work*>(context);
    shared.body(slice_of(shared.count, shared.granule, index, parts));
  };
  run_team(team, task, &work);
}

int default_threads();
void set_default_threads(int threads);

// Confines the process to `cpus` and gives each of `threads` OpenMP threads one of them.
void pin_threads(const std::vector<int>& cpus, int threads);
void unpin_threads(const std::vector<int>& cpus);
// For threads that are not OpenMP's. Does nothing unless pin_threads is in force.
void pin_this_thread(int index);
// A pool that spins on after its kernel would take a core from the next kernel.
void wait_for_idle_threads(double most_seconds);

}  // namespace km
