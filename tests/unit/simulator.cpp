#include "tests/unit/simulator.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <thread>

#include "daemon/backend/cpu/operations.hpp"
#include "proto/os/wake.hpp"

namespace gp::test {
namespace {

constexpr uint64_t kArenaBytes = 96 * kKiB;

class HeldStream final : public Stream {
 public:
  void run(const Job& job, const Resource* /*resource*/, std::byte* /*scratch*/) override {
    queue_.emplace_back([job] {
      if (job.opcode == wire::Opcode::kElementwise) return cpu::run_elementwise(job);
      std::memcpy(job.host, job.operands[0].data, job.operands[0].bytes());
    });
  }
  uint64_t mark(std::byte* address, uint64_t value) override {
    queue_.emplace_back([=] { reinterpret_cast<std::atomic<uint64_t>*>(address)->store(value); });
    queue_.emplace_back([this] { ++reached_; });
    return ++marks_;
  }
  uint64_t reached() const override { return reached_; }
  void check_health() override {}

  void advance() {
    if (queue_.empty()) return;
    queue_.front()();
    queue_.pop_front();
  }

 private:
  std::deque<std::function<void()>> queue_;
  uint64_t marks_ = 0;
  uint64_t reached_ = 0;
};

// What never changes from one worker to the next.
struct Machine {
  std::atomic<uint64_t> unused;
  TaskThread gate{"gate"};
  ResourceCache cache{gate, {}, unused};
  std::unique_ptr<Backend> backend = create_backend(0, {cache, cache, {}});
  BlockingPool blocking{*backend};
};

Machine& machine() {
  static Machine instance;
  return instance;
}

}  // namespace

struct Simulator::Worker {
  explicit Worker(Simulator& owner)
      : slabs(*machine().backend,
              {[&owner](os::Descriptor memory, uint64_t bytes) {
                 owner.slabs_[++owner.last_slab_] = {std::move(memory), bytes};
                 return owner.last_slab_;
               },
               [&owner](uint64_t id) { owner.slabs_.erase(id); }},
              kGiB),
        exchange(slabs, owner.offers_, owner.counters_, 1000s),
        context{*machine().backend,
                slabs,
                exchange,
                owner.counters_.traffic,
                machine().blocking,
                machine().cache,
                machine().gate,
                {{}, {}, [](uint64_t, const Error& why) { ADD_FAILURE() << why.what(); }},
                kRingBytes,
                kGiB,
                true,
                "crashed",
                false} {
    for (SharedStream& each : streams) each.stream = std::make_unique<HeldStream>();
  }

  // So that the pool's thread is in step too.
  void release_spares_of(uint64_t owner) {
    for (const auto request = slabs.release_spares_of(owner); !request->ready;) std::this_thread::yield();
  }
  void await_pool() { release_spares_of(UINT64_MAX); }

  SlabPool slabs;
  Exchange exchange;
  Context context;
  std::array<SharedStream, 2> streams;
  std::map<uint64_t, Client> clients;
};

Simulator::Peer::Peer(uint64_t number)
    : id(number),
      segment_memory(os::create_shared_memory("segment", wire::kRingOffset + kRingBytes + kArenaBytes)),
      ledger_memory(os::create_shared_memory("ledger", sizeof(Ledger))),
      segment(segment_memory),
      ring(segment.data(), kRingBytes, os::create_doorbell()) {}

Simulator::Simulator() : offers_(os::create_shared_memory("offers", sizeof(OfferLedger))) { start(); }
Simulator::~Simulator() { worker_->await_pool(); }

void Simulator::start() {
  worker_ = std::make_unique<Worker>(*this);
  for (const auto& [id, slab] : slabs_) worker_->slabs.adopt(id, slab.second, slab.first);
  worker_->exchange.adopt_offers();
  for (const Peer& peer : peers_) {
    if (!peer.departed) attach(peer);
  }
  worker_->exchange.finish_recovery(worker_->context.loss());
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
  worker_->clients.at(peer.id).depart();
}

void Simulator::move(std::mt19937& random, unsigned device_period) {
  if (random() % device_period == 0 || worker_->clients.empty()) {
    static_cast<HeldStream&>(*worker_->streams.at(random() % 2).stream).advance();
    return;
  }
  const auto chosen = std::next(worker_->clients.begin(), random() % worker_->clients.size());
  now_ += 30us;
  if (!chosen->second.step(now_) && chosen->second.finished()) worker_->clients.erase(chosen);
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

void Simulator::expire() {
  worker_->exchange.expire(Clock::now() + 2000s);
  for (uint64_t owner = 0; owner <= peers_.size(); ++owner) worker_->release_spares_of(owner);
}

}  // namespace gp::test
