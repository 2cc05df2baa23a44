// Consecutive output that may bypass the caches, whatever its address and its pieces' lengths.
#pragma once

#include "cpu/simd/vector.h"

namespace km::KM_ISA {

class Output {
 public:
  // How much may be written at `room()`.
  static constexpr int kRoomBytes = 512;
  // Staged lines wait this long, since a load that spans fresh stores would stall.
  static constexpr int kLagBytes = 256;
  static constexpr int kTurnBytes = 4096;
  // Apart from the Output, whose fields could otherwise not stay in registers.
  struct alignas(kLineBytes) Stage {
    uint8_t bytes[kTurnBytes + kLagBytes + 2 * kRoomBytes];
  };

  // With `only_puts`, the caller promises to put nothing once it has used `room`. Streaming then
  // needs no stage, if the output is aligned.
  KM_INLINE Output(uint8_t* to, bool streams, bool only_puts, Stage& stage)
      : is_direct_(streams && only_puts && is_aligned(to, kLineBytes)),
        is_staged_(streams && !is_direct_),
        stage_(stage.bytes),
        to_(to),
        read_(stage_ + reinterpret_cast<uintptr_t>(to) % kLineBytes),
        write_(is_staged_ ? read_ : to) {}

  // A power of two of bytes, from 16 up.
  template <class T>
  KM_INLINE void put(const T& value) {
    if (is_direct_) {
      using Part = Vector<int32_t, (sizeof value < kVectorBytes ? sizeof value : kVectorBytes)>;
      KM_UNROLL for (size_t at = 0; at < sizeof value; at += sizeof(Part)) {
        stream(write_ + at, load<Part>(reinterpret_cast<const uint8_t*>(&value) + at));
      }
      write_ += sizeof value;
      return;
    }
    __builtin_memcpy(write_, &value, sizeof value);
    advance(sizeof value);
  }

  KM_INLINE uint8_t* room() const { return write_; }

  KM_INLINE void advance(int64_t bytes) {
    write_ += bytes;
    if (!is_staged_) return;
    while (write_ - read_ >= kLagBytes + kLineBytes) pass_line();
    if (__builtin_expect(read_ >= stage_ + kTurnBytes, 0)) {
      __builtin_memcpy(stage_, read_, kLagBytes + kLineBytes);
      write_ -= read_ - stage_;
      read_ = stage_;
    }
  }

  KM_INLINE void finish() {
    if (is_staged_) __builtin_memcpy(to_, read_, write_ - read_);
    if (is_staged_ || is_direct_) end_streaming();
  }

 private:
  KM_INLINE void pass_line() {
    int64_t bytes = kLineBytes;
    if (__builtin_expect(is_aligned(to_, kLineBytes), 1)) {
      KM_UNROLL for (int at = 0; at < kLineBytes; at += kVectorBytes) {
        stream(to_ + at, load<Ints>(read_ + at));
      }
    } else {
      bytes -= reinterpret_cast<uintptr_t>(to_) % kLineBytes;
      __builtin_memcpy(to_, read_, bytes);
    }
    to_ += bytes;
    read_ += bytes;
  }

  bool is_direct_;
  bool is_staged_;
  uint8_t* stage_;
  uint8_t* to_;  // Where `read_` belongs.
  uint8_t* read_;
  uint8_t* write_;
};

}  // namespace km::KM_ISA
