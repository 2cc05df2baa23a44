// The kernels that one back end offers.
#pragma once

#include <string>
#include <vector>

#include "abi/kernelmark.h"

namespace km {

struct Registry {
  struct Entry {
    std::string op;
    std::string variant;
    km_kernel kernel;  // Null when the kernel cannot run here.
    std::string reason;
  };

  // A limit kernel that only computes, in one number format.
  struct Loop {
    const char* format;
    const char* name;
    km_kernel kernel;
    double flops;  // Of one call, and on a CPU of each thread.
  };

  void add(const char* op, const char* variant, km_kernel kernel);
  // Lists a kernel that this build or this machine cannot run, with the reason and the remedy.
  void skip(const char* op, const char* variant, const char* reason);
  void add_loop(const char* format, const char* name, km_kernel kernel, double flops);
  // Says that the hardware may have a faster unit for the format than any loop here uses.
  void lack_loop(const char* format);

  std::vector<Entry> entries;
  std::vector<Loop> loops;
};

}  // namespace km
