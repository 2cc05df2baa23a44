#include "omp/launch.h"
#include "runtime/limit_items.h"

namespace km::device {
namespace {

template <class Item>
struct EachLane {
  Item item;

  KM_INLINE int64_t count() const { return item.steps() * Item::lanes(); }
  KM_INLINE uint64_t start(uint64_t index) const { return index; }
  KM_INLINE void finish(uint64_t index) const {
    item(index / Item::lanes(), int(index % Item::lanes()));
  }

  static const char* run(const km_call* call) { return tuned_for(call, EachLane{Item(call)}); }
};

}  // namespace

void add_limits(Registry& registry) {
  add_limit_items<EachLane, 32, 2, 4, 8, 16>(registry, selected.is_cpu);
}

}  // namespace km::device
