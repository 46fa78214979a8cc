// Random programs of several clients, under random schedules and crashes, against a model of what each may see.

#include <gtest/gtest.h>

#include <cstring>
#include <optional>

#include "proto/wire/record_builder.hpp"
#include "tests/common/daemon.hpp"
#include "tests/common/simulator.hpp"

namespace gp::test {
namespace {

using wire::Opcode;
using wire::Passing;
using wire::RecordBuilder;
using Peer = Simulator::Peer;
using Pair = std::array<uint8_t, 2>;

struct Held {
  Peer* peer;
  wire::Handle handle;
  std::shared_ptr<Pair> values;
  std::optional<wire::Secret> secret;
};

struct Offered {
  wire::Name name;
  std::shared_ptr<Pair> values;
  std::shared_ptr<os::ForkLock> child = nullptr;  // for an inheritance
};

struct Read {
  const Peer* peer;
  uint64_t ticket;
  const std::byte* reply;  // the values follow it
  Pair expected;
};

template <class T>
T taken(const std::optional<T>& from_ring) {
  if (!from_ring) fail(Code::kInternal, "the simulator's ring is too small");
  return *from_ring;
}

enum class Updates : uint8_t {
  kNone,
  kAny,
  kThreatened,  // in place, beside a client that runs custom kernels. No memory is common
};

class Program {
 public:
  Program(unsigned seed, bool crashes, Updates updates) : random_(seed), crashes_(crashes), updates_(updates) {
    if (updates == Updates::kThreatened) worker_.threaten();
    for (Peer*& peer : peers_) peer = &worker_.connect();
  }

  void act() {
    const unsigned action = held_.empty() ? random_() % 5 : held_.size() > most_held_ ? 15 : random_() % 16;
    if (action < 2) return make();
    if (action < 5) return open();
    if (action == 5) return random_() % 4 == 0 ? restart(any_peer()) : fork(*any_peer());
    const auto array = held_.begin() + random_() % held_.size();
    if (action == 8 && updates_ != Updates::kThreatened && random_() % 2 == 0) return share(*array);
    if (action <= 8) return send(*array);
    if (action < 12) return updates_ != Updates::kNone && random_() % 4 != 0 ? write(*array) : derive(*array);
    if (action < 14) return read(*array);
    array->peer->ring.free(array->handle);
    held_.erase(array);
  }

  void move(unsigned most) {
    for (unsigned moves = random_() % most; moves > 0; --moves) worker_.move(random_, device_period_);
    if (random_() % 32 == 0) worker_.spill();
    if (!crashes_ || random_() % 16 != 0) return;
    worker_.crash();
    if (random_() % 4 == 0) worker_.crash();
  }

  // Gives how many reads got values. Only a crash of a worker that had nothing to fear excuses one that did not.
  size_t finish() {
    for (const Held& array : held_) read(array);
    settle();
    size_t good = 0;
    for (const auto& [peer, ticket, place, expected] : reads_) {
      const auto& reply = *reinterpret_cast<const wire::Reply*>(place);
      if (peer->departed && (peer->ring.completed() < ticket || (crashes_ && reply.code != 0))) continue;
      if (reply.code != 0) {
        EXPECT_TRUE(crashes_ && updates_ == Updates::kAny) << reply.message.data();
        continue;
      }
      Pair got{};
      std::memcpy(&got, place + sizeof reply, sizeof got);
      EXPECT_EQ(got, expected);
      ++good;
    }
    offered_.clear();
    for (Peer* peer : peers_) worker_.disconnect(*peer);
    settle();
    worker_.expire();
    EXPECT_EQ(worker_.counters().offers, 0);
    EXPECT_EQ(worker_.counters().bytes_shared, 0);
    EXPECT_EQ(worker_.counters().bytes_spilled, 0);
    EXPECT_EQ(worker_.slab_count(), 0);
    return good;
  }

  // Passes arrays only by handle, to receivers that leave at any moment. No offer may be left to expire.
  void pass_to_receivers_that_leave() {
    for (int round = 0; round < 12; ++round) {
      make();
      send(held_.back());
      move(8);
      open();
      Peer* receiver = held_.back().peer;
      move(8);
      if (random_() % 2 == 0) restart(*std::ranges::find(peers_, receiver));
    }
    settle();
    worker_.tidy();
    EXPECT_EQ(worker_.counters().offers, 0);
  }

 private:
  static Layout part(int64_t first, int64_t count) { return {DType::kUInt8, first, {count}, {1}}; }
  Peer*& any_peer() { return peers_.at(random_() % peers_.size()); }

