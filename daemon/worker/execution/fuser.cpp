#include "daemon/worker/execution/fuser.hpp"

#include <algorithm>
#include <ranges>

#include "daemon/worker/execution/index_map.hpp"
#include "proto/wire/segment.hpp"

namespace gp {
namespace {

using ops::Function;
using wire::Opcode;
using Step = FusedKernel::Step;

constexpr size_t kMaxNodes = 32;
constexpr size_t kMaxStores = 8;
constexpr int64_t kMaxBatchableElements = 1 << 16;
// From this size on, a job takes several times as long as its launch.
constexpr int64_t kLeastLargeElements = 1 << 20;
// Computing kFreeWork elements of anything takes less time than a launch. So does reading kFreeReads elements from the
// arena.
constexpr int64_t kFreeWork = 1 << 18;
constexpr int64_t kFreeReads = 1 << 12;

bool is_bookkeeping(const Job& job) {
  return !job.rejected && (job.unread || job.opcode == Opcode::kAllocate || job.opcode == Opcode::kFree);
}

// Whether computing the function again costs less than loading its result would.
bool is_cheap(Function function) {
  using enum Function;
  constexpr std::array kCheap{kCopy,   kAdd,    kSubtract,   kMultiply,     kNegative,   kMaximum, kMinimum,
                              kClip,   kWhere,  kLess,       kLessEqual,    kGreater,    kEqual,   kNotEqual,
                              kSquare, kInvert, kLogicalNot, kGreaterEqual, kMultiplyAdd};
  return std::ranges::find(kCheap, function) != kCheap.end();
}

bool in_one_buffer(const Operand& a, const Operand& b) { return a.handle == b.handle && a.on_host == b.on_host; }

Operand simplified(Operand operand) {
  simplify(operand);
  return operand;
}

}  // namespace

bool Fuser::can_join(const Job& job) const {
  if (job.rejected || job.lost || job.operands.empty()) return false;
  const Operand& last = job.operands.back();
  if (last.count() > INT32_MAX) return false;
  if (job.is<ops::Elementwise>()) {
    return is_one_to_one(job.operands[0]) && !transposed_axis(job.checked().as<ops::Elementwise>());
  }
  if (const auto* generate = job.as<ops::Generate>()) {
    return optimisations_.has(Optimisation::kFusion) && generate->sequence.kind != ops::Sequence::Kind::kClock;
  }
  if (job.is<ops::Reduce>()) {
    // A fused reduction may add in another order, and whether it is fused depends on when its kernel is ready.
    return optimisations_.has(Optimisation::kFusion) && !optimisations_.deterministic && last.is_contiguous();
  }
  return job.is_transfer() && optimisations_.has(Optimisation::kDirect) && last.bytes() <= kMaxDirectBytes &&
         job.host_ref.segment < wire::kMaxSegments && job.host_ref.offset_bytes < wire::kMaxSegmentBytes &&
         job.host_ref.offset_bytes % itemsize(last.dtype) == 0;
}

void Fuser::survey(std::span<const Job> pending) {
  run_.clear();
  allocations_.clear();
  next_ = 0;
  auto job = pending.begin();
  for (bool open = true; open && job != pending.end() && (is_bookkeeping(*job) || can_join(*job)); ++job) {
    if (job->opcode == Opcode::kAllocate) allocations_.push_back(&*job);
    if (is_bookkeeping(*job)) continue;
    add_node(*job);
    open = !job->is<ops::Reduce>() && job->opcode != Opcode::kDownload;
  }
  run_end_ = (job == pending.begin() ? job : job - 1)->ticket;
  run_is_awaited_ = pending.back().reply && std::all_of(job, pending.end(), [](const Job& later) {
                      return is_bookkeeping(later) || later.opcode == Opcode::kWait;
                    });
}

void Fuser::add_node(const Job& job) {
  Node& node = run_.emplace_back(
      Node{&job, nullptr, Function::kCopy, job.operands.back().dtype, simplified(job.operands[0]), {}});
  if (const auto* elementwise = job.as<ops::Elementwise>()) {
    node.function = elementwise->function;
    node.loop = elementwise->loop;
    for (size_t input = 0, next = 1; input < ops::traits(node.function).arity; ++input) {
      if (!elementwise->is_scalar(input)) node.inputs[input] = simplified(job.operands[next++]);
    }
  } else if (job.is<ops::Reduce>()) {
    node.inputs[0] = simplified(job.operands[1]);
  } else if (job.is_transfer()) {
    Operand& host = job.opcode == Opcode::kUpload ? node.inputs[0].emplace(node.out) : node.out;
    if (job.opcode == Opcode::kDownload) node.inputs[0] = node.out;
    host.on_host = true;
    host.handle = {static_cast<uint32_t>(job.host_ref.segment), 0};
    host.offset_bytes = static_cast<int64_t>(job.host_ref.offset_bytes);
  }
  const auto made = std::ranges::find_if(allocations_.rbegin(), allocations_.rend(), [&](const Job* allocation) {
    return allocation->buffer.handle == node.out.handle;
  });
  if (made != allocations_.rend() && !node.out.on_host) node.allocation = *made;
}

Fuser::Finding Fuser::find(std::span<const Job> pending) {
  first_ticket_ = pending[0].ticket;
  if (first_ticket_ > run_end_) survey(pending);
  const auto records_to = [&](uint64_t ticket) {
    return static_cast<size_t>(std::ranges::find(pending, ticket, &Job::ticket) - pending.begin()) + 1;
  };
  if (next_ == run_.size()) return {records_to(run_end_), nullptr};

  nodes_ = std::span(run_).subspan(next_, std::min(run_.size() - next_, kMaxNodes));
  nodes_ = nodes_.first(related_length());
  if (!optimisations_.has(Optimisation::kFusion)) {
    const bool then_downloads = nodes_.size() > 1 && nodes_[1].out.on_host;
    nodes_ = nodes_.first(then_downloads ? 2 : 1);
  }
  for (; !nodes_.empty(); nodes_ = nodes_.first(culprit_ - nodes_.data())) {
    culprit_ = &nodes_.back();
    const Job& last = *nodes_.back().job;
    const bool batchable = run_is_awaited_ && &nodes_.back() == &run_.back() && !last.is<ops::Reduce>() &&
                           last.operands[0].count() <= kMaxBatchableElements &&
                           (optimisations_.has(Optimisation::kDirect) || optimisations_.has(Optimisation::kBatching));
    if (nodes_.size() == 1 && !batchable && !last.is_transfer()) break;
    if (!has_one_shape() || !build()) continue;
    if (nodes_.size() == kMaxNodes && &nodes_.back() != &run_.back()) {
      if (const size_t length = best_length(); length < kMaxNodes) {
        culprit_ = &nodes_[length];
        continue;
      }
    }
    fused_.fused_kernel.batchable = batchable;
    next_ += nodes_.size();
    return {records_to(last.ticket), &fused_};
  }
  return {records_to(run_[next_++].job->ticket), nullptr};
}

// How many of the nodes come before a large one that is unrelated to them. Joining it would save a launch but no pass
// over memory, and one kernel for many large arrays is slower than a kernel for each.
size_t Fuser::related_length() const {
  const auto uses = [](const Node& node, const Operand& buffer) {
    return in_one_buffer(node.out, buffer) ||
           std::ranges::any_of(node.inputs, [&](const auto& input) { return input && in_one_buffer(*input, buffer); });
  };
  for (size_t length = 1; length < nodes_.size(); ++length) {
    const Node& next = nodes_[length];
    const auto is_related = [&](const Node& earlier) {
      return std::ranges::any_of(next.inputs, [&](const auto& input) { return input && uses(earlier, *input); }) ||
             std::ranges::any_of(nodes_.subspan(length), [&](const Node& later) { return uses(later, earlier.out); });
    };
    // The nearest node is the likeliest to be related.
    if (next.out.count() >= kLeastLargeElements &&
        std::ranges::none_of(nodes_.first(length) | std::views::reverse, is_related)) {
      return length;
    }
  }
  return nodes_.size();
}

// Where to cut a run that is too long for one kernel: where the fewest temporaries must be stored. In a program's loop
// that is between two rounds, so every piece begins at the same step, and one compiled kernel serves them all.
size_t Fuser::best_length() const {
  const auto temporaries_alive = [&](size_t length) {
    return std::ranges::count_if(nodes_.first(length), [&](const Node& node) {
      return node.allocation != nullptr && node.allocation->dies_after != Job::kOutlivesWindow &&
             node.allocation->dies_after > nodes_[length - 1].job->ticket;
    });
  };
  return std::ranges::min(std::views::iota(nodes_.size() / 2 + 1, nodes_.size() + 1) | std::views::reverse, {},
                          temporaries_alive);
}

bool Fuser::is_stored(const Node& node) const {
  return node.allocation == nullptr || node.allocation->ticket < first_ticket_ ||
         node.allocation->dies_after > nodes_.back().job->ticket;
}

// Whether all the outputs that must be stored have equally many elements. If the last node is a reduction, only its
// output may be stored.
bool Fuser::has_one_shape() const {
  const Node& last = nodes_.back();
  const bool reduces = last.job->is<ops::Reduce>();
  size_t stores = 0;
  return is_stored(last) && std::ranges::all_of(nodes_.first(nodes_.size() - 1), [&](const Node& node) {
           return !is_stored(node) || (!reduces && node.out.count() == last.out.count() && ++stores < kMaxStores);
         });
}

bool Fuser::build() {
  const Node& last = nodes_.back();
  FusedKernel& fused_kernel = fused_.fused_kernel;
  fused_kernel.steps.clear();
  fused_kernel.operands.clear();
  fused_kernel.scalars.clear();
  fused_kernel.sequences.clear();
  fused_kernel.jobs = nodes_.size();
  values_.clear();
  users_.clear();
  for (Node& node : nodes_) node.work = 0;
  fused_.reset(Opcode::kOperation, last.job->ticket);

  if (last.job->is<ops::Reduce>()) {
    const auto value = read(*last.inputs[0], last);  // NOLINT(bugprone-unchecked-optional-access)
    // No input may lie in the output's buffer, since the output is written while other threads still read.
    const auto in_output = [&](const Operand& operand) { return in_one_buffer(operand, last.out); };
    if (!value || *value + 1U != fused_kernel.steps.size() || fused_kernel.operands.empty() ||
        std::ranges::any_of(fused_kernel.operands, in_output)) {
      return false;
    }
    fused_.operation = last.job->operation;
    fused_.operands = last.job->operands;
  } else {
    fused_.operation = ops::Elementwise{};
    for (Node& node : nodes_) {
      if (is_stored(node) && !store(node)) return false;
    }
  }
  return unify(fused_kernel.operands, fused_kernel.shape, FusedKernel::kMaxAxes);
}

bool Fuser::store(Node& node) {
  const bool overwritten = std::any_of(&node + 1, nodes_.data() + nodes_.size(), [&](const Node& later) {
    return in_one_buffer(later.out, node.out) && static_cast<const Layout&>(later.out) == node.out;
  });
  if (overwritten) return true;
  const auto value = compute(node, node.out, node);
  return value && access(node.out, {.kind = Step::Kind::kStore, .dtype = node.out.dtype, .inputs = {*value}}, node);
}

// The value that `reader` would find through a view.
std::optional<uint8_t> Fuser::read(const Operand& view, const Node& reader) {  // NOLINT(misc-no-recursion)
  for (auto index = &reader - nodes_.data(); index-- > 0;) {
    Node& writer = nodes_[index];
    if (in_one_buffer(writer.out, view) && !are_disjoint(writer.out, view)) return compute(writer, view, reader);
  }
  return access(view, {.kind = Step::Kind::kLoad, .dtype = view.dtype}, reader);
}

// A node's output, as `reader` finds it through a view.
std::optional<uint8_t> Fuser::compute(Node& node, const Layout& view,
                                      const Node& reader) {  // NOLINT(misc-no-recursion)
  for (const Value& value : values_) {
    if (value.node == &node && value.view == view) return value.step;
  }
  const bool whole = view == node.out;
  if (node.job->is<ops::Generate>()) return whole ? generate(node) : blame(reader);
  const int64_t own_work = node.out.count();
  node.work += view.count();
  const bool too_much = node.job->opcode == Opcode::kUpload
                            ? node.work > std::max(own_work, kFreeReads)
                            : node.work > std::max(2 * own_work, kFreeWork) && !is_cheap(node.function);
  const auto trace = [&](const Layout& source) { return whole ? source : trace_back(view, node.out, source); };
  if (too_much || !trace(node.out)) return blame(reader);

  FusedKernel& fused_kernel = fused_.fused_kernel;
  Step step{.kind = Step::Kind::kApply, .dtype = node.out.dtype, .function = node.function, .loop = node.loop};
  for (size_t i = 0; i < ops::traits(node.function).arity; ++i) {
    std::optional<uint8_t> input;
    if (const auto& source = node.inputs[i]) {
      auto traced = trace(*source);
      if (!traced) return blame(reader);
      input = read({std::move(*traced), source->handle, wire::Access::kRead, nullptr, source->on_host}, node);
    } else {
      input = add_step({.kind = Step::Kind::kScalar,
                        .dtype = node.loop,
                        .index = static_cast<uint8_t>(fused_kernel.scalars.size())});
      fused_kernel.scalars.push_back(std::get<ops::Elementwise>(node.job->operation).scalars[i]);
    }
    if (!input) return std::nullopt;
    step.inputs[i] = *input;
  }
  const bool only_moves = node.function == Function::kCopy && node.loop == step.dtype &&
                          fused_kernel.steps[step.inputs[0]].dtype == step.dtype;
  const auto result = only_moves ? step.inputs[0] : add_step(step);
  if (result) values_.push_back({&node, view, *result});
  return result;
}

std::optional<uint8_t> Fuser::generate(const Node& node) {
  auto& sequences = fused_.fused_kernel.sequences;
  const auto result = add_step(
      {.kind = Step::Kind::kGenerate, .dtype = node.out.dtype, .index = static_cast<uint8_t>(sequences.size())});
  sequences.push_back(std::get<ops::Generate>(node.job->operation).sequence);
  if (result) values_.push_back({&node, node.out, *result});
  return result;
}

// Adds a load or a store, unless it could race with another element's thread.
std::optional<uint8_t> Fuser::access(const Operand& view, Step step, const Node& user) {
  FusedKernel& fused_kernel = fused_.fused_kernel;
  const bool stores = step.kind == Step::Kind::kStore;
  for (size_t position = 0; position < fused_kernel.steps.size(); ++position) {
    const Step& earlier = fused_kernel.steps[position];
    if (earlier.kind != Step::Kind::kLoad && earlier.kind != Step::Kind::kStore) continue;
    const Operand& other = fused_kernel.operands[earlier.index];
    if (!in_one_buffer(other, view)) continue;
    const bool both_load = !stores && earlier.kind == Step::Kind::kLoad;
    if (static_cast<const Layout&>(other) == view) {
      if (both_load) return position;
    } else if (!both_load && !are_disjoint(other, view)) {
      return blame(*std::max(&user, users_[earlier.index]));
    }
  }
  if (fused_kernel.operands.size() == FusedKernel::kMaxOperands) return std::nullopt;
  step.index = fused_kernel.operands.size();
  step.packed = view.is_contiguous();
  fused_kernel.operands.push_back(view);
  users_.push_back(&user);
  return add_step(step);
}

std::optional<uint8_t> Fuser::add_step(const Step& step) {
  auto& steps = fused_.fused_kernel.steps;
  if (steps.size() == FusedKernel::kMaxSteps) return std::nullopt;
  steps.push_back(step);
  return steps.size() - 1;
}

std::nullopt_t Fuser::blame(const Node& node) {
  culprit_ = &node;
  return std::nullopt;
}

}  // namespace gp
