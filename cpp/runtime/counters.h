// Linux's performance counters.
#pragma once

#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/binding.h"

namespace km {

// A file from which to read the count, the time enabled and the time running, for a thread and
// those that it starts. Only user mode is counted, which needs no rights. Raises OSError.
inline int open_counter(uint32_t type, uint64_t event, int thread) {
  perf_event_attr wanted{};
  wanted.size = sizeof wanted;
  wanted.type = type;
  wanted.config = event;
  wanted.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
  wanted.inherit = wanted.exclude_kernel = wanted.exclude_hv = 1;
  const long file = syscall(SYS_perf_event_open, &wanted, thread, -1, -1, PERF_FLAG_FD_CLOEXEC);
  if (file < 0) {
    PyErr_SetFromErrno(PyExc_OSError);
    throw nb::python_error();
  }
  return int(file);
}

}  // namespace km
