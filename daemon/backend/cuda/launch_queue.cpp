#include "daemon/backend/cuda/launch_queue.hpp"

#include <algorithm>

namespace gp::cuda {
namespace {

constexpr size_t kFewestInGraph = 3;
constexpr size_t kMostInGraph = 64;
constexpr size_t kMostProven = 2048;
// If a kernel has more local memory than this, the driver may have to find memory at any launch, and so may refuse the
// launch.
constexpr uint64_t kMostLocalBytes = kKiB;
constexpr double kReplaysToRepayGraph = 32;
constexpr uint64_t kNoModule = 0;          // a serial that no module has
constexpr uint64_t kNodeBytes = 8 * kKiB;  // a guess, since the driver does not tell

}  // namespace

void LaunchQueue::Sequence::add(Launch launch, std::span<const Argument> arguments) {
  launch.first_argument = offsets.size() - 1;
  for (const Argument& argument : arguments) {
    values.insert(values.end(), argument.begin(), argument.end());
    offsets.push_back(values.size());
  }
  launch.end_argument = offsets.size() - 1;
  launches.push_back(std::move(launch));
}

CUDA_KERNEL_NODE_PARAMS LaunchQueue::Sequence::parameters(size_t index) {
  const Launch& launch = launches[index];
  addresses.clear();
  for (size_t i = launch.first_argument; i < launch.end_argument; ++i) addresses.push_back(&values[offsets[i]]);
  const auto& [grid, block, shared_bytes] = launch.shape;
  return {launch.function, grid[0],      grid[1],          grid[2], block[0], block[1],
          block[2],        shared_bytes, addresses.data(), nullptr, nullptr,  nullptr};
}

LaunchQueue::Argument LaunchQueue::Sequence::values_of(size_t index) const {
  const size_t first = offsets[launches[index].first_argument];
  return std::span(values).subspan(first, offsets[launches[index].end_argument] - first);
}

void LaunchQueue::Sequence::clear() {
  launches.clear();
  offsets.resize(1);
  values.clear();
}

// Made and destroyed on the loader thread, and in between used by one queue.
class LaunchQueue::Graph final : public Resource::Value {
 public:
  using Modules = std::vector<std::shared_ptr<const Resource>>;

  Graph(const Driver& driver, Sequence sequence, Modules modules)
      : driver_(driver), sequence_(std::move(sequence)), modules_(std::move(modules)) {
    held_bytes = sequence_.launches.size() * kNodeBytes;
  }
  ~Graph() override {
    if (executable_ != nullptr) driver_.cuGraphExecDestroy(executable_);  // a launch of it may finish first
    if (graph_ != nullptr) driver_.cuGraphDestroy(graph_);
  }

  void build() {
    driver_.check(driver_.cuGraphCreate(&graph_, 0), "make a graph");
    for (size_t index = 0; index < sequence_.launches.size(); ++index) {
      const auto earlier = std::span(nodes_).last(std::min<size_t>(index, 1));
      const auto captured = std::exchange(sequence_.launches[index].captured, nullptr);
      CUgraphNode node = nullptr;
      if (captured) {
        driver_.check(captured->value<CapturedCall>().add_to(graph_, earlier, &node), "make a graph");
      } else {
        const CUDA_KERNEL_NODE_PARAMS parameters = sequence_.parameters(index);
        driver_.check(driver_.cuGraphAddKernelNode(&node, graph_, earlier.empty() ? nullptr : earlier.data(),
                                                   earlier.size(), &parameters),
                      "make a graph");
      }
      nodes_.push_back(node);
      capture_serials_.push_back(captured ? captured->value().serial : 0);
    }
    driver_.check(driver_.cuGraphInstantiateWithFlags(&executable_, graph_, 0), "make a graph");
  }

  // `wanted` differs from the last sequence only in its arguments and captures. False if the driver has refused, and
  // nothing was launched.
  bool launch(Sequence& wanted, CUstream stream) {
    for (size_t index = 0; index < nodes_.size() && !refused_; ++index)
      refused_ = update(wanted, index) != CUDA_SUCCESS;
    sequence_.values = wanted.values;
    refused_ = refused_ || driver_.cuGraphLaunch(executable_, stream) != CUDA_SUCCESS;
    return !refused_;
  }

 private:
  CUresult update(Sequence& wanted, size_t index) {
    if (const auto& captured = wanted.launches[index].captured) {
      auto& call = captured->value<CapturedCall>();
      const bool is_in_place = std::exchange(capture_serials_[index], call.serial) == call.serial;
      return is_in_place ? CUDA_SUCCESS : call.replace(executable_, nodes_[index]);
    }
    if (std::ranges::equal(wanted.values_of(index), sequence_.values_of(index))) return CUDA_SUCCESS;
    const CUDA_KERNEL_NODE_PARAMS parameters = wanted.parameters(index);
    return driver_.cuGraphExecKernelNodeSetParams(executable_, nodes_[index], &parameters);
  }