  // Writes a record as a Session does, or else with no reservation.
  template <class Attempt>
  auto reserving(Peer& peer, const Attempt& attempt) {
    for (client::Ring::Need need;;) {
      uint64_t room_at = 0;
      const auto result = attempt(room_at, reserves_ ? &need : nullptr);
      if (result || room_at != 0) return taken(result);
      if (need.lacking.block_bytes == 0 || random_() % 8 == 0) {
        EXPECT_TRUE(peer.ring.try_release_spares(room_at));
        continue;
      }
      const auto call = peer.ring.ask_for_blocks(need.lacking).call;
      while (call->answered < call->number) move(4);
      peer.ring.collect_answers();
      EXPECT_FALSE(call->failure);
    }
  }

  uint64_t submit(Peer& peer, RecordBuilder& record) {
    return reserving(
        peer, [&](uint64_t& room_at, auto* need) { return peer.ring.try_submit(record.finish(), room_at, need); });
  }

  wire::Handle allocate(Peer& peer) {
    return reserving(
        peer, [&](uint64_t& room_at, auto* need) { return peer.ring.try_allocate(sizeof(Pair), room_at, need); });
  }

  void settle() {
    for (const Time deadline = Clock::now() + 60s; !worker_.is_quiet();) {
      if (Clock::now() > deadline) fail(Code::kTimeout, "the worker is stuck");
      worker_.move(random_, 3);
      if (crashes_ && random_() % 500 == 0) worker_.crash();
    }
  }

  // Jobs on common memory are not ordered between clients, so the model needs each to run alone.
  void on(const Held& array, const std::function<void()>& job) {
    if (array.secret) settle();
    job();
    if (array.secret) settle();
  }

  void make() {
    Peer* peer = any_peer();
    held_.push_back({peer, allocate(*peer), std::make_shared<Pair>(), {}});
    write(held_.back(), ops::Function::kCopy, part(0, 2));
  }

  void write(const Held& array) {
    write(array, random_() % 2 == 0 ? ops::Function::kCopy : ops::Function::kAdd,
          random_() % 2 == 0 ? part(0, 2) : part(random_() % 2, 1));
  }

  // A new array, which is another plus a number.
  void derive(const Held& source) {
    Held made{source.peer, allocate(*source.peer), std::make_shared<Pair>(*source.values), {}};
    on(source, [&] { write(made, ops::Function::kAdd, part(0, 2), source.handle); });
    held_.push_back(std::move(made));
  }

  void write(const Held& array, ops::Function function, const Layout& where,
             std::optional<wire::Handle> source = std::nullopt) {
    const bool adds = function == ops::Function::kAdd;
    const auto number = static_cast<uint8_t>(random_());
    const auto apply = [&](ops::Function what, wire::Handle out, std::optional<wire::Handle> in) {
      const unsigned scalars = what == ops::Function::kAdd ? 2 : in ? 0 : 1;
      ops::Elementwise op{what, DType::kUInt8, static_cast<uint8_t>(scalars)};
      if (scalars != 0) op.scalars[scalars - 1].bytes[0] = std::byte{number};
      RecordBuilder record(op);
      record.view(out, where, wire::Access::kWrite);
      if (in) record.view(*in, where, wire::Access::kRead);
      submit(*array.peer, record);
    };
    on(array, [&] {
      const auto input = adds ? std::optional(source.value_or(array.handle)) : std::nullopt;
      if (random_() % 2 == 0) return apply(function, array.handle, input);
      // Through a temporary, which gets no memory if the two jobs are fused.
      const wire::Handle temporary = allocate(*array.peer);
      apply(function, temporary, input);
      apply(ops::Function::kCopy, array.handle, temporary);
      array.peer->ring.free(temporary);
    });
    for (uint8_t& value : std::span(*array.values).subspan(where.offset_bytes, where.count())) {
      value = number + (adds ? value : 0);
    }
  }

  void read(const Held& array) {
    const uint64_t place = std::exchange(array.peer->arena_used, array.peer->arena_used + sizeof(wire::Reply) + 8);
    RecordBuilder record(Opcode::kDownload, random_() % 2 == 0 ? wire::RecordHeader::kFlush : 0);
    record.param(wire::Transfer{{0, place + sizeof(wire::Reply)}, {0, place}})
        .view(array.handle, part(0, 2), wire::Access::kRead);
    on(array, [&] {
      reads_.push_back({array.peer, submit(*array.peer, record), array.peer->segment.data() + place, *array.values});
    });
  }

