#include "daemon/backend/cuda/notice_writer.hpp"

#include <array>
#include <cstdio>

#include "daemon/backend/cuda/counter.hpp"

namespace gp::cuda {
namespace {

constexpr const char* kNoticesPtx =
#include "daemon/backend/cuda/kernels/notices.ptx.inc"
    ;

bool offers_stream_memory_ops(const Driver& driver, CUdevice device) {
  int offers = 0;
  const CUresult result =
      driver.cuDeviceGetAttribute(&offers, CU_DEVICE_ATTRIBUTE_CAN_USE_64_BIT_STREAM_MEM_OPS, device);
  return result == CUDA_SUCCESS && offers != 0;
}

}  // namespace

NoticeWriter::NoticeWriter(const Driver& driver, CUdevice device, bool may_use_stream_memory_ops) : driver_(driver) {
  FenceCounter counter(PinnedBytes::allocate(driver, FenceCounter::kBytes));
  CUstream stream = nullptr;
  driver.check(driver.cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING), "create a stream");
  const auto arrives = [&] {
    return write(stream, counter.next(nullptr, 0)) == CUDA_SUCCESS &&
           driver.cuStreamSynchronize(stream) == CUDA_SUCCESS && counter.reached() == counter.last();
  };
  if (!may_use_stream_memory_ops || !offers_stream_memory_ops(driver, device) || !arrives()) {
    if (may_use_stream_memory_ops) {
      std::ignore =
          std::fputs("the driver has no 64-bit stream memory operations, so a kernel writes fences\n", stderr);
    }
    kernel_ = Module::load(driver, device, kNoticesPtx, {"gpupool_notices"});
    if (!arrives()) fail(Code::kUnsupported, "the GPU cannot write to the host's memory; install a newer driver");
  }
  driver.cuStreamDestroy(stream);
}

CUresult NoticeWriter::write(CUstream stream, Notices notices) const {
  if (kernel_) {
    void* argument = &notices;
    return driver_.cuLaunchKernel(kernel_->function(0), 1, 1, 1, 1, 1, 1, 0, stream, &argument, nullptr);
  }
  std::array<CUstreamBatchMemOpParams, 2> writes{};
  unsigned count = 0;
  for (const Notice& notice : {notices.client, notices.worker}) {
    if (notice.address == 0) continue;
    auto& params = writes[count++].writeValue;
    params.operation = CU_STREAM_MEM_OP_WRITE_VALUE_64;
    params.address = notice.address;
    params.value64 = notice.value;
  }
  return driver_.cuStreamBatchMemOp(stream, count, writes.data(), 0);
}

}  // namespace gp::cuda
