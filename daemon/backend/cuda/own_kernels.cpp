#include "daemon/backend/cuda/own_kernels.hpp"

#include <cstdio>

#include "daemon/backend/cuda/fused_kernel.hpp"
#include "daemon/backend/cuda/general_kernels.hpp"

namespace gp::cuda {
namespace {

// The most optional kernels under way at once. Each compile takes a core and over 100 MiB from the clients.
constexpr size_t kMostUnderWay = 3;
constexpr Duration kLookEvery = 5ms;

// Roughly, what one run of the fused kernel saves, as a fraction of what loading it costs all clients.
double share_saved(const FusedKernel& fused_kernel) {
  constexpr double kLoadMicroseconds = 1000;
  constexpr double kLaunchMicroseconds = 5;
  constexpr double kElementsPerMicrosecond = 200'000;
  const double each =
      kLaunchMicroseconds + static_cast<double>(fused_kernel.operands[0].count()) / kElementsPerMicrosecond;
  return static_cast<double>(std::max<size_t>(fused_kernel.jobs - 1, 1)) * each / kLoadMicroseconds;
}

}  // namespace

void OwnKernels::make(std::string source, const std::vector<std::string>& entries, Need need,
                      const ResourceCache::Build& build, bool is_general) {
  if (need == Need::kSometime) ++under_way_;
  services_.compile(std::move(source), need, [=, this](const std::string& image, const std::optional<Error>& error) {
    build([=, this] {
      if (error) throw Error(*error);
      auto module = Module::load(driver_, device_, image, entries);
      module->is_general = is_general;
      return module;
    });
    if (need == Need::kSometime) --under_way_;
  });
}

// The three kinds of key in the kernel cache cannot collide, because they differ in length: a custom kernel's key is
// shorter than a variant's, and a fused kernel's is longer.
std::shared_ptr<const Resource> OwnKernels::builtin(const Variant& variant, std::shared_ptr<const Resource> stand_in) {
  static_assert(std::has_unique_object_representations_v<Variant> && sizeof variant > sizeof(KernelCode::serial));
  if (variant.empty()) return nullptr;
  auto kernel = services_.kernels.get(variant.key(), [&](const ResourceCache::Build& build) {
    const ModuleSource source = variant.source();
    make(source.text(), source.entries(), stand_in ? Need::kSometime : Need::kNow, build);
  });
  return stand_in && (!kernel->ready() || kernel->failed()) ? std::move(stand_in) : std::move(kernel);
}

// One at a time, so that they leave the other compilers to the clients.
void OwnKernels::load_general_kernels() {
  for (const DType loop : general_kernels::kLoops) {
    const auto module = services_.general_kernels.get(info(loop).name, [&](const ResourceCache::Build& build) {
      const ModuleSource source = general_kernels::source(loop);
      make(source.text(), source.entries(), Need::kSometime, build, true);
    });
    while (!module->ready()) std::this_thread::sleep_for(kLookEvery);
    try {
      std::ignore = module->value();
      general_.at(static_cast<size_t>(loop)) = module.get();
    } catch (const Error& error) {
      std::ignore = std::fputs(cat("no general kernels for ", loop, ": ", error.what(), "\n").c_str(), stderr);
    }
  }
}

// The cache never drops the module, so the pointer needs no reference count.
std::shared_ptr<const Resource> OwnKernels::general(CheckedJob job) const {
  const std::optional<DType> loop = general_kernels::loop_of(job);
  return {std::shared_ptr<void>(), loop ? general_.at(static_cast<size_t>(*loop)).load() : nullptr};
}

template <class Start>
std::shared_ptr<const Resource> OwnKernels::optional(const std::string& key, double share_saved, const Start& start) {
  const auto get = [&](Need need) {
    return services_.kernels.get(key, [&](const ResourceCache::Build& build) { start(need, build); });
  };
  if (services_.optimisations.eager) return get(Need::kNow);
  auto kernel = services_.kernels.find(key);
  if (kernel && kernel->ready() && !kernel->failed()) return kernel;

  const std::scoped_lock lock(mutex_);
  if (!kernel && under_way_ < kMostUnderWay &&
      recurrence_.note(std::hash<std::string>()(key), share_saved, Clock::now())) {
    get(Need::kSometime);
  }
  return nullptr;
}

std::shared_ptr<const Resource> OwnKernels::fused(CheckedJob job, Memo& memo) {
  if (!fits_a_kernel(job->fused_kernel)) return nullptr;
  std::string key = fused_kernel_key(job);
  if (key == memo.key) return memo.resource;
  auto kernel = optional(key, share_saved(job->fused_kernel), [&](Need need, const ResourceCache::Build& build) {
    make(fused_kernel_source(job), fused_kernel_entries(job), need, build);
  });
  if (!kernel || !kernel->ready() || kernel->failed()) return kernel;
  // The memo's pointer gets a reference count of its own, so that copying it writes nothing that other threads share.
  const Resource* found = kernel.get();
  memo = {std::move(key), {std::make_shared<std::shared_ptr<const Resource>>(std::move(kernel)), found}};
  return memo.resource;
}

std::shared_ptr<const Resource> OwnKernels::copy_kernels() {
  // Returns a pointer with no reference count, since every thread would write to that count.
  if (has_copy_kernels_.load(std::memory_order_acquire)) return {std::shared_ptr<void>(), copy_kernels_.get()};
  constexpr double kShareSaved = 0.002;
  auto kernel = optional("fence", kShareSaved, [&](Need need, const ResourceCache::Build& build) {
    make(kCopyKernelsSource, {"gpupool_fence", "gpupool_copy", "gpupool_carry", "gpupool_save"}, need, build);
  });
  if (kernel && kernel->ready() && !kernel->failed()) {
    const std::scoped_lock lock(mutex_);
    if (!copy_kernels_) copy_kernels_ = kernel;
    has_copy_kernels_.store(true, std::memory_order_release);
  }
  return kernel;
}

}  // namespace gp::cuda
