#include <kernelmark.h>

const char* kernelmark_kernel(const km_call*) { return nullptr; }
