// Passing buffers between clients: the Exchange, and a client's Hold on shared memory.
#pragma once

#include <map>
#include <mutex>

#include "daemon/worker/sharing/offer_table.hpp"

namespace gp {

class Exchange;

// A client's reference to a Storage, or nothing. Destroy it only when none of that client's jobs uses the memory.
class Hold {
 public:
  Hold() = default;
  Hold(Hold&&) noexcept = default;
  Hold& operator=(Hold other) noexcept {
    std::swap(exchange_, other.exchange_);
    storage_.swap(other.storage_);
    holder_.swap(other.holder_);
    return *this;
  }
  ~Hold();

  explicit operator bool() const { return storage_ != nullptr; }
  const Storage* operator->() const { return storage_.get(); }
  const std::shared_ptr<Storage>& storage() const { return storage_; }

 private:
  friend class Exchange;

  Exchange* exchange_ = nullptr;
  std::shared_ptr<Storage> storage_;
  std::shared_ptr<Heap> holder_;
};

// Where buffers pass between a worker's clients: one offers a buffer under a secret, and another opens it.
//
// Nothing is copied here. Memory that is passed by value is *frozen* while anyone else refers to it, and a holder that
// wants to write takes a copy. Memory that is passed as Passing::kMemory is *shared writable*: its holders share its
// contents and its poison. Memory that only offers keep is *waiting*, and the Reclaimer may spill it. Thread-safe. Only
// expire() and spill() block.
class Exchange {
 public:
  struct Opened {
    Hold hold;
    bool shared_writable;
    std::optional<Error> failure;
  };

  struct Member {
    const std::atomic<uint64_t>& head;     // how far the client's records have been written
    const std::atomic<uint64_t>& retired;  // how far they have finished
    os::Family family;
  };

  Exchange(SlabPool& slabs, SpillFile& spill_file, const os::Mapping& ledger, os::Descriptor fork_locks,
           WorkerCounters& counters);

  Duration timeout() const { return timeout_; }
  // When a client has more than `most_offers` handles and tokens, its oldest is dropped.
  void set_limits(Duration timeout, uint64_t most_offers) {
    timeout_ = timeout;
    most_offers_ = most_offers;
  }

  // For recovery: call these in this order, after the slabs have been adopted and before any job runs.
  void adopt_offers();
  Opened claim(const Placement& place, std::shared_ptr<Heap> holder);
  void finish_recovery();

  // The heap for a client that is about to join.
  std::shared_ptr<Heap> heap_of(uint64_t client);
  void join(uint64_t client, const Member& member);
  void leave(uint64_t client);

  // Takes over a block from the holder's own heap, and returns the holder's reference to it.
  Hold share(std::shared_ptr<Heap> holder, const Block& block, uint64_t bytes);
  // Offers the storage under `name`. No job may still write to it. For Passing::kMemory, it must be shared writable
  // already, or not frozen. Making the same offer again changes nothing.
  void offer(const wire::Name& name, const Hold& hold, std::optional<Error> failure, bool keeps);
  // Like offer(), for Passing::kInherited. `is_watched` is as in wire::Fork.
  void offer_to_child(const wire::Name& name, const Hold& hold, std::optional<Error> failure, bool is_watched);

  // Whether the record that made the offer is still to finish. Call open() and withdraw() only once it has finished.
  bool is_pending(const wire::Name& name);
  // Throws kStaleHandle if there is no such offer. The memory that it returns may be spilled. An offer that can be
  // opened only once stays in the ledger until the opener withdraws it, which the opener does once its own ledger has
  // the buffer. If the opener cannot take the buffer, it calls put_back().
  Opened open(const wire::Name& name, uint64_t bytes, std::shared_ptr<Heap> holder);
  void withdraw(const wire::Name& name);
  void put_back(const wire::Name& name);
  // Ends an offer of Passing::kValue whose opener is leaving without having taken it. If the offer is still pending, it
  // stays in the ledger as *declined* until the sender's record has finished, so that the record makes no new offer.
  void decline(const wire::Name& name);
  bool is_spilled(const Hold& hold);

