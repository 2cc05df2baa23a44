#include "runtime/limit_items.h"
#include "sycl/launch.h"

namespace km::device {

// Each row of the grid takes `stretch` neighbouring steps.
template <class Item>
struct Steps {
  Item item;
  int64_t stretch;

  void operator()(sycl::nd_item<2> place) const {
    const int64_t first = place.get_global_id(0) * stretch;
    const int64_t end = lesser(first + stretch, item.steps());
    for (int64_t step = first; step < end; ++step) item(step, int(place.get_global_id(1)));
  }

  static const char* run(const km_call* call) {
    const Item item(call);
    const int64_t stretch = selected().is_cpu ? 256 : 1;
    return launch(call, ceil_div(item.steps(), stretch), Item::lanes(), Steps{item, stretch});
  }
};

void add_limits(Registry& registry) {
  add_limit_items<Steps, 256, 1, 2, 4>(registry, selected().is_cpu);
}

}  // namespace km::device
