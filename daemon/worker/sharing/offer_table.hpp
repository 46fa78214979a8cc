// An offer, and the table that holds a device's offers.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <tuple>
#include <vector>

#include "daemon/worker/memory/storage.hpp"

namespace gp {

struct Offer {
  OfferRecord& record;
  std::shared_ptr<Storage> storage;
  std::optional<Error> failure;
  bool taken = false;

  wire::Passing passing() const { return record.name.passing; }
  bool is_superseded() const { return record.superseded_at != UINT64_MAX; }
  // See Exchange::decline().
  bool is_declined() const { return passing() == wire::Passing::kValue && !record.keeps; }
  void set_failure(std::optional<Error> error) {
    failure = std::move(error);
    record.failure = static_cast<uint8_t>(failure ? failure->code() : Code::kOk);
  }
};

// A device's offers, found by name and by sender. Every change is written through to the ledger. Not thread-safe.
class OfferTable {
 public:
  // One client's offers that keep memory. An offer to a fork is included only once the client's buffer has changed or
  // been freed.
  struct Sent {
    std::set<std::pair<Time, Offer*>> by_age;  // offers that end with the sender's family
    std::set<Offer*> watched;                  // offers that end with the children of a fork
  };
  struct Maker {
    wire::Name name;
    os::Family family;
  };

  OfferTable(const os::Mapping& ledger, std::atomic<uint64_t>& count)
      : memory_(ledger), ledger_(ledger.as<OfferLedger>()), count_(count) {}

  // Takes over what the ledger holds.
  void load(const std::function<std::shared_ptr<Storage>(const OfferRecord&)>& storage_of);

  size_t size() const { return offers_.size(); }
  size_t inherited_count() const { return inherited_count_; }
  const std::map<uint64_t, Sent>& by_sender() const { return by_sender_; }
  const std::set<Offer*>& declined() const { return declined_; }

  // The name must be new, and the table not full.
  Offer& add(const Maker& maker, std::shared_ptr<Storage> storage, std::optional<Error> failure, bool keeps);
  // Applies `change` to the offer's record, and keeps by_sender() and declined() up to date.
  template <class Change>
  void update(Offer& offer, const Change& change) {
    unsort(offer);
    change(offer.record);
    sort(offer);
  }
  // Points the offer and its record at `storage`. That may be the offer's own storage, after it has been restored.
  static void set_storage(Offer& offer, std::shared_ptr<Storage> storage);
  void erase(Offer& offer);
  // Frees the ledger's pages if it has been large and is now empty, and says whether it did.
  bool shrink();

  // For Passing::kInherited, finds the last offer made up to the name's ticket, and ignores the secret.
  Offer* find(const wire::Name& name);
  // The Passing::kInherited offers of one sender, or of all.
  std::vector<Offer*> inheritance(std::optional<uint64_t> sender);

 private:
  using Key = std::tuple<wire::Passing, uint64_t, uint64_t, uint64_t>;

  static Key key_of(const wire::Name& name);
  Offer& index(OfferRecord& record, std::shared_ptr<Storage> storage);
  void sort(Offer& offer);
  void unsort(Offer& offer);

  const os::Mapping& memory_;
  OfferLedger& ledger_;
  std::atomic<uint64_t>& count_;
  std::map<Key, Offer> offers_;
  std::map<uint64_t, Sent> by_sender_;
  std::set<Offer*> declined_;
  size_t inherited_count_ = 0;
  std::vector<OfferRecord*> unused_;
};

}  // namespace gp
