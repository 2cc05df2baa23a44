#include "runtime/registry.h"

namespace km {

void Registry::add(const char* op, const char* variant, km_kernel kernel) {
  entries.push_back({op, variant, kernel, ""});
}

void Registry::skip(const char* op, const char* variant, const char* reason) {
  entries.push_back({op, variant, nullptr, reason});
}

void Registry::add_loop(const char* format, const char* name, km_kernel kernel, double flops) {
  loops.push_back({format, name, kernel, flops});
}

void Registry::lack_loop(const char* format) { add_loop(format, "", nullptr, 0); }

}  // namespace km
