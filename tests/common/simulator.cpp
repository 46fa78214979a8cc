#include "tests/common/simulator.hpp"

#include <algorithm>
#include <thread>

#include "daemon/backend/cpu/operations.hpp"
#include "daemon/common/rewind.hpp"
#include "proto/os/scratch_file.hpp"
#include "proto/os/wake.hpp"

namespace gp::test {
namespace {

constexpr uint64_t kArenaBytes = 96 * kKiB;

class HeldStream final : public BatchSlot {
 public:
  explicit HeldStream(Machine& machine) : machine_(machine) {}

  void run(CheckedJob job, const Resource* /*resource*/, std::byte* /*scratch*/) override {
    queue_.emplace_back([this, copy = *job] { machine_.run(copy); });
    if (const auto receipt = job->receipt; receipt && receipt->on_device != nullptr)
      store(receipt->on_device, receipt->value);
  }
  bool shared_a_launch() const override { return false; }
  uint64_t fence(std::byte* address, uint64_t value) override {
    store(address, value);
    queue_.emplace_back([this] { ++reached_; });
    return ++fences_;
  }
  uint64_t reached() const override { return reached_; }
  void check_health() override {}

  void advance() {
    if (queue_.empty()) return;
    queue_.front()();
    queue_.pop_front();
  }

  void advance_short_of_last_fence(size_t& steps) {
    for (; steps != 0 && queue_.size() > 2; --steps) advance();
  }

 private:
  void store(std::byte* address, uint64_t value) {
    queue_.emplace_back([=] { reinterpret_cast<std::atomic<uint64_t>*>(address)->store(value); });
  }

  Machine& machine_;
  std::deque<std::function<void()>> queue_;
  uint64_t fences_ = 0;
  uint64_t reached_ = 0;
};

// It takes about half of the windows that have only simple jobs.
class HeldBatcher final : public Batcher {
 public:
  explicit HeldBatcher(Machine& machine) : slot_(machine) {}

  std::vector<BatchSlot*> slots() override { return {&slot_}; }
  bool takes(std::span<const CheckedJob> jobs) override {
    using enum wire::Opcode;
    return jobs.size() % 2 == 0 && std::ranges::all_of(jobs, [](CheckedJob job) {
             return job->opcode == kAllocate || job->opcode == kFree || job->is<ops::Elementwise>() ||
                    job->opcode == kDownload;
           });
  }
  void flush() override {}

 private:
  HeldStream slot_;
};

void run_on_cpu(const Job& job) { cpu::run_job(job.checked(), nullptr, nullptr); }

}  // namespace

Machine& Machine::ordinary() {
  static Machine machine{nullptr, run_on_cpu, [](uint64_t /*client*/, const Error& why) { throw Error(why); }};
  if (!machine.backend)
    machine.backend = create_backend(
        0, {machine.loader_thread, machine.cache, machine.cache, machine.cache, machine.cache, {}, {}, {}, {}, {}, {}});
  return machine;
}

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the members must be constructed in this order
struct Simulator::Worker {
  explicit Worker(Simulator& owner)
      : slabs(*owner.machine_.backend,
              {[&owner](os::Descriptor memory, uint64_t bytes) {
                 owner.slabs_[++owner.last_slab_] = {std::move(memory), bytes};
                 return owner.last_slab_;
               },
               [&owner](uint64_t id) { owner.slabs_.erase(id); }},
              kGiB),
        spill_file(*owner.machine_.backend, owner.spill_file_.copy(), owner.counters_.bytes_spilled),
        exchange(slabs, spill_file, owner.offers_, owner.fork_locks_.copy(), owner.counters_),
        reclaimer(*owner.machine_.backend, slabs, exchange, spill_file, [](const auto& /*until_done*/) {}),
        local_memory(owner.machine_.backend->info(), 0),
        streams(held_streams(owner.machine_), watchdog),
        context{*owner.machine_.backend,
                slabs,
                exchange,
                reclaimer,
                owner.counters_,
                *owner.machine_.library_threads,
                owner.machine_.cache,
                owner.machine_.loader_thread,
                load,
                fair_scheduler,
                isolation,
                watchdog,
                suspect_lock,
                local_memory,
                {{}, {}, owner.machine_.evicted},
                kRingBytes,
                owner.machine_.client_memory_bytes,
                true,
                owner.optimisations_,
                "crashed"} {
    exchange.set_limits(1000s, kMaxOffers);
    spill_file.set_limit(kGiB);
  }

  static Backend::Streams held_streams(Machine& machine) {
    Backend::Streams streams;
    for (int i = 0; i < 2; ++i) streams.ordinary.push_back(std::make_unique<HeldStream>(machine));
    streams.batcher = std::make_unique<HeldBatcher>(machine);
    return streams;
  }

  // So that the pool's thread is in step too.
  void release_spares_of(uint64_t owner) {
    for (const auto request = slabs.release_spares_of(owner); !request->ready;) std::this_thread::yield();
  }
  void await_pool() {
    while (reclaimer.is_busy()) std::this_thread::yield();
    release_spares_of(UINT64_MAX);
  }

