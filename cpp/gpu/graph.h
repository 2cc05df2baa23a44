// Launches captured once and replayed, so that the time is the GPU's and none of it the host's.
#pragma once

#include "gpu/runtime.h"
#include "runtime/binding.h"

namespace km::gpu {

inline void check(KM_GPU(Error_t) status) {
  // A failed call would otherwise be blamed again on the next launch.
  if (status != KM_GPU(Success)) (void)KM_GPU(GetLastError)();
  raise_if(error_text(status));
}

// What `enqueue` launches on the stream `source`.
inline KM_GPU(Graph_t) capture(uintptr_t source, const nb::callable& enqueue) {
  const auto captured = reinterpret_cast<Stream>(source);
  check(KM_GPU(StreamBeginCapture)(captured, KM_GPU(StreamCaptureModeRelaxed)));
  KM_GPU(Graph_t) graph = nullptr;
  try {
    enqueue();
  } catch (...) {
    if (KM_GPU(StreamEndCapture)(captured, &graph) == KM_GPU(Success)) {
      (void)KM_GPU(GraphDestroy)(graph);
    }
    (void)KM_GPU(GetLastError)();
    throw;
  }
  check(KM_GPU(StreamEndCapture)(captured, &graph));
  return graph;
}

// nanobind knows a type by its name, and one process may load both the CUDA and the HIP module.
inline namespace KM_MODULE {

class Graph {
 public:
  // Captures what `enqueue` launches on `source`, to be replayed on `stream`.
  Graph(uintptr_t source, uintptr_t stream, const nb::callable& enqueue)
      : stream_(reinterpret_cast<Stream>(stream)) {
    const KM_GPU(Graph_t) graph = capture(source, enqueue);
    check(KM_GPU(GraphGetNodes)(graph, nullptr, &nodes_));
    check(KM_GPU(GraphInstantiateWithFlags)(&executable_, graph, 0));
    check(KM_GPU(GraphDestroy)(graph));
    check(KM_GPU(EventCreate)(&start_));
    check(KM_GPU(EventCreate)(&stop_));
  }

  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  ~Graph() {
    (void)KM_GPU(GraphExecDestroy)(executable_);
    (void)KM_GPU(EventDestroy)(start_);
    (void)KM_GPU(EventDestroy)(stop_);
  }

  size_t nodes() const { return nodes_; }

  void enqueue() const { check(KM_GPU(GraphLaunch)(executable_, stream_)); }

  // Seconds for one replay. Enqueue other work first, or the time includes the wait for the host.
  double time() const {
    check(KM_GPU(EventRecord)(start_, stream_));
    enqueue();
    check(KM_GPU(EventRecord)(stop_, stream_));
    check(KM_GPU(EventSynchronize)(stop_));
    float milliseconds;
    check(KM_GPU(EventElapsedTime)(&milliseconds, start_, stop_));
    return milliseconds * 1e-3;
  }

 private:
  Stream stream_;
  size_t nodes_ = 0;
  KM_GPU(GraphExec_t) executable_ = nullptr;
  KM_GPU(Event_t) start_ = nullptr;
  KM_GPU(Event_t) stop_ = nullptr;
};

}  // namespace KM_MODULE
}  // namespace km::gpu
