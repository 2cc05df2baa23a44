#include <algorithm>

#include "ops/swiglu/items.h"
#include "sycl/launch.h"

namespace km::device {

template <class In, class Out>
struct Plain {
  PlainSwigluItem<In, Out> item;

  void operator()(sycl::nd_item<2> place) const {
    const int64_t row = place.get_global_id(0), number = place.get_global_id(1);
    if (number < item.per_row()) item.finish(row, number, {});
  }
};

// A CPU's compiler makes vectors of neighbouring items, which is best with one output each.
template <class In, class Out>
struct Tuned {
  PackedSwigluItem<In, Out, 1> item;

  void operator()(sycl::nd_item<2> place) const {
    const int64_t row = place.get_global_id(0), number = place.get_global_id(1);
    item.finish(row, number, item.load(row, number, number < item.job.dim));
  }
};

// Neighbouring items share an MX block, and a sub-group holds one block or several.
template <class In, int SubGroup, int Run>
struct PooledBlocks {
  // At least two outputs an item, so that no two items write one byte.
  static constexpr int kLanesPerBlock = std::min(SubGroup, kBlock / 2);
  using Item = PackedSwigluItem<In, format::Mxfp4, Run, kBlock / kLanesPerBlock / Run>;
  Item item;

  [[sycl::reqd_sub_group_size(SubGroup)]] void operator()(sycl::nd_item<2> place) const {
    const sycl::sub_group lanes = place.get_sub_group();
    const int64_t row = place.get_global_id(0), number = place.get_global_id(1);
    const bool is_inside = number * Item::kOutputs < item.job.dim;
    const auto values = item.compute(number, item.load(row, number, is_inside));
    const int64_t first_block =
        (place.get_group(1) * place.get_local_range(1) + lanes.get_group_linear_id() * SubGroup) /
        kLanesPerBlock;
    float factor = 0;
    // Items past the end of the row take part too.
    for (int block = 0; block < SubGroup / kLanesPerBlock; ++block) {
      const bool is_mine = int(lanes.get_local_linear_id()) / kLanesPerBlock == block;
      const int32_t peak =
          sycl::reduce_over_group(lanes, is_mine ? values.peak : 0, sycl::maximum<>());
      const int32_t scale = item.block_scale(peak);
      if (is_mine) factor = E8m0::reciprocal(scale);
      if (lanes.leader() && first_block + block < item.pitch.out_scales)
        item.store_scale(row, first_block + block, scale);
    }
    if (number < item.per_row()) item.store(row, number, values, factor);
  }
};

namespace {

template <class Kernel>
const char* run(const km_call* call, const Rowwise& job, const Swiglu& formula) {
  const Kernel kernel{{job, formula}};
  return launch(call, job.rows, kernel.item.per_row(), kernel);
}

const char* plain(const km_call* call) {
  return Swiglu::dispatch(call, [call](const Swiglu& formula, auto in, auto out) {
    return run<Plain<decltype(in), decltype(out)>>(call, Rowwise(call), formula);
  });
}

template <class In, int SubGroup>
const char* pooled(const km_call* call, const Rowwise& job, const Swiglu& formula) {
  return job.dim % 2 ? run<PooledBlocks<In, SubGroup, 1>>(call, job, formula)
                     : run<PooledBlocks<In, SubGroup, 2>>(call, job, formula);
}

template <int SubGroup>
const char* sub_groups(const km_call* call) {
  const Rowwise job(call);
  if (job.output_format != KM_MXFP4) return "the kernel writes only MXFP4";
  return AllFormats::visit(job.input_format, [&](auto in) {
    return pooled<decltype(in), SubGroup>(call, job, Swiglu(call));
  });
}

bool has_sub_groups_of(size_t size) {
  const auto sizes = selected().queue.get_device().get_info<sycl::info::device::sub_group_sizes>();
  return std::count(sizes.begin(), sizes.end(), size) > 0;
}

km_kernel best_for_mxfp4;

const char* tuned(const km_call* call) {
  return Swiglu::dispatch(call, [call](const Swiglu& formula, auto in, auto out) {
    using In = decltype(in);
    using Out = decltype(out);
    if constexpr (Out::kBlockScaled) {
      return best_for_mxfp4(call);
    } else {
      Rowwise job(call);
      if (job.is_flat<In, Out>()) job.dim *= std::exchange(job.rows, 1);
      return run<Tuned<In, Out>>(call, job, formula);
    }
  });
}

template <int SubGroup>
void add_sub_groups(Registry& registry) {
  const std::string size = std::to_string(SubGroup), variant = "sub_groups/sub_group:" + size;
  if (has_sub_groups_of(SubGroup)) {
    registry.add("swiglu", variant.c_str(), best_for_mxfp4 = sub_groups<SubGroup>);
  } else {
    registry.skip("swiglu", variant.c_str(), ("the device has no sub-groups of " + size).c_str());
  }
}

}  // namespace

void add_swiglu_sycl(Registry& registry) {
  registry.add("swiglu", "plain", plain);
  registry.add("swiglu", "tuned", tuned);
  // From the slowest to the fastest on a CPU.
  best_for_mxfp4 = plain;
  add_sub_groups<64>(registry);
  add_sub_groups<8>(registry);
  add_sub_groups<32>(registry);
  add_sub_groups<16>(registry);
}

}  // namespace km::device