  void offer(const Held& array, const wire::Share& how, std::shared_ptr<Pair> values) {
    RecordBuilder record(Opcode::kShare);
    const uint64_t ticket = submit(*array.peer, record.param(how).view(array.handle, part(0, 0), wire::Access::kRead));
    array.peer->ring.promise(ticket);
    offered_.push_back({{how.secret, array.peer->id, ticket, {}, how.passing, 0}, std::move(values)});
  }

  void send(const Held& array) {
    on(array, [&] { offer(array, {{++secrets_}, Passing::kValue, 1}, std::make_shared<Pair>(*array.values)); });
  }

  void share(Held& array) {
    if (!array.secret) array.secret = {++secrets_};
    offer(array, {*array.secret, Passing::kMemory, 1}, array.values);
  }

  void fork(Peer& parent) {
    const wire::Secret secret{parent.id << 40, 0};
    auto [ticket, lock] = parent.ring.offer_to_fork(secret, worker_.fork_locks());
    const auto child = std::make_shared<os::ForkLock>(std::move(lock));
    for (const Held& array : held_) {
      if (array.peer != &parent || array.secret) continue;
      offered_.push_back({{secret, parent.id, ticket, array.handle, Passing::kInherited, 0},
                          std::make_shared<Pair>(*array.values),
                          child});
    }
  }

  void open() {
    if (offered_.empty()) return;
    const auto chosen = offered_.end() - 1 - random_() % std::min<size_t>(offered_.size(), 4);
    const auto [name, values, child] = *chosen;
    if (name.passing != Passing::kMemory || random_() % 2 == 0) offered_.erase(chosen);
    Peer* peer = any_peer();
    held_.push_back({peer, taken(peer->ring.try_open(sizeof(Pair), name, unused_)).first, values,
                     name.passing == Passing::kMemory ? std::optional(name.secret) : std::nullopt});
    if (child) settle();  // as a child does, before it can exit
    if (random_() % 2 == 0) read(held_.back());
  }

  void restart(Peer*& peer) {
    std::erase_if(held_, [&](const Held& array) { return array.peer == peer; });
    worker_.disconnect(*peer);
    peer = &worker_.connect();
  }

  std::mt19937 random_;
  const bool crashes_;
  const Updates updates_;
  const bool reserves_ = random_() % 4 != 0;
  const unsigned device_period_ = 2 + random_() % 20;
  const size_t most_held_ = 2 + random_() % 6;  // few, so that actions meet
  Simulator worker_;
  std::array<Peer*, 3> peers_{};
  std::vector<Held> held_;
  std::vector<Offered> offered_;
  std::vector<Read> reads_;
  uint64_t secrets_ = 0;
  uint64_t unused_ = 0;
};

#ifdef _WIN32
constexpr unsigned kPrograms = 6;  // under Wine, each one's new threads and mappings take seconds
#else
constexpr unsigned kPrograms = 200;
#endif

// Gives how many reads got values.
size_t run_programs(bool crashes, Updates updates) {
  size_t good = 0;
  const unsigned first = seed() * kPrograms;
  for (unsigned number = first; number < first + kPrograms && !testing::Test::HasFailure(); ++number) {
    SCOPED_TRACE(number);
    Program program(number, crashes, updates);
    for (int action = 0; action < 150; ++action) {
      program.act();
      program.move(number % 3 == 0 ? 30 : 4);
    }
    good += program.finish();
  }
  return good;
}

TEST(Sharing, NoScheduleOrCrashGivesAWrongValueOrLosesMemory) {
  const size_t all = run_programs(false, Updates::kAny);
  EXPECT_GT(run_programs(true, Updates::kAny), all / 2);  // so that the crashes have not simply failed everything
}

TEST(Sharing, AHandleEndsWithAReceiverThatLeavesBeforeTheWorkerHasOpenedIt) {
  const unsigned first = seed() * kPrograms;
  for (unsigned number = first; number < first + kPrograms / 2 && !HasFailure(); ++number) {
    SCOPED_TRACE(number);
    Program program(number, number % 2 == 0, Updates::kNone);
    program.pass_to_receivers_that_leave();
    program.finish();
  }
}

TEST(Sharing, NoCrashFailsAProgramThatOverwritesNothing) {
  EXPECT_GT(run_programs(true, Updates::kNone), 5 * kPrograms);
}

TEST(Sharing, NoCrashFailsAnUpdateBesideAnothersKernels) {
  EXPECT_GT(run_programs(true, Updates::kThreatened), 5 * kPrograms);
}

}  // namespace
}  // namespace gp::test
