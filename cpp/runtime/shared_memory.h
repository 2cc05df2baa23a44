// Host memory that several processes map, as NumPy arrays of bytes.
//
// System V segments are used because neither `ulimit -f` nor the size of /dev/shm limits them, and
// because Linux frees a removed segment with its last mapping, however the processes end.
#pragma once

#include <nanobind/ndarray.h>
#include <sys/mman.h>
#include <sys/shm.h>

#include <new>
#include <system_error>
#include <utility>

#include "runtime/binding.h"

namespace km {

using SharedBytes = nb::ndarray<nb::numpy, uint8_t, nb::ndim<1>>;

constexpr size_t kHugePage = 2 << 20;

// Huge pages spare the TLB, and keep cache sets from depending on which pages we were given.
inline bool wants_huge_pages(size_t size) { return size >= kHugePage / 8; }

inline size_t segment_bytes(size_t size) {
  return wants_huge_pages(size) ? (size + kHugePage - 1) / kHugePage * kHugePage : size;
}

[[noreturn]] inline void raise_errno(int error) {
  if (error == ENOMEM) throw std::bad_alloc();
  throw std::system_error(error, std::generic_category(), "shared memory");
}

inline void* unused_aligned_address(size_t bytes) {
  void* room = mmap(nullptr, bytes + kHugePage, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (room == MAP_FAILED) return nullptr;
  // All but the aligned part is given back. That part stays reserved until shmat replaces it.
  const size_t before = -reinterpret_cast<uintptr_t>(room) % kHugePage;
  char* aligned = static_cast<char*>(room) + before;
  if (before) munmap(room, before);
  munmap(aligned + bytes, kHugePage - before);
  return aligned;
}

inline SharedBytes attach_shared_memory(int segment, size_t size) {
  const size_t bytes = segment_bytes(size);
  void* place = wants_huge_pages(size) ? unused_aligned_address(bytes) : nullptr;
  void* start = shmat(segment, place, place ? SHM_REMAP : 0);
  const int error = errno;
  // At once, so that a process that is killed during the slow part below leaves nothing behind.
  shmctl(segment, IPC_RMID, nullptr);
  if (start == reinterpret_cast<void*>(-1)) raise_errno(error);
  if (place) {
    // Most systems give shared memory huge pages only by MADV_COLLAPSE, which came with Linux 6.1
    // and skips a range that has no page yet.
    constexpr int kCollapse = 25;
    madvise(start, bytes, MADV_HUGEPAGE);
    for (size_t at = 0; at < bytes; at += kHugePage) {
      char* page = static_cast<char*>(start) + at;
      static_cast<void>(*static_cast<volatile char*>(page) == 0);
      madvise(page, kHugePage, kCollapse);
    }
  }
  return SharedBytes(start, {size}, nb::capsule(start, [](void* at) noexcept { shmdt(at); }));
}

// The array, and the number by which other processes attach it.
inline std::pair<SharedBytes, int> create_shared_memory(size_t size) {
  const int segment = shmget(IPC_PRIVATE, segment_bytes(size), 0600);
  if (segment < 0) raise_errno(errno);
  return {attach_shared_memory(segment, size), segment};
}

}  // namespace km
