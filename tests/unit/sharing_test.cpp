// Random programs of several clients, under random schedules and crashes, against a model of what each may see.

#include <gtest/gtest.h>

#include <cstring>
#include <optional>

#include "proto/wire/record_builder.hpp"
#include "tests/common/daemon.hpp"
#include "tests/unit/simulator.hpp"

namespace gp::test {
namespace {

using wire::Access;
using wire::Opcode;
using wire::Passing;
using wire::RecordBuilder;
using Peer = Simulator::Peer;
using Values = std::array<uint8_t, 2>;

struct Held {
  Peer* peer;
  wire::Handle handle;
  std::shared_ptr<Values> values;
  std::optional<wire::Secret> secret;
  std::shared_ptr<bool> alive = std::make_shared<bool>(true);
};

struct Offered {
  wire::Name name;
  std::shared_ptr<Values> values;
  std::shared_ptr<bool> parent_holds;  // for an inheritance
};

struct Read {
  const Peer* peer;
  uint64_t ticket;
  const std::byte* reply;  // the values follow it
  Values expected;
};

template <class T>
T taken(const std::optional<T>& from_ring) {
  if (!from_ring) fail(Code::kInternal, "the simulator's ring is too small");
  return *from_ring;
}

class Program {
 public:
  Program(unsigned seed, bool crashes) : random_(seed), crashes_(crashes) {
    for (Peer*& peer : peers_) peer = &worker_.connect();
  }

  void act() {
    const unsigned action = held_.empty() ? random_() % 5 : held_.size() > most_held_ ? 15 : random_() % 16;
    if (action < 2) return make();
    if (action < 5) return open();
    if (action == 5) return random_() % 4 == 0 ? restart(any_peer()) : fork(*any_peer());
    const auto array = held_.begin() + random_() % held_.size();
    if (action == 8 && random_() % 2 == 0) return share(*array);
    if (action <= 8) return send(*array);
    if (action < 12) return write(*array);
    if (action < 14) return read(*array);
    array->peer->ring.free(array->handle);
    *array->alive = false;
    held_.erase(array);
  }

  void move(unsigned most) {
    for (unsigned moves = random_() % most; moves > 0; --moves) worker_.move(random_, device_period_);
    if (!crashes_ || random_() % 16 != 0) return;
    worker_.crash();
    if (random_() % 4 == 0) worker_.crash();
  }

  // Gives how many reads got values. Only a crash excuses one that did not.
  size_t finish() {
    for (const Held& array : held_) read(array);
    settle();
    size_t good = 0;
    for (const auto& [peer, ticket, place, expected] : reads_) {
      const auto& reply = *reinterpret_cast<const wire::Reply*>(place);
      if (peer->departed && peer->ring.completed() < ticket) continue;
      if (reply.code != 0) {
        EXPECT_TRUE(crashes_) << reply.message.data();
        continue;
      }
      Values got{};
      std::memcpy(&got, place + sizeof reply, sizeof got);
      EXPECT_EQ(got, expected);
      ++good;
    }
    for (Peer* peer : peers_) worker_.disconnect(*peer);
    settle();
    worker_.expire();
    EXPECT_EQ(worker_.counters().offers, 0);
    EXPECT_EQ(worker_.counters().bytes_shared, 0);
    EXPECT_EQ(worker_.slab_count(), 0);
    return good;
  }

 private:
  static Layout part(int64_t first, int64_t count) { return {DType::kUInt8, first, {count}, {1}}; }
  Peer*& any_peer() { return peers_.at(random_() % peers_.size()); }

  uint64_t submit(Peer& peer, RecordBuilder& record) { return taken(peer.ring.try_submit(record.finish(), unused_)); }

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
    held_.push_back({peer, taken(peer->ring.try_allocate(sizeof(Values), unused_)), std::make_shared<Values>(), {}});
    write(held_.back(), ops::Function::kCopy, part(0, 2));
  }

  void write(const Held& array) {
    write(array, random_() % 2 == 0 ? ops::Function::kCopy : ops::Function::kAdd,
          random_() % 2 == 0 ? part(0, 2) : part(random_() % 2, 1));
  }