  SlabPool slabs;
  SpillFile spill_file;
  Exchange exchange;
  Reclaimer reclaimer;
  Load load{1};
  FairScheduler fair_scheduler{1};
  Isolation isolation;
  Isolation::Member neighbour{isolation};
  Watchdog watchdog{{}};
  SuspectLock suspect_lock;
  LocalMemory local_memory;
  SharedStreams streams;
  Context context;
  std::map<uint64_t, Client> clients;
};

Simulator::Peer::Peer(uint64_t number)
    : id(number),
      segment_memory(os::create_shared_memory("segment", wire::kRingOffset + kRingBytes + kArenaBytes)),
      ledger_memory(Ledger::create()),
      segment(segment_memory),
      ring(segment.data(), kRingBytes, os::create_doorbell()) {}

Simulator::Simulator(Machine& machine, Optimisations optimisations)
    : machine_(machine),
      optimisations_(optimisations),
      offers_(OfferLedger::create()),
      spill_file_(os::create_scratch_file("")),
      fork_locks_(os::create_fork_lock_file()) {
  if (!machine.library_threads)
    machine.library_threads = std::make_unique<LibraryThreads>(*machine.backend, machine.watchdog, [] {});
  start();
}

Simulator::~Simulator() { worker_->await_pool(); }

void Simulator::start() {
  worker_ = std::make_unique<Worker>(*this);
  for (const auto& [id, slab] : slabs_) worker_->slabs.adopt(id, slab.second, slab.first);
  worker_->exchange.adopt_offers();
  for (const Peer& peer : peers_) {
    if (peer.gone) continue;
    rewind(os::Mapping(peer.ledger_memory).as<Ledger>(), peer.ring.completed());
    attach(peer);
    if (peer.departed) worker_->clients.at(peer.id).depart();
  }
  worker_->exchange.finish_recovery();
  worker_->slabs.finish_recovery();
}

void Simulator::attach(const Peer& peer) {
  Client::Parts parts{peer.id, {}, os::Mapping(peer.ledger_memory), {}, {}};
  parts.segments[0] = HostSegment::open(peer.segment_memory, worker_->context);
  worker_->clients.try_emplace(peer.id, std::move(parts), worker_->context, worker_->streams);
}

Simulator::Peer& Simulator::connect() {
  attach(peers_.emplace_back(peers_.size() + 1));
  return peers_.back();
}

void Simulator::disconnect(Peer& peer) {
  peer.departed = true;
  // One that was evicted may have gone already.
  if (const auto found = worker_->clients.find(peer.id); found != worker_->clients.end()) found->second.depart();
}

void Simulator::pass_time() {
  now_ += 30us;
  if (!is_threatened_) return;
  worker_->neighbour.enter({false, true}, now_);
  worker_->neighbour.stop_waiting();
  worker_->neighbour.leave(Isolation::kRisky);
}

void Simulator::move(std::mt19937& random, unsigned device_period) {
  if (random() % device_period == 0 || worker_->clients.empty()) {
    const size_t which = random() % 3;
    const SharedStream& each = which == 2 ? worker_->streams.batch_slots[0] : worker_->streams.ordinary[which];
    static_cast<HeldStream&>(*each.stream).advance();
    return;
  }
  const auto chosen = std::next(worker_->clients.begin(), random() % worker_->clients.size());
  pass_time();
  if (!chosen->second.step(now_) && chosen->second.finished()) {
    peers_[chosen->first - 1].gone = true;
    worker_->clients.erase(chosen);
  }
}

void Simulator::launch_all() {
  for (int round = 0; round < 100; ++round) {
    pass_time();
    for (auto& [id, client] : worker_->clients) client.step(now_);
    worker_->await_pool();
  }
}

void Simulator::run_queued(size_t steps) {
  for (const auto* streams : {&worker_->streams.batch_slots, &worker_->streams.ordinary}) {
    for (const SharedStream& each : *streams) static_cast<HeldStream&>(*each.stream).advance_short_of_last_fence(steps);
  }
}

bool Simulator::is_quiet() const {
  return std::ranges::all_of(worker_->clients, [&](const auto& entry) {
    const Peer& peer = peers_[entry.first - 1];
    const auto& header = peer.segment.as<wire::Header>();
    return !peer.departed && !entry.second.busy() &&
           header.completed >= std::max(header.head.load(), header.quiet_head.load());
  });
}

void Simulator::crash() {
  worker_->await_pool();
  // A worker that is killed runs no destructor, and these change only the offers.
  const std::span used(offers_.data(),
                       offsetof(OfferLedger, records) + offers_.as<OfferLedger>().record_count * sizeof(OfferRecord));
  const std::vector kept(used.begin(), used.end());
  worker_.reset();
  std::ranges::copy(kept, used.begin());
  start();
}

void Simulator::spill() {
  worker_->reclaimer.spill(UINT64_MAX, nullptr);
  worker_->await_pool();
}

void Simulator::tidy() { worker_->exchange.expire(Clock::now()); }

void Simulator::expire() {
  worker_->exchange.expire(Clock::now() + 2000s);
  for (uint64_t owner = 0; owner <= peers_.size(); ++owner) worker_->release_spares_of(owner);
}

}  // namespace gp::test
