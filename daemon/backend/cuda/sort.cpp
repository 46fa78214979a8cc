#include <algorithm>
#include <bit>

#include "daemon/backend/cuda/operations.hpp"
#include "daemon/backend/cuda/walk.hpp"

namespace gp::cuda {
namespace {

constexpr uint64_t kCountingBlocks = 2048;

// Short rows are sorted within a block, in one launch. Longer ones get a radix sort.
bool has_short_rows(const Checked<ops::Sort>& job) { return job.operands[0].shape[1] <= kShortSortTile; }

struct SortVariant {
  ModuleSource source() const {
    const std::string rest = cat("<", type_name(dtype), ", ", bool_text(gives_positions), ">(args)");
    if (is_short) return {{kernel_header("sort")}, {{"SortArgs", "sort_short" + rest}}};
    return {{kernel_header("sort")},
            {{"SortArgs", cat("count_digits<", type_name(dtype), ">(args)")},
             {"SortArgs", "sort_pass" + rest,
              !gives_positions && itemsize(dtype) <= 4 ? "kSortThreads, resident_sort_blocks(3)"
                                                       : "kSortThreads, resident_sort_blocks(2)"}}};
  }

  DType dtype;
  bool gives_positions, is_short;
};

struct SearchVariant {
  ModuleSource source() const {
    return {{kernel_header("elementwise")}, {{"SearchArgs", cat("search<", type_name(dtype), ">(args)")}}};
  }

  DType dtype;
};

struct NonzeroVariant {
  ModuleSource source() const {
    return {{kernel_header("elementwise")}, {{"NonzeroArgs", cat("nonzero<", type_name(counts), ">(args)")}}};
  }

  DType counts;
};

// The layout of a radix sort's workspace. The areas that must start as zeros come first.
struct Areas {
  explicit Areas(const Checked<ops::Sort>& job) {
    const Operand& in = job.operands[1];
    const bool with_positions = job.operands.size() == 3;
    passes = itemsize(in.dtype);
    tiles_per_row = divide_up(in.shape[1], uint64_t{kSortThreads} * sort_items(passes, with_positions));
    const auto take = [&](uint64_t size) { return std::exchange(bytes, bytes + round_up(size, 256)); };
    tickets = take(passes * sizeof(unsigned));
    counts = take(in.shape[0] * passes * kDigits * sizeof(uint64_t));
    statuses = take(in.shape[0] * tiles_per_row * kDigits * sizeof(uint64_t));
    keys = take(passes > 1 ? in.bytes() : 0);
    positions = take(passes > 1 && with_positions ? in.count() * sizeof(int64_t) : 0);
  }

  uint64_t passes, tiles_per_row;
  uint64_t tickets, counts, statuses, keys, positions;
  uint64_t bytes = 0;
};

}  // namespace

Variant variant_of(const Checked<ops::Sort>& job) {
  return Variant(SortVariant{job.operands[0].dtype, job.operands.size() == 3, has_short_rows(job)});
}

uint64_t workspace_bytes(const Checked<ops::Sort>& job) { return has_short_rows(job) ? 0 : Areas(job).bytes; }

void enqueue(const Launcher& launch, const Checked<ops::Sort>& job) {
  const Operand& in = job.operands[1];
  const CUdeviceptr sorted = device_pointer(job.operands[0].data);
  const CUdeviceptr positions = job.operands.size() == 3 ? device_pointer(job.operands[2].data) : 0;
  SortArgs args{};
  args.in = device_pointer(in.data);
  args.out = sorted;
  args.out_positions = positions;
  args.rows = in.shape[0];
  args.length = in.shape[1];
  args.descending = job.op.descending != 0 ? 1 : 0;
  if (has_short_rows(job)) {
    return launch(0, divide_up(args.rows, kShortSortTile / std::bit_ceil(args.length)), kBlockThreads, args);
  }

  const Areas areas(job);
  const CUdeviceptr scratch = device_pointer(launch.scratch);
  launch.driver.check(launch.driver.cuMemsetD8Async(scratch, 0, areas.keys, launch.queue.stream()),
                      "clear a workspace");
  args.tickets = scratch + areas.tickets;
  args.counts = scratch + areas.counts;
  args.statuses = scratch + areas.statuses;
  args.blocks_per_row = std::clamp<uint64_t>(kCountingBlocks / args.rows, 1, areas.tiles_per_row);
  launch(0, args.rows * args.blocks_per_row, kBlockThreads, args);

  args.blocks_per_row = areas.tiles_per_row;
  for (; args.pass < areas.passes; ++args.pass) {
    const bool to_output = (areas.passes - args.pass) % 2 == 1;  // the last pass must write the output
    args.out = to_output ? sorted : scratch + areas.keys;
    args.out_positions = to_output ? positions : scratch + areas.positions;
    launch(1, args.rows * args.blocks_per_row, kSortThreads, args);
    args.in = args.out;
    args.in_positions = args.out_positions;
  }
}

Variant variant_of(const Checked<ops::Search>& job) { return Variant(SearchVariant{job.operands[1].dtype}); }

void enqueue(const Launcher& launch, const Checked<ops::Search>& job) {
  const auto address = [&](size_t index) { return device_pointer(job.operands[index].data); };
  const uint64_t count = job.operands[0].count();
  const uint64_t sorted_count = job.operands[2].count();
  launch(0, blocks_for(count), kBlockThreads,
         SearchArgs{address(0), address(1), address(2), count, sorted_count, job.op.after_equals != 0 ? 1U : 0U});
}

Variant variant_of(const Checked<ops::Nonzero>& job) { return Variant(NonzeroVariant{job.operands[1].dtype}); }

void enqueue(const Launcher& launch, const Checked<ops::Nonzero>& job) {
  const Operand& positions = job.operands[0];
  const Operand& counts = job.operands[1];
  launch(0, blocks_for(counts.count()), kBlockThreads,
         NonzeroArgs{device_pointer(positions.data), device_pointer(counts.data),
                     static_cast<UInt64>(positions.count()), static_cast<UInt64>(counts.count())});
}

}  // namespace gp::cuda
