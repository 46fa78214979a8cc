// One client writes what it likes into its ring, header and arena, between any moves of the worker and across its
// death. Another has two arrays side by side, and has sent it the first. No job of the one may leave its own memory,
// write the first array or touch the second; and the other must go on working.

#include <cstring>
#include <thread>

#include "proto/os/wake.hpp"
#include "tests/common/records.hpp"
#include "tests/common/simulator.hpp"
#include "tests/fuzz/target.hpp"

namespace gp::fuzz {
namespace {

using test::Simulator;
using wire::Access;
using wire::Opcode;
using Bytes = std::span<std::byte>;

enum class Action : uint8_t { kRecord, kMove, kPoke, kCrash, kLeave };
constexpr uint64_t kArenaOffset = wire::kRingOffset + Simulator::kRingBytes;
constexpr int64_t kArrayBytes = 200;
constexpr wire::Secret kSecret{1, 2};

bool overlap(Bytes a, Bytes b) { return a.data() < b.data() + b.size() && b.data() < a.data() + a.size(); }
bool contains(Bytes outer, Bytes inner) {
  return outer.data() <= inner.data() && inner.data() + inner.size() <= outer.data() + outer.size();
}

// Runs nothing, and looks at where each job would read and write.
class Inspector final : public Backend {
 public:
  void reset() {
    const std::scoped_lock lock(mutex_);
    slabs_.clear();
    by_descriptor_.clear();
    arena_ = sent_ = secret_ = {};
  }

  void inspect(const Job& job) {
    const std::scoped_lock lock(mutex_);
    if (secret_.empty()) {  // the bystander's two jobs come first
      (sent_.empty() ? sent_ : secret_) = bytes_of(job.operands[0]);
      return;
    }
    if (job.host != nullptr) check_host({job.host, static_cast<size_t>(job.operands[0].bytes())});
    for (const Operand& operand : job.operands) {
      // A fused reduction's input has no memory.
      if (job.fused_kernel.empty() || &operand == job.operands.data()) check(operand, wire::writes(operand.access));
    }
    for (const FusedKernel::Step& step : job.fused_kernel.steps) {
      const bool stores = step.kind == FusedKernel::Step::Kind::kStore;
      if (stores || step.kind == FusedKernel::Step::Kind::kLoad)
        check(job.fused_kernel.operands.at(step.index), stores);
    }
  }

  const Info& info() const override { return info_; }
  void enter_thread() override {}

  NewSlab create_slab(uint64_t bytes) override {
    const std::scoped_lock lock(mutex_);
    os::Descriptor descriptor = os::create_doorbell();
    const Bytes memory(slabs_.emplace_back(std::piecewise_construct, std::tuple(bytes), std::tuple(bytes)).first.data(),
                       bytes);
    by_descriptor_[descriptor.native()] = memory;
    return {std::make_unique<Memory>(memory), std::move(descriptor)};
  }
  std::unique_ptr<Slab> open_slab(const os::Descriptor& descriptor, uint64_t /*bytes*/) override {
    const std::scoped_lock lock(mutex_);
    return std::make_unique<Memory>(by_descriptor_.at(descriptor.native()));
  }
  // The last to be pinned is the fuzzed client's.
  std::unique_ptr<Pin> pin(const os::Mapping& mapping) override {
    arena_ = {mapping.data(), mapping.bytes()};
    return std::make_unique<Pinned>(arena_);
  }

  void copy(std::byte* to, const std::byte* from, uint64_t bytes) override { std::memcpy(to, from, bytes); }

  Streams create_streams() override { return {}; }
  std::unique_ptr<BlockingRunner> create_blocking_runner() override { fail(Code::kUnsupported, "it runs nothing"); }
  ModelDevice& model_device() override { fail(Code::kUnsupported, "it runs nothing"); }
  uint64_t workspace_bytes(CheckedJob job) const override { return job->is<ops::Sort>() ? kKiB : 0; }
  Needs prepare(CheckedJob job) override { return {nullptr, workspace_bytes(job)}; }
  std::optional<Needs> prepare_fused_kernel(CheckedJob job, Memo& /*memo*/) override {
    return job->fused_kernel.steps.size() % 7 != 0 ? std::optional(Needs{}) : std::nullopt;
  }
  std::unique_ptr<LoadedKernel> load(const KernelCode& /*code*/) override { return nullptr; }

