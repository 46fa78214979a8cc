#include <algorithm>

#include "daemon/backend/cpu/operations.hpp"

namespace gp::cpu {
namespace {

class HostModelStream final : public ModelStream {
 public:
  void* handle() const override { return nullptr; }
  void copy(std::byte* to, const std::byte* from, uint64_t bytes) override { std::copy_n(from, bytes, to); }
  void wait() override {}
  std::unique_ptr<CapturedRun> capture(std::function<void()> /*run*/, const Keep& /*keep*/) override {
    fail(Code::kUnsupported, "the CPU backend captures nothing");
  }
};

class HostModelDevice final : public ModelDevice {
 public:
  std::optional<unsigned> gpu() const override { return std::nullopt; }
  bool captures() const override { return false; }
  std::unique_ptr<ModelStream> create_stream() override { return std::make_unique<HostModelStream>(); }
};

}  // namespace

std::unique_ptr<ModelDevice> create_model_device() { return std::make_unique<HostModelDevice>(); }

}  // namespace gp::cpu
