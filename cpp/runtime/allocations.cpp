// Counts what a process asks malloc for. It is preloaded only into the workers of `--explain`,
// which are never timed.
#include <dlfcn.h>
#include <stddef.h>
#include <stdint.h>

#define KM_EXPORT extern "C" __attribute__((visibility("default")))

namespace {

uint64_t bytes_asked, times_asked;

// Calls the function of that name that this library hides. An older dlsym itself asks for memory,
// and makes do without.
template <auto Own, class... Arguments>
auto pass_on(const char* name, size_t bytes, Arguments... arguments) {
  static decltype(Own) next;
  static __thread __attribute__((tls_model("initial-exec"))) volatile bool is_looking;
  if (!next && !is_looking) {
    is_looking = true;
    next = reinterpret_cast<decltype(Own)>(dlsym(RTLD_NEXT, name));
    is_looking = false;
  }
  __atomic_fetch_add(&bytes_asked, bytes, __ATOMIC_RELAXED);
  __atomic_fetch_add(&times_asked, 1, __ATOMIC_RELAXED);
  return next ? next(arguments...) : decltype(next(arguments...)){};
}

}  // namespace

KM_EXPORT uint64_t km_allocated_bytes() { return __atomic_load_n(&bytes_asked, __ATOMIC_RELAXED); }
KM_EXPORT uint64_t km_allocations() { return __atomic_load_n(&times_asked, __ATOMIC_RELAXED); }

KM_EXPORT void* malloc(size_t size) { return pass_on<malloc>(__func__, size, size); }
KM_EXPORT void* calloc(size_t count, size_t size) {
  return pass_on<calloc>(__func__, count * size, count, size);
}
KM_EXPORT void* realloc(void* old, size_t size) {
  return pass_on<realloc>(__func__, size, old, size);
}
KM_EXPORT void* memalign(size_t alignment, size_t size) {
  return pass_on<memalign>(__func__, size, alignment, size);
}
KM_EXPORT void* aligned_alloc(size_t alignment, size_t size) {
  return pass_on<aligned_alloc>(__func__, size, alignment, size);
}
KM_EXPORT int posix_memalign(void** result, size_t alignment, size_t size) {
  return pass_on<posix_memalign>(__func__, size, result, alignment, size);
}
