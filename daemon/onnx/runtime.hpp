#pragma once

#include <memory>
#include <optional>
#include <string>

#include "daemon/onnx/c_api.hpp"
#include "proto/base/error.hpp"
#include "proto/os/library.hpp"

namespace gp::onnx {

template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;
using Value = Owned<OrtValue>;

// Values of OrtErrorCode.
inline constexpr int kInvalidArgument = 2, kInvalidProtobuf = 7, kNotImplemented = 9, kInvalidGraph = 10;

// Throws a message in the runtime's own form, from which the Python client picks the runtime's kind of exception.
[[noreturn]] void fail_as_runtime(int runtime_code, std::string_view message);

// ONNX Runtime's library and its environment. A process has one at most, and never destroys it. Thread-safe.
class Runtime {
 public:
  // `threads` run the CPU provider's operators. With a `gpu`, arrays are in that device's memory.
  Runtime(const std::string& path, unsigned threads, std::optional<unsigned> gpu);

  const Api& api() const { return api_; }
  OrtEnv* environment() const { return environment_; }
  std::optional<unsigned> gpu() const { return gpu_; }
  std::string version() const { return base_.get_version(); }
  // Whether the version is at least 1.`minor`.
  bool is_at_least(unsigned minor) const { return whole_number(split(version(), '.').at(1)) >= minor; }
  bool has_cuda_provider() const;

  const OrtMemoryInfo* host_memory() const { return host_memory_; }
  const OrtMemoryInfo* device_memory() const { return device_memory_; }
  OrtAllocator* host_allocator() const { return host_allocator_; }

  void check(Status status) const;

  // Calls a function whose last parameter is its result.
  template <class T, class Function, class... Arguments>
  T get(Function function, Arguments... arguments) const {
    T result{};
    check(function(arguments..., &result));
    return result;
  }
  // Likewise, for a result that must be released.
  template <class T, class Function, class... Arguments>
  Owned<T> make(void (*release)(T*), Function function, Arguments... arguments) const {
    return {get<T*>(function, arguments...), release};
  }
  // Likewise, for a function whose last parameters are an allocator and the text that it allocates.
  template <class Function, class... Arguments>
  std::string get_text(Function function, Arguments... arguments) const {
    return take_text(get<char*>(function, arguments..., host_allocator_));
  }
  // Frees text that came from host_allocator(), and may be null.
  std::string take_text(char* text) const;
  void free(void* from_host_allocator) const { host_allocator_->free(host_allocator_, from_host_allocator); }

 private:
  os::Library library_;
  const OrtApiBase& base_;
  const Api api_;
  const std::optional<unsigned> gpu_;
  OrtEnv* environment_;
  const OrtMemoryInfo* host_memory_;
  const OrtMemoryInfo* device_memory_;
  OrtAllocator* host_allocator_;
};

}  // namespace gp::onnx