  const Driver& driver_;
  Sequence sequence_;
  const Modules modules_;
  CUgraph graph_ = nullptr;
  CUgraphExec executable_ = nullptr;
  std::vector<CUgraphNode> nodes_;
  std::vector<uint64_t> capture_serials_;  // the serial of each node's current capture, or 0 for a kernel
  bool refused_ = false;
};

LaunchQueue::LaunchQueue(const Driver& driver, const Backend::Services& services, Blas& blas, Captures& captures,
                         bool urgent)
    : driver_(driver), services_(services), blas_(blas), captures_(captures) {
  if (urgent) {
    int least = 0;
    int greatest = 0;
    driver.check(driver.cuCtxGetStreamPriorityRange(&least, &greatest), "query the device");
    driver.check(driver.cuStreamCreateWithPriority(&stream_, CU_STREAM_NON_BLOCKING, greatest), "create a stream");
  } else {
    driver.check(driver.cuStreamCreate(&stream_, CU_STREAM_NON_BLOCKING), "create a stream");
  }
  key_ = ResourceCache::key(reinterpret_cast<uintptr_t>(stream_));
}

void LaunchQueue::launch(const Resource& module, size_t entry, const ops::LaunchShape& shape,
                         std::span<const Argument> arguments) {
  const Module& loaded = module.value<Module>();
  const std::string kind = ResourceCache::key(loaded.serial, entry, shape);
  const bool gathers = proven_.contains(kind) && !loaded.prints() && loaded.local_bytes <= kMostLocalBytes &&
                       services_.optimisations.has(Optimisation::kReplay);
  if (!gathers || gathered_.launches.size() == kMostInGraph) flush();
  gathered_.add({&module, loaded.function(entry), shape, 0, 0}, arguments);
  if (gathers) {
    key_ += kind;
    return;
  }
  const CUresult result = launch_one(0);
  gathered_.clear();
  driver_.check(result, "launch the kernel");
  if (proven_.size() == kMostProven) proven_.clear();
  proven_.insert(kind);
}

void LaunchQueue::call(const LibraryCall& call) {
  if (!services_.optimisations.has(Optimisation::kReplay)) return call.function(call, {stream(), blas_});
  const uint64_t kind = Captures::identify(call, call_key_);
  auto captured = captures_.find(call_key_);
  if (captured && captured->ready() && !captured->failed() && captured->value<CapturedCall>().is_usable()) {
    if (gathered_.launches.size() == kMostInGraph) flush();
    gathered_.add({call.plan, nullptr, {}, 0, 0, std::move(captured)}, {});
    key_ += ResourceCache::key(kNoModule, kind);
    return;
  }
  call.function(call, {stream(), blas_});
  if (!captured && is_worth_a_graph(call_key_)) captures_.start(call_key_, call);
}

bool LaunchQueue::is_worth_a_graph(const std::string& key) {
  const bool recurs = services_.optimisations.eager ||
                      recurrence_.note(std::hash<std::string>()(key), 1 / kReplaysToRepayGraph, Clock::now());
  return recurs && !services_.has_long_job();
}

CUresult LaunchQueue::launch_one(size_t index) {
  if (const auto& captured = gathered_.launches[index].captured) return captured->value<CapturedCall>().launch(stream_);
  const CUDA_KERNEL_NODE_PARAMS each = gathered_.parameters(index);
  return driver_.cuLaunchKernel(each.func, each.gridDimX, each.gridDimY, each.gridDimZ, each.blockDimX, each.blockDimY,
                                each.blockDimZ, each.sharedMemBytes, stream_, each.kernelParams, nullptr);
}

void LaunchQueue::flush() {
  if (gathered_.launches.empty()) return;
  if (gathered_.launches.size() < kFewestInGraph || !replay()) {
    for (size_t index = 0; index < gathered_.launches.size(); ++index) {
      // The job already counts as launched, so only a new worker could report that it failed.
      if (const CUresult result = launch_one(index)) driver_.die(result);
    }
  }
  gathered_.clear();
  key_.resize(sizeof(uintptr_t));
}

bool LaunchQueue::replay() {
  if (const auto graph = services_.graphs.find(key_)) {
    return graph->ready() && !graph->failed() && graph->value<Graph>().launch(gathered_, stream_);
  }
  if (!is_worth_a_graph(key_)) return false;
  // The graph holds its kernels' modules. Plans can be large, so they are held only while it is being built.
  Graph::Modules modules;
  Graph::Modules plans;
  for (const Launch& launch : gathered_.launches) {
    if (launch.module != nullptr) (launch.captured ? plans : modules).push_back(launch.module->shared_from_this());
  }
  services_.graphs.get(key_, [&](const ResourceCache::Build& build) {
    build([&driver = driver_, sequence = gathered_, modules, plans] {
      auto graph = std::make_unique<Graph>(driver, sequence, modules);
      graph->build();
      return graph;
    });
  });
  return false;
}

}  // namespace gp::cuda
