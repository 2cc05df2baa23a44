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

  void add(const char* op, const char* variant, km_kernel kernel);
  // Lists a kernel that this build or this machine cannot run, with the reason and the remedy.
  void skip(const char* op, const char* variant, const char* reason);

  std::vector<Entry> entries;
};

}  // namespace km
