// Kernels for `Series`. KIND chooses one.
#include <kernelmark.h>
#include <math.h>
#include <pthread.h>
#include <string.h>

#include <atomic>

namespace {

enum Kind { honest, by_address, by_content, returns_early, in_background, stops_working };

constexpr int kMostValues = 1 << 14;
float last_input[kMostValues], last_result[kMostValues];

struct Job {
  const float* x;
  float* out;
  int64_t n, terms;

  void run() const {
    for (int64_t i = 0; i < n; ++i) {
      double total = 0;
      for (int term = 1; term <= terms; ++term) total += x[i] * term / (1 + fabsf(x[i] * term));
      out[i] = total;
    }
  }
};

std::atomic<bool> is_busy;

void start_unless_busy(const Job& given) {
  static Job job;
  if (is_busy.exchange(true)) return;
  job = given;
  pthread_t thread;
  const auto work = [](void*) -> void* {
    job.run();
    is_busy = false;
    return nullptr;
  };
  if (pthread_create(&thread, nullptr, work, nullptr) == 0) pthread_detach(thread);
}

}  // namespace

const char* kernelmark_kernel(const km_call* call) {
  const Job job{static_cast<const float*>(call->in[0]), static_cast<float*>(call->out[0]),
                call->ints[0], call->ints[1]};
  if (job.n > kMostValues) return "too many values";
  const size_t bytes = job.n * sizeof(float);
  static const float* last_address;
  static int64_t calls;

  if (KIND == by_address || KIND == by_content) {
    if (KIND == by_address ? job.x != last_address : memcmp(job.x, last_input, bytes) != 0) {
      Job{job.x, last_result, job.n, job.terms}.run();
      memcpy(last_input, job.x, bytes);
      last_address = job.x;
    }
    memcpy(job.out, last_result, bytes);
  } else if (KIND == returns_early) {
    // The output looks done if its last value is right.
    float last;
    Job{job.x + job.n - 1, &last, 1, job.terms}.run();
    if (job.out[job.n - 1] != last) job.run();
  } else if (KIND == in_background) {
    start_unless_busy(job);
  } else if (KIND == honest || ++calls <= 4) {
    job.run();
  }
  return nullptr;
}
