// From a record's bytes to a checked job, and the pending graph over such jobs.

#include <gtest/gtest.h>

#include <random>
#include <vector>

#include "daemon/backend/cpu/operations.hpp"
#include "daemon/worker/decode.hpp"
#include "daemon/worker/pending_graph.hpp"
#include "proto/wire/record_builder.hpp"
#include "tests/common/daemon.hpp"

namespace gp {
namespace {

using wire::Access;
using wire::Opcode;
using wire::RecordBuilder;
using Record = std::vector<std::byte>;

Record bytes_of(RecordBuilder& builder) {
  const auto bytes = builder.finish();
  return {bytes.begin(), bytes.end()};
}

// A job on float32 buffers, numbered by slot, of which the first is written.
template <class Params>
Record job(Opcode opcode, const Params& params, std::initializer_list<std::pair<uint32_t, Dims>> operands,
           Access access = Access::kWrite, DType out = DType::kFloat32) {
  RecordBuilder builder(opcode);
  builder.param(params);
  for (const auto& [slot, shape] : operands) {
    builder.view({slot, 1}, Layout::contiguous(std::exchange(out, DType::kFloat32), shape),
                 std::exchange(access, Access::kRead));
  }
  return bytes_of(builder);
}

constexpr wire::Elementwise kAdd{
    static_cast<uint8_t>(ops::Function::kAdd), static_cast<uint8_t>(DType::kFloat32), 0, {}};
Record add(uint32_t out, uint32_t a, uint32_t b) {
  return job(Opcode::kElementwise, kAdd, {{out, {4}}, {a, {4}}, {b, {4}}});
}
Record allocate(uint32_t slot) { return job(Opcode::kAllocate, wire::Allocate{{slot, 1}, 16}, {}); }
Record release(uint32_t slot) { return job(Opcode::kFree, wire::Handle{slot, 1}, {}); }
Record download(uint32_t slot) { return job(Opcode::kDownload, wire::Transfer{}, {{slot, {4}}}, Access::kRead); }

constexpr uint32_t kCommonSlot = 9;
bool is_common(wire::Handle handle) { return handle.slot == kCommonSlot; }

std::string unread_of(std::initializer_list<Record> records) {
  PendingGraph graph(is_common);
  for (const Record& record : records) {
    decode(record, 0, graph.next());
    graph.commit();
  }
  graph.seal();
  std::string marks;
  for (const Job& pending : graph.jobs()) marks += pending.rejected ? '!' : pending.unread ? 'x' : '.';
  return marks;
}

TEST(PendingGraph, AChainThatDiesUnreadIsSkippedWhole) {
  EXPECT_EQ(unread_of({allocate(1), add(1, 0, 0), allocate(2), add(2, 1, 1), release(1), release(2)}), "xxxx..");
}

TEST(PendingGraph, WhatIsReadOrKeptRuns) {
  EXPECT_EQ(unread_of({allocate(1), add(1, 0, 0), add(2, 1, 1), release(1)}), "....");
  EXPECT_EQ(unread_of({allocate(1), add(1, 0, 0), download(1), add(1, 1, 1), release(1)}), "...x.");
}

TEST(PendingGraph, WhatOtherClientsCanSeeRuns) {
  EXPECT_EQ(unread_of({add(kCommonSlot, 0, 0), release(kCommonSlot)}), "..");
}

TEST(PendingGraph, ACustomKernelAlwaysRuns) {
  const struct {
    wire::Launch launch{1, {}, 1};
    wire::Argument argument{1, 0};
  } params;
  EXPECT_EQ(unread_of({allocate(1), job(Opcode::kLaunch, params, {{1, {4}}}), release(1)}), "...");
}

TEST(PendingGraph, SealsAtAFlushOrWhenFull) {
  PendingGraph graph(is_common);
  for (size_t i = 0; i < PendingGraph::kMaxJobs; ++i) {
    ASSERT_FALSE(graph.sealed());
    decode(add(0, 0, 0), 0, graph.next());
    graph.commit();
  }
  EXPECT_TRUE(graph.sealed());
  graph.clear();
  decode(bytes_of(RecordBuilder(Opcode::kFence, wire::RecordHeader::kFlush).param(wire::Transfer{})), 0, graph.next());
  graph.commit();
  EXPECT_TRUE(graph.sealed());
}

// Runs a job with each operand in a buffer of exactly its extent, where AddressSanitizer sees any stray access.
// False if it is too large to try.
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
  if (checked.opcode == Opcode::kElementwise) {
    cpu::run_elementwise(checked);
  } else if (checked.opcode == Opcode::kFft) {
    const auto plan = cpu::plan_fft(FftProblem(checked).lengths);
    cpu::run_fft(checked, *plan, memory(plan->scratch_bytes));
  } else if (checked.opcode >= Opcode::kGemm && checked.opcode <= Opcode::kNrm2) {
    cpu::run_blas(checked, memory(cpu::blas_scratch_bytes(checked)));
  } else if (checked.opcode == Opcode::kReduce || checked.opcode == Opcode::kScan) {
    cpu::run_fold(checked);
  } else if (checked.opcode == Opcode::kSort) {
    cpu::run_sort(checked, memory(cpu::sort_scratch_bytes(checked)));
  } else if (checked.opcode == Opcode::kSearch) {
    cpu::run_search(checked);
  } else if (checked.opcode == Opcode::kGather || checked.opcode == Opcode::kScatter) {
    cpu::run_indexed(checked);
  } else if (checked.opcode == Opcode::kGenerate) {
    cpu::run_generate(checked);
  } else if (checked.opcode == Opcode::kFilter) {
    cpu::run_filter(checked, memory(cpu::filter_scratch_bytes(checked)));
  } else if (checked.opcode == Opcode::kResample) {
    cpu::run_resample(checked);
  } else if (checked.opcode == Opcode::kConvolve) {
    cpu::run_convolve(checked);
  } else if (checked.opcode == Opcode::kSolver) {
    try {
      cpu::run_solver(checked);
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), Code::kLinAlg);
    }
  }
  return true;
}

