// Takes the place of the CPU backend's ModelDevice, in a worker for the tests. It claims to capture runs, as a GPU
// does, so that the worker shares weights, pools sessions and makes instances. A replay simply runs the model again.

#include <algorithm>

#include "daemon/backend/cpu/operations.hpp"
#include "proto/base/text.hpp"
#include "proto/os/system.hpp"

namespace gp::cpu {
namespace {

class RepeatedRun final : public CapturedRun {
 public:
  explicit RepeatedRun(std::function<void()> run) : run_(std::move(run)) {}
  void launch(void* /*stream*/) override { run_(); }

 private:
  std::function<void()> run_;
};

class CapturingStream final : public ModelStream {
 public:
  void* handle() const override { return const_cast<CapturingStream*>(this); }
  void copy(std::byte* to, const std::byte* from, uint64_t bytes) override { std::copy_n(from, bytes, to); }
  void wait() override {}

  std::unique_ptr<CapturedRun> capture(std::function<void()> run, const Keep& /*keep*/) override {
    run();
    return std::make_unique<RepeatedRun>(std::move(run));
  }
};

class CapturingDevice final : public ModelDevice {
 public:
  std::optional<unsigned> gpu() const override { return std::nullopt; }
  bool captures() const override { return true; }
  std::unique_ptr<ModelStream> create_stream() override { return std::make_unique<CapturingStream>(); }
  uint64_t most_ended_sessions() const override {
    return whole_number(os::environment("MOST_ENDED_SESSIONS")).value_or(UINT64_MAX);
  }
};

}  // namespace

std::unique_ptr<ModelDevice> create_model_device() { return std::make_unique<CapturingDevice>(); }

}  // namespace gp::cpu
