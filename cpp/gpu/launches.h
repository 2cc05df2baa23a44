// What one call launches, from its captured CUDA graph. This needs no profiler's rights.
#pragma once

#include <cuda.h>
#include <cxxabi.h>
#include <dlfcn.h>

#include <algorithm>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "gpu/graph.h"

namespace km::gpu {

// Only the driver knows the kernels that other libraries have launched.
template <class Function, class... Arguments>
CUresult call_driver(const char* name, Arguments... arguments) {
  static void* const driver = dlopen("libcuda.so.1", RTLD_NOW);
  const auto function = reinterpret_cast<Function*>(driver ? dlsym(driver, name) : nullptr);
  return function ? function(arguments...) : CUDA_ERROR_NOT_FOUND;
}

inline void check(CUresult status) {
  if (status != CUDA_SUCCESS) throw std::runtime_error("CUDA error " + std::to_string(status));
}

#define KM_DRIVER(name, ...) check(call_driver<decltype(name)>(#name, __VA_ARGS__))

inline std::string name_of(CUfunction function) {
  const char* name = "kernel";  // Drivers older than CUDA 12.3 do not tell.
  call_driver<CUresult(const char**, CUfunction)>("cuFuncGetName", &name, function);
  const std::unique_ptr<char, void (*)(void*)> plain(
      abi::__cxa_demangle(name, nullptr, nullptr, nullptr), std::free);
  return plain && name[0] == '_' ? plain.get() : name;
}

inline void describe_kernel(cudaGraphNode_t node, nb::dict& launch) {
  CUDA_KERNEL_NODE_PARAMS_v2 given{};
  KM_DRIVER(cuGraphKernelNodeGetParams_v2, node, &given);
  CUfunction function = given.func;
  if (!function) KM_DRIVER(cuKernelGetFunction, &function, given.kern);
  const auto attribute = [&](CUfunction_attribute which) {
    int value = 0;
    KM_DRIVER(cuFuncGetAttribute, &value, which, function);
    return value;
  };
  const int threads = given.blockDimX * given.blockDimY * given.blockDimZ;
  int blocks = 0, device = 0, most_threads = 0;
  KM_DRIVER(cuOccupancyMaxActiveBlocksPerMultiprocessor, &blocks, function, threads,
            size_t{given.sharedMemBytes});
  check(cudaGetDevice(&device));
  check(cudaDeviceGetAttribute(&most_threads, cudaDevAttrMaxThreadsPerMultiProcessor, device));
  launch["name"] = name_of(function).c_str();
  launch["grid"] = nb::make_tuple(given.gridDimX, given.gridDimY, given.gridDimZ);
  launch["block"] = nb::make_tuple(given.blockDimX, given.blockDimY, given.blockDimZ);
  launch["registers"] = attribute(CU_FUNC_ATTRIBUTE_NUM_REGS);
  launch["local_bytes"] = attribute(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES);
  launch["shared_bytes"] = attribute(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES) + given.sharedMemBytes;
  launch["occupancy"] = double(blocks * ceil_div(threads, 32) * 32) / most_threads;
}

// The most that the graph's own allocations, as by cudaMallocAsync, hold at once.
inline size_t peak_bytes(const std::vector<cudaGraphNode_t>& nodes) {
  std::map<void*, size_t> sizes;
  size_t held = 0, peak = 0;
  for (cudaGraphNode_t node : nodes) {
    cudaGraphNodeType type;
    check(cudaGraphNodeGetType(node, &type));
    if (type == cudaGraphNodeTypeMemAlloc) {
      cudaMemAllocNodeParams allocation{};
      check(cudaGraphMemAllocNodeGetParams(node, &allocation));
      peak = std::max(peak, held += sizes[allocation.dptr] = allocation.bytesize);
    } else if (type == cudaGraphNodeTypeMemFree) {
      void* address = nullptr;
      check(cudaGraphMemFreeNodeGetParams(node, &address));
      held -= sizes[address];
    }
  }
  return peak;
}

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, cudaError_t (*)(Handle)>;

// Makes the nodes run one at a time, in the order of their capture, with an event on either side of
// each. One more event comes first, to show what an event itself takes.
inline std::vector<Owned<cudaEvent_t>> put_events_between(
    cudaGraph_t graph, const std::vector<cudaGraphNode_t>& nodes) {
  std::vector<Owned<cudaEvent_t>> events;
  cudaGraphNode_t last = nullptr;
  const auto record_after = [&](cudaGraphNode_t before) {
    cudaEvent_t event;
    check(cudaEventCreate(&event));
    events.emplace_back(event, cudaEventDestroy);
    check(cudaGraphAddEventRecordNode(&last, graph, before ? &before : nullptr, !!before, event));
  };
  record_after(nullptr);
  record_after(last);
  for (cudaGraphNode_t node : nodes) {
#if CUDART_VERSION >= 13000
    check(cudaGraphAddDependencies(graph, &last, &node, nullptr, 1));
#else
    check(cudaGraphAddDependencies(graph, &last, &node, 1));
#endif
    record_after(node);
  }
  return events;
}

// The least of a few replays, for each node. `prepare` comes before each replay.
inline std::vector<double> seconds_of(cudaGraph_t graph, const std::vector<cudaGraphNode_t>& nodes,
                                      const nb::callable& prepare) {
  constexpr int kReplays = 7;
  const auto events = put_events_between(graph, nodes);
  cudaGraphExec_t made;
  check(cudaGraphInstantiateWithFlags(&made, graph, cudaGraphInstantiateFlagAutoFreeOnLaunch));
  const Owned<cudaGraphExec_t> executable(made, cudaGraphExecDestroy);
  std::vector<double> gaps(nodes.size() + 1, 1e9), seconds;
  for (int replay = 0; replay < kReplays; ++replay) {
    prepare();
    check(cudaGraphLaunch(made, nullptr));
    check(cudaDeviceSynchronize());
    for (size_t i = 0; i < gaps.size(); ++i) {
      float milliseconds;
      check(cudaEventElapsedTime(&milliseconds, events[i].get(), events[i + 1].get()));
      gaps[i] = std::min(gaps[i], milliseconds * 1e-3);
    }
  }
  for (size_t i = 1; i < gaps.size(); ++i) seconds.push_back(std::max(gaps[i] - gaps[0], 0.0));
  return seconds;
}

// The kernels, copies and memsets that `enqueue` launches on `source`, and `peak_bytes`.
inline nb::tuple describe_launches(uintptr_t source, const nb::callable& enqueue,
                                   const nb::callable& prepare) {
  const Owned<cudaGraph_t> graph(capture(source, enqueue), cudaGraphDestroy);
  size_t count = 0;
  check(cudaGraphGetNodes(graph.get(), nullptr, &count));
  std::vector<cudaGraphNode_t> nodes(count);
  if (count) check(cudaGraphGetNodes(graph.get(), nodes.data(), &count));
  const std::vector<double> seconds = seconds_of(graph.get(), nodes, prepare);
  nb::list launches;
  for (size_t i = 0; i < count; ++i) {
    cudaGraphNodeType type;
    check(cudaGraphNodeGetType(nodes[i], &type));
    nb::dict launch;
    if (type == cudaGraphNodeTypeKernel) {
      describe_kernel(nodes[i], launch);
    } else if (type == cudaGraphNodeTypeMemcpy || type == cudaGraphNodeTypeMemset) {
      launch["name"] = type == cudaGraphNodeTypeMemcpy ? "memcpy" : "memset";
    } else {
      continue;
    }
    launch["seconds"] = seconds[i];
    launches.append(launch);
  }
  return nb::make_tuple(launches, peak_bytes(nodes));
}

}  // namespace km::gpu