  // Gives the holder its frozen block back, if nobody else refers to it. A block from another client's heap is never
  // given, since that client would later get it back with the holder's data in it.
  std::optional<Block> take_back(const Hold& hold);
  // Whether take_back() would succeed once the offers have been spilled.
  bool is_only_offered(const Hold& hold);
  // These two get and set the poison of shared writable memory.
  std::optional<Error> failure_of(const Hold& hold);
  void set_failure(const Hold& hold, std::optional<Error> failure);

  // Call it when a buffer is freed at `ticket`, or its values change. Living forked children keep what they inherited.
  void supersede(uint64_t client, wire::Handle handle, uint64_t ticket);

  // The rest is in exchange_waiting.cpp: how offers end, and how their memory leaves the device.

  // Ends the offers to forked children that have all exited. True if there were any.
  bool sweep_forks();
  // Calls sweep_forks(), and ends the declined offers and those older than the timeout whose sender's family has
  // exited. Returns true if there were a great many offers and none is left.
  bool expire(Time now);
  // The storage on the device that has waited longest, or null if none has waited since `since`. With a `payer`, only
  // storage that counts against its quota is considered.
  std::shared_ptr<Storage> longest_waiting(Time since, const Heap* payer = nullptr);
  // Moves the storage's offers to the copy that `write` makes, unless the memory is written meanwhile.
  void spill(Storage& storage, const std::function<std::unique_ptr<SpillFile::Extent>(const Block&)>& write);
  void restore(Storage& storage, std::shared_ptr<Heap> origin, const Block& block);
  // These two drop waiting memory when the spill file has no room. drop_oldest_spilled() returns false if nothing is
  // spilled.
  bool drop_oldest_spilled();
  void drop(Storage& storage);

 private:
  friend class Hold;
  using Waiting = std::set<std::pair<Time, Storage*>>;
  struct Recovered {
    std::map<uint64_t, std::shared_ptr<Heap>> heaps;
    // Keyed by slab and offset or, for spilled storage, by 0 and OfferRecord::spilled_at.
    std::map<std::pair<uint64_t, uint64_t>, std::shared_ptr<Storage>> storages;
  };

  std::shared_ptr<Storage> storage_at(const Placement& place, uint64_t spilled_at);
  Hold hold(std::shared_ptr<Storage> storage, std::shared_ptr<Heap> holder);
  void let_go(const Hold& hold);
  OfferTable::Maker maker_of(const wire::Name& name) const { return {name, clients_.at(name.sender).family}; }
  bool is_unfinished(const wire::Name& name) const;
  Offer* offer_of(const Storage& shared_writable);
  Offer* find_live(const wire::Name& name);
  void supersede(Offer& offer, uint64_t ticket);

  void note_change(Storage& storage);
  void erase(Offer& offer);
  void lapse(Offer& offer);
  void sweep_declined();
  void make_room_for(uint64_t sender);
  std::vector<uint64_t> living_forks(const wire::Secret& secret, uint64_t first, uint64_t end, size_t most) const;
  void sweep_forks_of(uint64_t sender);
  std::vector<std::pair<uint64_t, os::Family>> departed_senders(Time made_by);
  void drop_offers(Storage& storage);

  SlabPool& slabs_;
  SpillFile& spill_file_;
  const os::Descriptor fork_locks_;
  WorkerCounters& counters_;
  std::atomic<Duration> timeout_ = Duration{};
  std::atomic<uint64_t> most_offers_ = kMaxOffers;
  bool recovering_ = true;  // only the thread that attaches clients uses this and `recovered_`
  Recovered recovered_;

  std::mutex mutex_;
  Waiting on_device_, spilled_;
  OfferTable offers_;
  std::map<uint64_t, Member> clients_;
  std::map<uint64_t, std::vector<uint64_t>> swept_;  // by sender: the forks that were alive at its last sweep
  uint64_t dropped_for_count_ = 0;  // this and the next count the offers dropped since the last report in the log
  uint64_t dropped_for_room_ = 0;
};

}  // namespace gp
