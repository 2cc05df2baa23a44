#include "runtime/registry.h"

namespace km {

void Registry::add(const char* op, const char* variant, km_kernel kernel) {
  entries.push_back({op, variant, kernel, ""});
}

void Registry::skip(const char* op, const char* variant, const char* reason) {
  entries.push_back({op, variant, nullptr, reason});
}

}  // namespace km
