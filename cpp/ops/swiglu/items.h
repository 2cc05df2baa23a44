// What one work-item of a SYCL or OpenMP target SwiGLU does. The back ends only deal items out.
// An item is given its row and its number within the row.
#pragma once

#include "ops/swiglu/polynomial.h"
#include "runtime/packed.h"

namespace km {

template <class In, class Out, int Outputs>
struct SwigluItem {
  static constexpr int kOutputs = Outputs;

  Rowwise job;
  Swiglu formula;
  Pitches pitch;

  SwigluItem(const Rowwise& rowwise, const Swiglu& swiglu)
      : job(rowwise), formula(swiglu), pitch(Pitches::of<Swiglu, In, Out>(job.dim)) {}

  // Those in the padding included.
  KM_INLINE int64_t per_row() const {
    return Out::kPadded ? pitch.out_scales * (kBlock / Outputs) : ceil_div(job.dim, Outputs);
  }

  KM_INLINE uint8_t* codes_of(int64_t row, int64_t item) const {
    return job.out + row * pitch.out + item * (Outputs * Out::kBits / 8);
  }

  KM_INLINE int32_t block_scale(int32_t peak) const {
    return E8m0::for_block<typename Out::Element>(peak, job.round_scales_up);
  }

  KM_INLINE void store_scale(int64_t row, int64_t block, int32_t scale) const {
    job.out_scales[row * pitch.out_scales + block] = uint8_t(scale);
  }
};

// The textbook item: one output, or one MX block.
template <class In, class Out>
struct PlainSwigluItem : SwigluItem<In, Out, Out::kBlockScaled ? kBlock : 1> {
  using PlainSwigluItem::SwigluItem::kOutputs;
  using PlainSwigluItem::SwigluItem::SwigluItem;
  using Element = typename Out::Element;

  template <class Codec>
  static KM_INLINE float decode(int32_t code) {
    return Codec::template decode<float>(code);
  }

  struct Loaded {};  // It reads as it goes.
  KM_INLINE Loaded load(int64_t, int64_t) const { return {}; }

  KM_INLINE void finish(int64_t row, int64_t item, Loaded) const {
    const Rowwise& job = this->job;
    const int64_t column = item * kOutputs;
    float values[kOutputs] = {};
    int32_t peak = 0;
    for (int i = 0; i < kOutputs && column + i < job.dim; ++i) {
      values[i] = swiglu_at<In, PlainSwigluItem>(job, this->pitch, this->formula, row, column + i);
      peak = greater(peak, bit_cast<int32_t>(values[i]) & kMagnitudeMask);
    }
    auto* out = reinterpret_cast<Storage<Out::kBits>*>(this->codes_of(row, item));
    if constexpr (Out::kBlockScaled) {
      const int32_t scale = this->block_scale(peak);
      this->store_scale(row, item, scale);
      const float factor = E8m0::reciprocal(scale);
      for (int i = 0; i < kBlock; i += 2) {
        out[i / 2] = uint8_t(Element::encode(values[i] * factor) |
                             Element::encode(values[i + 1] * factor) << 4);
      }
    } else {
      const float factor = Out::kTensorScaled ? 1 / *job.out_scale : 1;
      *out = Storage<Out::kBits>(Element::encode(values[0] * factor));
    }
  }
};

// `Runs` runs of `Run` neighbouring outputs, each read in whole words. `Run` must divide dim.
template <class In, class Out, int Run, int Runs = 1>
struct PackedSwigluItem : SwigluItem<In, Out, Run * Runs> {
  using PackedSwigluItem::SwigluItem::kOutputs;
  using PackedSwigluItem::SwigluItem::SwigluItem;

  template <class Source>
  using RunCodes = Packed<2 * Run * Source::kBits / 8>;

  struct Loaded {
    RunCodes<In> codes[Runs];
    int32_t scales[Runs];  // A block's code, or the bits of the tensor's.
    float output_scale;
    bool is_inside;
  };

  struct Values {
    float at[kOutputs];
    int32_t peak;  // The bits of the largest magnitude.
  };

  // An item outside the row reads no codes. Told so, it can go on to `compute` with the others:
  // under a branch that items disagree on, a vectorising compiler would run every bias's code.
  KM_INLINE Loaded load(int64_t row, int64_t item, bool is_inside = true) const {
    const Rowwise& job = this->job;
    Loaded loaded{};
    unrolled<Runs>([&](auto run) KM_INLINE_LAMBDA {
      const int64_t number = run_number(item, run);
      if (is_inside) loaded.codes[run] = load_run<In>(job.in + row * this->pitch.in, number);
      if constexpr (In::kBlockScaled) {
        const uint64_t block = uint64_t(number) / (kBlock / 2 / Run);
        if (is_inside) loaded.scales[run] = job.in_scales[row * this->pitch.in_scales + block];
      } else if constexpr (In::kTensorScaled) {
        loaded.scales[run] = bit_cast<int32_t>(job.input_tensor_scale());
      }
    });
    loaded.output_scale = Out::kTensorScaled ? *job.out_scale : 1;
    loaded.is_inside = is_inside;
    return loaded;
  }

