// Runs one tuned kernel on buffers in files, so that an emulator needs no Python.
// Standard input: op, variant, the ints, the reals, then a file or `-` for each buffer.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <iostream>

#include "cpu/kernels.h"

static void* read_buffer() {
  std::string path;
  std::cin >> path;
  if (path == "-") return nullptr;
  const int file = open(path.c_str(), O_RDWR);
  return mmap(nullptr, lseek(file, 0, SEEK_END), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
}

int main() {
  km::Registry registry;
  km::baseline::add_kernels(registry);
  std::string op, variant;
  while (std::cin >> op >> variant) {
    km_call call{};
    call.threads = 2;
    for (auto& value : call.ints) std::cin >> value;
    for (auto& value : call.reals) std::cin >> value;
    for (auto& buffer : call.in) buffer = read_buffer();
    for (auto& buffer : call.out) buffer = read_buffer();
    for (const auto& entry : registry.entries) {
      if (entry.op == op && entry.variant == variant && entry.kernel(&call)) return 1;
    }
  }
}
