// A fixed-point number wide enough to hold any sum of float32 values without rounding.
#pragma once

#include <cstdint>

namespace km {

class ExactTotal {
 public:
  // `partial` must be an exact sum of float32 values, or not finite.
  void add(double partial);
  // The slow way, for values whose float64 sum would be rounded.
  void add(const float* values, int64_t count);
  // Several threads may merge into one total at once.
  void merge(const ExactTotal& other);
  // To nearest, ties to even.
  double rounded() const;

 private:
  // Digits of 32 bits in 64-bit words, so that carries can wait for 2^31 additions.
  static constexpr int kDigits = 13;
  static constexpr int kLowestExponent = -149;

  void carry();

  int64_t digits_[kDigits] = {};
  int64_t additions_ = 0;
  double non_finite_ = 0;
};

}  // namespace km