  // Zeros past the end of the row.
  KM_INLINE Values compute(int64_t item, const Loaded& loaded) const {
    const Rowwise& job = this->job;
    float inputs[2 * kOutputs];
    unrolled<Runs>([&](auto run) KM_INLINE_LAMBDA {
      const int32_t scale = loaded.scales[run];
      const float factor = In::kBlockScaled ? E8m0::decode(scale) : bit_cast<float>(scale);
      float* values = inputs + run * 2 * Run;
      decode<In>(loaded.codes[run], [&](auto i, float value) KM_INLINE_LAMBDA {
        values[i] = In::kBlockScaled || In::kTensorScaled ? value * factor : value;
      });
    });
    if (job.bias_format == KM_FP32) {
      add_bias<format::Fp32>(inputs, item, loaded.is_inside);
    } else if (job.bias_format == KM_FP16) {
      add_bias<format::Fp16>(inputs, item, loaded.is_inside);
    } else if (job.bias_format == KM_BF16) {
      add_bias<format::Bf16>(inputs, item, loaded.is_inside);
    }
    const OutputScale scale{loaded.output_scale, 1 / loaded.output_scale};
    Values values{};
    unrolled<kOutputs>([&](auto i) KM_INLINE_LAMBDA {
      const float value = this->formula.template apply<PolynomialMath>(inputs + 2 * i, scale);
      const bool exists = Runs == 1 ? loaded.is_inside : item * Runs + i / Run < runs_per_row();
      values.at[i] = exists || !Out::kPadded ? value : 0;
      values.peak = greater(values.peak, bit_cast<int32_t>(values.at[i]) & kMagnitudeMask);
    });
    return values;
  }

  KM_INLINE void store(int64_t row, int64_t item, const Values& values, float factor) const {
    // A padded row has room for the whole item. Any other may end after a run.
    constexpr int kPiece = Out::kPadded ? kOutputs : Run, kPieceBytes = kPiece * Out::kBits / 8;
    unrolled<kOutputs / kPiece>([&](auto piece) KM_INLINE_LAMBDA {
      const float* from = values.at + piece * kPiece;
      Packed<kPieceBytes> codes;
      unrolled<kPiece>([&](auto i) KM_INLINE_LAMBDA {
        codes.template set_code<Out::kBits, i.value>(Out::Element::encode(from[i] * factor));
      });
      if (piece == 0 || item * Runs + piece < runs_per_row()) {
        codes.store(this->codes_of(row, item) + piece * kPieceBytes);
      }
    });
  }

  KM_INLINE void finish(int64_t row, int64_t item, const Loaded& loaded) const {
    const Values values = compute(item, loaded);
    if constexpr (Out::kBlockScaled) {
      static_assert(kOutputs == kBlock, "smaller items must pool their peaks");
      const int32_t scale = this->block_scale(values.peak);
      this->store_scale(row, item, scale);
      store(row, item, values, E8m0::reciprocal(scale));
    } else if (loaded.is_inside) {
      store(row, item, values, 1);
    }
  }

 private:
  KM_INLINE int64_t runs_per_row() const { return uint64_t(this->job.dim) / Run; }

  // A run in the padding reads the last one before it.
  KM_INLINE int64_t run_number(int64_t item, int run) const {
    return Runs == 1 ? item : lesser(item * Runs + run, runs_per_row() - 1);
  }

  template <class Source>
  static KM_INLINE RunCodes<Source> load_run(const uint8_t* row, int64_t number) {
    return RunCodes<Source>::load(row + number * sizeof(RunCodes<Source>));
  }

  // Calls `visit(i, value)` for each input of the run.
  template <class Source, class Visit>
  static KM_INLINE void decode(const RunCodes<Source>& codes, Visit visit) {
    unrolled<2 * Run>([&](auto i) KM_INLINE_LAMBDA {
      const int32_t code = codes.template code<Source::kBits, i.value>();
      visit(i, Source::Element::template decode<float>(code));
    });
  }

  template <class Bias>
  KM_INLINE void add_bias(float* inputs, int64_t item, bool is_inside) const {
    unrolled<Runs>([&](auto run) KM_INLINE_LAMBDA {
      RunCodes<Bias> codes;
      if (is_inside) codes = load_run<Bias>(this->job.bias, run_number(item, run));
      float* values = inputs + run * 2 * Run;
      decode<Bias>(codes, [&](auto i, float value) KM_INLINE_LAMBDA { values[i] += value; });
    });
  }
};

}  // namespace km