  void write(const Held& array, ops::Function function, const Layout& where) {
    const bool adds = function == ops::Function::kAdd;
    const auto number = static_cast<uint8_t>(random_());
    RecordBuilder record(Opcode::kElementwise);
    record.param(wire::Elementwise{
        static_cast<uint8_t>(function), static_cast<uint8_t>(DType::kUInt8), static_cast<uint8_t>(adds ? 2 : 1), {}});
    record.param(wire::Scalar{{std::byte{number}}}).view(array.handle, where, Access::kWrite);
    if (adds) record.view(array.handle, where, Access::kRead);
    on(array, [&] { submit(*array.peer, record); });
    for (uint8_t& value : std::span(*array.values).subspan(where.offset_bytes, where.count())) {
      value = number + (adds ? value : 0);
    }
  }

  void read(const Held& array) {
    const uint64_t place = std::exchange(array.peer->arena_used, array.peer->arena_used + sizeof(wire::Reply) + 8);
    RecordBuilder record(Opcode::kDownload, random_() % 2 == 0 ? wire::RecordHeader::kFlush : 0);
    record.param(wire::Transfer{{0, place + sizeof(wire::Reply)}, {0, place}})
        .view(array.handle, part(0, 2), Access::kRead);
    on(array, [&] {
      reads_.push_back({array.peer, submit(*array.peer, record), array.peer->segment.data() + place, *array.values});
    });
  }

  void offer(const Held& array, const wire::Share& how, std::shared_ptr<Values> values) {
    RecordBuilder record(Opcode::kShare);
    const uint64_t ticket = submit(*array.peer, record.param(how).view(array.handle, part(0, 0), Access::kRead));
    array.peer->ring.promise(ticket);
    offered_.push_back({{how.secret, array.peer->id, ticket, {}, how.passing, 0}, std::move(values), nullptr});
  }

  void send(const Held& array) {
    on(array, [&] { offer(array, {{++secrets_}, Passing::kValue, 1}, std::make_shared<Values>(*array.values)); });
  }

  void share(Held& array) {
    if (!array.secret) array.secret = {++secrets_};
    offer(array, {*array.secret, Passing::kMemory, 1}, array.values);
  }

  void fork(Peer& parent) {
    const wire::Secret secret{0, parent.id};
    const uint64_t ticket = parent.ring.bequeath(secret);
    for (const Held& array : held_) {
      if (array.peer != &parent || array.secret) continue;
      offered_.push_back({{secret, parent.id, ticket, array.handle, Passing::kInherited, 0},
                          std::make_shared<Values>(*array.values),
                          array.alive});
    }
  }

  void open() {
    if (offered_.empty()) return;
    const auto chosen = offered_.end() - 1 - random_() % std::min<size_t>(offered_.size(), 4);
    const auto [name, values, parent_holds] = *chosen;
    if (name.passing != Passing::kMemory || random_() % 2 == 0) offered_.erase(chosen);
    if (parent_holds && !*parent_holds) return;
    Peer* peer = any_peer();
    held_.push_back({peer, taken(peer->ring.try_open(sizeof(Values), name, unused_)), values,
                     name.passing == Passing::kMemory ? std::optional(name.secret) : std::nullopt});
    if (parent_holds) settle();  // as a child does, before its parent can free the array
    if (random_() % 2 == 0) read(held_.back());
  }

  void restart(Peer*& peer) {
    for (const Held& array : held_) *array.alive = array.peer != peer;
    std::erase_if(held_, [](const Held& array) { return !*array.alive; });
    worker_.disconnect(*peer);
    peer = &worker_.connect();
  }

  std::mt19937 random_;
  const bool crashes_;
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

TEST(Sharing, NoScheduleOrCrashGivesAWrongValueOrLosesMemory) {
  constexpr unsigned kPrograms = 400;
  const unsigned first = seed() * kPrograms;
  std::array<size_t, 2> good{};
  for (unsigned number = first; number < first + kPrograms && !HasFailure(); ++number) {
    SCOPED_TRACE(number);
    Program program(number, number % 2 == 1);
    for (int action = 0; action < 150; ++action) {
      program.act();
      program.move(number % 3 == 0 ? 30 : 4);
    }
    good.at(number % 2) += program.finish();
  }
  EXPECT_GT(good[1], good[0] / 3);  // so that the crashes have not simply failed everything
}

}  // namespace
}  // namespace gp::test