 private:
  struct Memory final : Slab {
    explicit Memory(Bytes all) : bytes(all) {}
    std::byte* data() const override { return bytes.data(); }
    void clear() override {}

    Bytes bytes;
  };
  struct Pinned final : Pin {
    explicit Pinned(Bytes all) : bytes(all) {}
    std::byte* device_address() const override { return bytes.data(); }

    Bytes bytes;
  };

  static Bytes bytes_of(const Operand& operand) {
    const auto [begin, end] = operand.extent();
    return {operand.data - operand.offset_bytes + begin, static_cast<size_t>(end - begin)};
  }

  void check_host(Bytes bytes) const { promise(contains(arena_, bytes), "a transfer stays in its client's segment"); }

  void check(const Operand& operand, bool writes) const {
    if (operand.count() == 0) return;
    const Bytes bytes = bytes_of(operand);
    if (operand.on_host) return check_host(bytes);
    if (overlap(bytes, {sent_.data(), kSlabUnitBytes})) {
      return promise(!writes && contains(sent_, bytes), "a job only reads what it was sent, of another client's slab");
    }
    const auto holds = [&](const auto& slab) { return contains({slab.first.data(), slab.second}, bytes); };
    promise(std::ranges::any_of(slabs_, holds), "an operand lies in a slab");
  }

  const Info info_{{}, {}, 0, 0, {}, {}, {.bytes_per_us = 0.5}};
  std::mutex mutex_;
  std::deque<std::pair<os::PrivatePages, size_t>> slabs_;
  std::map<os::Descriptor::Native, Bytes> by_descriptor_;
  Bytes arena_, sent_, secret_;
};

Inspector& inspector(test::Machine& machine) { return static_cast<Inspector&>(*machine.backend); }

test::Machine& machine() {
  static auto* const kMachine = new test::Machine{
      std::make_unique<Inspector>(), [](const Job& job) { inspector(machine()).inspect(job); },
      [](uint64_t client, const Error& /*why*/) { promise(client != 1, "the bystander stays connected"); }, 8 * kMiB};
  return *kMachine;
}

test::Record allocate(uint32_t slot, uint64_t bytes) {
  return test::job(Opcode::kAllocate, wire::Allocate{{slot, 1}, bytes}, {});
}
test::Record on_array(Opcode opcode, const auto& params, uint32_t slot, Access access) {
  return test::job(opcode, params, {{slot, {kArrayBytes / 4}}}, access);
}

// The last one makes the offer.
std::vector<test::Record> bystanders_records() {
  ops::Generate write;
  write.sequence.kind = ops::Sequence::Kind::kClock;  // it is never fused, so the Inspector sees two jobs
  return {allocate(0, kArrayBytes), allocate(1, kArrayBytes), test::job(write, {{0, {kArrayBytes / 4}}}),
          test::job(write, {{1, {kArrayBytes / 4}}}),
          on_array(Opcode::kShare, wire::Share{kSecret, wire::Passing::kValue, 1}, 0, Access::kRead)};
}

class Scene {
 public:
  Scene() {
    for (const test::Record& record : bystanders_records()) submit(record);
    await_bystander();
    fuzzed_ = &worker_.connect();
  }

  void act(Input& input) {
    auto& header = fuzzed_->segment.as<wire::Header>();
    switch (static_cast<Action>(input.read<uint8_t>() % 5)) {
      case Action::kRecord: {
        std::string record(input.take(size_t{8} * input.read<uint8_t>()));
        const auto bytes = static_cast<uint32_t>(std::max<size_t>(record.size() / 8 * 8, sizeof(wire::RecordHeader)));
        record.resize(bytes);
        std::memcpy(record.data(), &bytes, sizeof bytes);
        for (const char each : record) {
          fuzzed_->segment.data()[wire::kRingOffset + head_++ % Simulator::kRingBytes] = static_cast<std::byte>(each);
        }
        header.head = head_;
        break;
      }
      case Action::kMove:
        for (unsigned moves = input.read<uint8_t>(); moves > 0; --moves) move();
        break;
      case Action::kPoke: {
        const size_t word = input.read<uint16_t>() % (fuzzed_->segment.bytes() / 8);
        const auto value = input.read<uint64_t>();
        std::memcpy(fuzzed_->segment.data() + 8 * word, &value, sizeof value);
        break;
      }
      case Action::kCrash:
        if (++crashes_ <= 2) worker_.crash();
        break;
      case Action::kLeave:
        if (!fuzzed_->departed) worker_.disconnect(*fuzzed_);
    }
  }

