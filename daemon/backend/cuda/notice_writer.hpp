#pragma once

#include "daemon/backend/cuda/arguments.hpp"
#include "daemon/backend/cuda/module.hpp"

namespace gp::cuda {

// Has a stream store notices, such as a fence's, once its earlier work has finished. It uses the driver's 64-bit stream
// memory operations if they work, and otherwise a kernel. Thread-safe.
class NoticeWriter {
 public:
  // Tries a write, and waits for it. Throws if neither way works.
  NoticeWriter(const Driver& driver, CUdevice device, bool may_use_stream_memory_ops);

  bool uses_stream_memory_ops() const { return !kernel_; }
  CUresult write(CUstream stream, Notices notices) const;

 private:
  const Driver& driver_;
  std::unique_ptr<Module> kernel_;  // null if stream memory operations are used
};

}  // namespace gp::cuda
