#include <algorithm>
#include <cstddef>

template <class T>
void sort_keys(T* keys, std::size_t count) {
  std::sort(keys, keys + count);
}