  // Both of the bystander's arrays are still good.
  void finish() {
    for (int moves = 0; moves < 64; ++moves) move();
    for (const uint32_t slot : {0, 1})
      submit(on_array(Opcode::kWait, wire::Transfer{{}, {0, kArenaOffset}}, slot, Access::kRead));
    await_bystander();
    promise(reinterpret_cast<wire::Reply*>(bystander_.segment.data() + kArenaOffset)->code == 0,
            "the bystander sees no error");
  }

 private:
  void move() { worker_.move(random_, 3); }

  void submit(const test::Record& record) {
    uint64_t room_at = 0;
    ticket_ = bystander_.ring.try_submit(record, room_at).value_or(UINT64_MAX);
  }

  void await_bystander() {
    for (const Time deadline = Clock::now() + 20s; bystander_.ring.completed() < ticket_; move()) {
      promise(Clock::now() < deadline, "the bystander's jobs finish");
      if (random_() % 32 == 0) std::this_thread::sleep_for(1us);  // slabs come from another thread
    }
  }

  Simulator worker_{machine()};
  Simulator::Peer& bystander_ = worker_.connect();
  Simulator::Peer* fuzzed_ = nullptr;
  std::mt19937 random_{1};  // NOLINT(bugprone-random-generator-seed, cert-*): an input must repeat
  uint64_t ticket_ = 0;
  uint64_t head_ = 0;
  int crashes_ = 0;
};

std::string script_of(const std::vector<test::Record>& records) {
  std::string script;
  for (const test::Record& record : records) {
    script += {static_cast<char>(Action::kRecord), static_cast<char>(record.size() / 8)};
    script += text_of(record);
  }
  return script + std::string{static_cast<char>(Action::kMove), 100};
}

}  // namespace

std::vector<std::string> seeds() {
  uint64_t offered_at = 0;
  for (const test::Record& record : bystanders_records()) offered_at += record.size();
  const wire::Name name{kSecret, 1, offered_at, {}, wire::Passing::kValue, 0};
  const std::string opening = script_of({test::job(Opcode::kOpen, wire::Open{{{0, 1}, kArrayBytes}, name}, {}),
                                         allocate(1, kKiB), allocate(2, kKiB), allocate(3, kKiB)});
  const wire::Transfer transfer{{0, kArenaOffset + kKiB}, {0, kArenaOffset}};
  const auto add = [](uint32_t out, uint32_t in) {
    return test::job(test::kAdd, {{out, {5, 10}}, {in, {5, 10}}, {0, {5, 10}}});
  };
  const test::Record release = test::job(Opcode::kFree, wire::Handle{4, 1}, {});
  const wire::Share memory{{3, 4}, wire::Passing::kMemory, 1};
  std::vector<std::string> all{
      opening + script_of({allocate(4, kArrayBytes), on_array(Opcode::kUpload, transfer, 4, Access::kWrite), add(4, 4),
                           add(1, 4), release, on_array(Opcode::kDownload, transfer, 1, Access::kRead)}),
      opening +
          script_of({on_array(Opcode::kShare, memory, 0, Access::kRead),
                     test::job(Opcode::kFork, wire::Fork{memory.secret, 0}, {}), add(1, 1),
                     test::job(Opcode::kWithdraw, name, {}), on_array(Opcode::kWait, transfer, 1, Access::kRead)}) +
          static_cast<char>(Action::kCrash)};
  const struct {
    wire::RunModel run{1, 1, wire::ModelStep::kCollect, 0, 1, 0};
    uint64_t position = 0;
  } collect;
  all.push_back(opening + script_of({on_array(Opcode::kRunModel, collect, 1, Access::kWrite)}));
  // A request for blocks, put in the mailbox word by word.
  const auto poke = [](size_t offset, uint64_t value) {
    return static_cast<char>(Action::kPoke) + ResourceCache::key(static_cast<uint16_t>(offset / 8), value);
  };
  all.push_back(opening + poke(offsetof(wire::Header, blocks), kKiB) + poke(offsetof(wire::Header, block_requests), 1) +
                script_of({allocate(4, kKiB), release}));
  for (const test::Record& record : test::sample_records()) all.push_back(opening + script_of({record}));
  return all;
}

void try_input(Input input) {
  inspector(machine()).reset();
  Scene scene;
  while (!input.empty()) scene.act(input);
  scene.finish();
}

}  // namespace gp::fuzz
