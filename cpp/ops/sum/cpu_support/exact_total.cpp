#include "ops/sum/cpu_support/exact_total.h"

#include <algorithm>
#include <cmath>
#include <mutex>

#include "runtime/portable.h"

namespace km {

__extension__ using Wide = unsigned __int128;

void ExactTotal::add(double partial) {
  if (partial == 0) return;
  if (!std::isfinite(partial)) {
    non_finite_ += partial;
    return;
  }
  const auto bits = bit_cast<uint64_t>(partial);
  uint64_t mantissa = (bits & ((1ull << 52) - 1)) | 1ull << 52;
  int position = int(bits >> 52 & 0x7FF) - 1075 - kLowestExponent;
  if (position < 0) {
    mantissa >>= -position;
    position = 0;
  }
  const Wide shifted = Wide{mantissa} << position % 32;
  for (int i = 0; i < 3; ++i) {
    const int64_t digit = uint32_t(shifted >> 32 * i);
    digits_[position / 32 + i] += partial < 0 ? -digit : digit;
  }
  if (++additions_ == 1 << 30) carry();
}

void ExactTotal::add(const float* values, int64_t count) {
  // Values in a bin span 8 + 23 bits, so a double adds 2^22 of them exactly. Several sets of bins
  // keep neighbouring additions from waiting on each other.
  constexpr int kBins = 32, kSets = 4;
  constexpr int64_t kExactRun = 1 << 20;
  for (int64_t start = 0; start < count; start += kExactRun) {
    double bins[kSets][kBins] = {};
    const auto add_to = [&](int set, float value) {
      bins[set][bit_cast<uint32_t>(value) >> 26 & (kBins - 1)] += value;
    };
    const int64_t end = std::min(count, start + kExactRun);
    int64_t i = start;
    for (; i + kSets <= end; i += kSets) {
      for (int set = 0; set < kSets; ++set) add_to(set, values[i + set]);
    }
    for (; i < end; ++i) add_to(0, values[i]);
    for (int bin = 0; bin < kBins; ++bin) {
      add((bins[0][bin] + bins[1][bin]) + (bins[2][bin] + bins[3][bin]));
    }
  }
}

void ExactTotal::merge(const ExactTotal& other) {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  for (int i = 0; i < kDigits; ++i) digits_[i] += other.digits_[i];
  non_finite_ += other.non_finite_;
  carry();
}

// Leaves every digit in [0, 2^32) but the top one, which holds the sign.
void ExactTotal::carry() {
  for (int i = 0; i + 1 < kDigits; ++i) {
    digits_[i + 1] += digits_[i] >> 32;
    digits_[i] &= 0xFFFFFFFF;
  }
  additions_ = 0;
}

double ExactTotal::rounded() const {
  if (non_finite_ != 0) return non_finite_;
  ExactTotal magnitude = *this;
  magnitude.carry();
  const bool negative = magnitude.digits_[kDigits - 1] < 0;
  if (negative) {
    for (int64_t& digit : magnitude.digits_) digit = -digit;
    magnitude.carry();
  }
  const int64_t* digits = magnitude.digits_;
  int low = kDigits - 3;
  while (low > 0 && digits[low + 2] == 0) --low;
  Wide leading = Wide(digits[low + 2]) << 64 | Wide(digits[low + 1]) << 32 | Wide(digits[low]);
  // At least 65 bits are kept, so the last one can stand for all that follow it.
  leading |= std::any_of(digits, digits + low, [](int64_t digit) { return digit != 0; });
  const double value = std::ldexp(double(leading), 32 * low + kLowestExponent);
  return negative ? -value : value;
}

}  // namespace km
