#include "runtime/threads.h"

#include <omp.h>
#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <fstream>
#include <string>

namespace km {
namespace {

// libgomp's threads do not survive fork(), and a team in the child would wait for them for ever.
bool forked = false;
const int fork_hook = pthread_atfork(nullptr, nullptr, [] { forked = true; });

int usable_threads = 1;

// Pool threads read these while the main thread moves on to the next case.
std::atomic<int> pinned_cpus[kMaxThreads];
std::atomic<int> pinned_count = 0;

void confine(pid_t thread, const std::vector<int>& cpus) {
  cpu_set_t set;
  CPU_ZERO(&set);
  for (int cpu : cpus) CPU_SET(cpu, &set);
  sched_setaffinity(thread, sizeof set, &set);
}

std::vector<pid_t> all_threads() {
  std::vector<pid_t> threads;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/task")) {
    threads.push_back(std::stoi(entry.path().filename()));
  }
  return threads;
}

bool is_busy_helper(pid_t thread) {
  if (thread == gettid()) return false;
  std::string stat;
  std::getline(std::ifstream("/proc/self/task/" + std::to_string(thread) + "/stat"), stat);
  const size_t name_end = stat.rfind(')');
  return name_end != std::string::npos && stat.compare(name_end, 3, ") R") == 0;
}

}  // namespace

int openmp_team(int wanted) { return forked ? 1 : wanted; }

void allow_openmp_after_fork() { forked = false; }

void run_team(int team, TeamTask task, const void* context) {
#pragma omp parallel num_threads(openmp_team(team))
  task(context, omp_get_thread_num(), omp_get_num_threads());
}

int default_threads() { return usable_threads; }

void set_default_threads(int threads) { usable_threads = threads; }

void pin_this_thread(int index) {
  if (const int count = pinned_count) confine(0, {pinned_cpus[index % count]});
}

void pin_threads(const std::vector<int>& cpus, int threads) {
  unpin_threads(cpus);
  std::copy(cpus.begin(), cpus.end(), pinned_cpus);
  pinned_count = int(cpus.size());
  omp_set_num_threads(threads);
#pragma omp parallel
  pin_this_thread(omp_get_thread_num());
  // The caller now runs on the first CPU, but keeps the whole set: threads that a kernel starts
  // inherit it, and would otherwise all share that one CPU.
  confine(0, cpus);
}

void unpin_threads(const std::vector<int>& cpus) {
  pinned_count = 0;
  for (pid_t thread : all_threads()) confine(thread, cpus);
}

void wait_for_idle_threads(double most_seconds) {
  const double deadline = omp_get_wtime() + most_seconds;
  for (pid_t thread : all_threads()) {
    while (is_busy_helper(thread) && omp_get_wtime() < deadline) sched_yield();
  }
}

}  // namespace km