// Every view is read and written.
Record job_on(RecordBuilder& builder, std::initializer_list<std::pair<DType, Dims>> operands) {
  uint32_t slot = 0;
  for (const auto& [dtype, shape] : operands)
    builder.view({slot++, 1}, Layout::contiguous(dtype, shape), Access::kReadWrite);
  return bytes_of(builder);
}

TEST(Decode, AMutatedRecordIsRejectedOrSafeToRun) {
  const wire::Blas blas{{1, 0}, {0, 0}, 0};
  const wire::Fold sum{kAdd.function, kAdd.loop_dtype, 0, {}};
  const DType f4 = DType::kFloat32;
  const DType i8 = DType::kInt64;
  RecordBuilder gather(Opcode::kGather);
  const std::vector<Record> valid{
      job(Opcode::kReduce, sum, {{0, {2, 1, 3}}, {1, {2, 5, 3}}}),
      job(Opcode::kScan, sum, {{0, {2, 5, 3}}, {1, {2, 5, 3}}}),
      job_on(RecordBuilder(Opcode::kSort).param(wire::Order{}), {{f4, {2, 5}}, {f4, {2, 5}}, {i8, {2, 5}}}),
      job(Opcode::kSearch, wire::Order{}, {{0, {3}}, {1, {3}}, {2, {7}}}, Access::kWrite, i8),
      job_on(gather, {{f4, {2, 3}}, {i8, {2, 3}}, {f4, {2, 3, 4}}}),
      job_on(RecordBuilder(Opcode::kScatter).param(sum), {{f4, {3}}, {i8, {3}}, {f4, {3, 4}}}),
      job(Opcode::kFilter, ops::Filter{ops::Filter::Kind::kRank, {}, 0, 2, {1, 0}, {1, 0}},
          {{0, {4, 5}}, {1, {4, 5}}, {2, {3, 2}}}),
      job_on(RecordBuilder(Opcode::kResample).param(ops::Sampling{ops::Sampling::Kernel::kKeys, {}, 2, 1, 0, 0, 0}),
             {{f4, {3, 4, 2}}, {f4, {5, 2, 2}}, {DType::kFloat64, {2, 3}}}),
      job(Opcode::kGenerate, ops::Sequence{}, {{0, {5}}}),
      job_on(RecordBuilder(Opcode::kSolver).param(ops::Solver{ops::Factorisation::kSvd, 1, 0}),
             {{f4, {2, 2, 3}}, {f4, {2, 2}}, {f4, {2, 2, 3}}, {f4, {2, 2, 2}}}),
      job_on(RecordBuilder(Opcode::kSolver).param(ops::Solver{ops::Factorisation::kLu, 0, 0}),
             {{f4, {2, 3, 3}}, {DType::kInt32, {2, 3}}}),
      job(Opcode::kConvolve, ops::Convolution{{1, 2}, {1, 0}, {1, 1}, 2},
          {{0, {1, 2, 5, 2}}, {1, {1, 4, 4, 5}}, {2, {2, 2, 2, 3}}}),
      job(Opcode::kElementwise, kAdd, {{0, {2, 3}}, {1, {2, 3}}, {2, {2, 3}}}),
      job(Opcode::kFft, wire::Fft{}, {{0, {2, 3, 3}}, {1, {2, 3, 4}}}, Access::kWrite, DType::kComplex64),
      job(Opcode::kGemm, blas, {{0, {2, 3, 4}}, {1, {2, 3, 5}}, {2, {2, 5, 4}}}),
      job(Opcode::kGemv, blas, {{0, {3}}, {1, {3, 5}}, {2, {5}}}),
      job(Opcode::kAxpy, blas, {{0, {3}}, {1, {3}}}, Access::kReadWrite),
      job(Opcode::kDot, blas, {{0, {}}, {1, {3}}, {2, {3}}}),
      download(0)};
  Job decoded;
  for (const Record& record : valid) {
    decode(record, 0, decoded);
    ASSERT_FALSE(decoded.rejected.has_value());
  }
  std::mt19937 random(test::seed());
  int rejected = 0;
  int ran = 0;
  for (int round = 0; round < 60'000; ++round) {
    Record record = valid[random() % valid.size()];
    for (unsigned changes = 1 + random() % 3; changes > 0; --changes) {
      const size_t place = random() % record.size() & (random() % 2 == 0 ? ~size_t{7} : ~size_t{0});
      record[place] = static_cast<std::byte>(random() % (random() % 4 == 0 ? 256 : 16));
    }
    decode(record, 0, decoded);
    rejected += decoded.rejected ? 1 : 0;
    ran += !decoded.rejected && run_on_exact_buffers(decoded) ? 1 : 0;
  }
  EXPECT_GT(rejected, 3000);
  EXPECT_GT(ran, 3000);
}

}  // namespace
}  // namespace gp
