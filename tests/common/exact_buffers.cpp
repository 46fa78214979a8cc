#include <algorithm>
#include <thread>

#include "daemon/backend/cpu/operations.hpp"
#include "tests/common/records.hpp"

namespace gp::test {
namespace {

Needs prepare_on_cpu(CheckedJob job) {
  static std::atomic<uint64_t> cached;
  static auto* const kLoader = new TaskThread("loader");
  static auto* const kCache = new ResourceCache(*kLoader, {}, cached);
  static const Backend::Services kServices{*kLoader, *kCache, *kCache, *kCache, *kCache, {}, {}, {}, {}, {}, {}};
  static auto* const kBackend = create_backend(0, kServices).release();
  Needs needs = kBackend->prepare(job);
  while (needs.resource && !needs.resource->ready()) std::this_thread::yield();
  if (needs.resource) needs.scratch_bytes += needs.resource->value().scratch_bytes;
  return needs;
}

}  // namespace

bool run_on_exact_buffers(Job& checked) {
  std::vector<std::vector<ops::Complex128>> buffers;
  const auto memory = [&](uint64_t bytes) {
    return reinterpret_cast<std::byte*>(
        buffers.emplace_back(round_up(bytes, 16) / 16, ops::Complex128{0.3, -7.1}).data());
  };
  for (Operand& operand : checked.operands) {
    if (operand.extent().end > 1 << 16 || operand.count() > 1 << 12) return false;
    operand.data = memory(operand.extent().end) + operand.offset_bytes;
  }
  if (checked.opcode != wire::Opcode::kOperation) return true;
  const auto before = buffers;
  const Needs needs = prepare_on_cpu(checked.checked());
  try {
    cpu::run_job(checked.checked(), needs.resource.get(), memory(needs.scratch_bytes));
  } catch (const Error& error) {
    if (error.code() != Code::kLinAlg) throw;
  }
  for (size_t index = 0; index < before.size(); ++index) {
    const bool changed =
        !std::ranges::equal(std::as_bytes(std::span(before[index])), std::as_bytes(std::span(buffers[index])));
    if (changed && !wire::writes(checked.operands[index].access)) {
      fail(Code::kInternal, "the job wrote to operand ", index);
    }
  }
  return true;
}

}  // namespace gp::test
