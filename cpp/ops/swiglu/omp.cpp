#include "omp/launch.h"
#include "ops/swiglu/items.h"

namespace km::device {
namespace {

template <class Item>
struct EachItem {
  Item item;
  uint64_t per_row;

  struct Started {
    int64_t row;
    int64_t number;
    typename Item::Loaded loaded;
  };

  EachItem(const Rowwise& job, const Swiglu& formula)
      : item(job, formula), per_row(item.per_row()) {}

  KM_INLINE int64_t count() const { return item.job.rows * per_row; }

  KM_INLINE Started start(uint64_t index) const {
    const int64_t row = index < per_row ? 0 : index / per_row, number = index - row * per_row;
    return {row, number, item.load(row, number)};
  }

  KM_INLINE void finish(const Started& started) const {
    item.finish(started.row, started.number, started.loaded);
  }
};

const char* plain(const km_call* call) {
  return Swiglu::dispatch(call, [call](const Swiglu& formula, auto in, auto out) {
    using Item = PlainSwigluItem<decltype(in), decltype(out)>;
    return naive_for(call, EachItem<Item>(Rowwise(call), formula));
  });
}

const char* tuned(const km_call* call) {
  constexpr int kRun = 8;
  return Swiglu::dispatch(call, [call](const Swiglu& formula, auto in, auto out) {
    using In = decltype(in);
    using Out = decltype(out);
    // OpenMP has no way for lanes to pool a block's peak, so an item takes the whole block.
    using Wide = PackedSwigluItem<In, Out, kRun, Out::kBlockScaled ? kBlock / kRun : kRunsInFlight>;
    using Narrow = std::conditional_t<Out::kBlockScaled, PlainSwigluItem<In, Out>,
                                      PackedSwigluItem<In, Out, 1>>;
    Rowwise job(call);
    if (job.is_flat<In, Out>()) job.dim *= std::exchange(job.rows, 1);
    return job.dim % kRun ? tuned_for(call, EachItem<Narrow>(job, formula))
                          : tuned_for(call, EachItem<Wide>(job, formula));
  });
}

}  // namespace

void add_swiglu_omp(Registry& registry) {
  registry.add("swiglu", "plain", plain);
  registry.add("swiglu", "tuned", tuned);
}

}  // namespace km::device
