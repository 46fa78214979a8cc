// Gather and scatter.

#include "daemon/backend/cpu/convert.hpp"
#include "daemon/backend/cpu/loops.hpp"
#include "daemon/backend/cpu/operations.hpp"
#include "daemon/backend/cpu/walk.hpp"
#include "proto/ops/order.hpp"

namespace gp::cpu {

void run_indexed(const Job& job) {
  const Operand& dense = job.operands[0];
  const Operand& indices = job.operands[1];
  const Operand& indexed = job.operands[2];
  const size_t last = dense.rank() - 1;
  const bool gathers = job.opcode == wire::Opcode::kGather;
  const Loop combine = loop_of(gathers ? ops::Function::kCopy : job.fold.function, dense.dtype);
  const bool overwrites = gathers || job.fold.function == ops::Function::kCopy;
  const Converter load_indices = converter(DType::kInt64, indices.dtype);

  std::array cursors{Cursor{dense.data, dense.strides.data()}, Cursor{indices.data, indices.strides.data()},
                     Cursor{indexed.data, indexed.strides.data()}};
  std::array<int64_t, kRun> run{};
  for_each_run(dense.shape, cursors, [&](int64_t count) {
    load_indices(reinterpret_cast<std::byte*>(run.data()), sizeof(int64_t), cursors[1].place, indices.strides[last],
                 count);
    for (int64_t i = 0; i < count; ++i) {
      std::byte* here = cursors[0].place + i * dense.strides[last];
      std::byte* there = cursors[2].place + i * indexed.strides[last] +
                         ops::wrap_index(run[i], indexed.shape.back()) * indexed.strides.back();
      combine(gathers ? here : there, gathers ? Inputs{there} : overwrites ? Inputs{here} : Inputs{there, here}, 1);
    }
  });
}

}  // namespace gp::cpu
