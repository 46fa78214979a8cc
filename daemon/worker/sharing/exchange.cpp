#include "daemon/worker/sharing/exchange.hpp"

namespace gp {
namespace {

using wire::Passing;

const char* why_stale(Passing passing) {
  switch (passing) {
    case Passing::kValue:
      return "this array's handle has been opened already, or outlived its sender and the sender's relatives, or was "
             "dropped at a limit (see the daemon's log), or its daemon has gone or is another, or its device is hidden "
             "here";
    case Passing::kMemory:
      return "nobody holds this token's array, and the token has been released, or outlived its sender and the "
             "sender's "
             "relatives, or was dropped at a limit (see the daemon's log); or its daemon has gone or is another, or "
             "its "
             "device is hidden here";
    default:
      return "this array from before the fork was dropped at a limit (see the daemon's log), or its daemon has gone";
  }
}

}  // namespace

Exchange::Exchange(SlabPool& slabs, SpillFile& spill_file, const os::Mapping& ledger, os::Descriptor fork_locks,
                   WorkerCounters& counters)
    : slabs_(slabs),
      spill_file_(spill_file),
      fork_locks_(std::move(fork_locks)),
      counters_(counters),
      offers_(ledger, counters.offers) {
  counters.bytes_shared = 0;
}

void Exchange::adopt_offers() {
  const std::scoped_lock lock(mutex_);
  offers_.load([this](const OfferRecord& record) { return storage_at(record.place, record.spilled_at); });
}

std::shared_ptr<Heap> Exchange::heap_of(uint64_t client) {
  if (!recovering_) return std::make_shared<Heap>(slabs_, client);
  std::shared_ptr<Heap>& heap = recovered_.heaps[client];
  if (!heap) heap = std::make_shared<Heap>(slabs_, client);
  return heap;
}

std::shared_ptr<Storage> Exchange::storage_at(const Placement& place, uint64_t spilled_at) {
  const auto key = spilled_at != 0 ? std::pair(uint64_t{0}, spilled_at) : std::pair(place.slab, place.offset_bytes);
  const bool has_contents = spilled_at != 0 || place.slab != 0;
  if (has_contents && recovered_.storages.contains(key)) return recovered_.storages[key];
  auto storage = std::make_shared<Storage>(place.bytes, counters_.bytes_shared);
  if (spilled_at != 0) {
    storage->set_extent(spill_file_.claim(spilled_at - 1, place.bytes));
  } else {
    const auto origin = heap_of(place.origin);
    storage->set_block(origin,
                       origin->claim(place.slab, place.offset_bytes, wire::block_bytes(place.bytes)).value_or(Block{}));
    storage->charge(origin);
  }
  recovered_.storages[has_contents ? key : std::pair(UINT64_MAX, recovered_.storages.size())] = storage;
  return storage;
}

Exchange::Opened Exchange::claim(const Placement& place, std::shared_ptr<Heap> holder) {
  const std::scoped_lock lock(mutex_);
  const auto storage = storage_at(place, 0);
  const Offer* offer = offer_of(*storage);
  return {hold(storage, std::move(holder)), offer != nullptr, offer != nullptr ? offer->failure : std::nullopt};
}

void Exchange::finish_recovery() {
  const std::scoped_lock lock(mutex_);
  for (Offer* offer : offers_.inheritance(std::nullopt)) {
    if (!clients_.contains(offer->record.name.sender)) supersede(*offer, UINT64_MAX - 1);
  }
  for (const auto& [key, storage] : recovered_.storages) note_change(*storage);
  recovered_ = {};
  recovering_ = false;
  spill_file_.finish_recovery();
}

void Exchange::join(uint64_t client, const Member& member) {
  const std::scoped_lock lock(mutex_);
  clients_.emplace(client, member);
}

void Exchange::leave(uint64_t client) {
  const std::scoped_lock lock(mutex_);
  clients_.erase(client);
  for (Offer* offer : offers_.inheritance(client)) supersede(*offer, UINT64_MAX - 1);
  sweep_forks_of(client);
  sweep_declined();
}

Hold Exchange::share(std::shared_ptr<Heap> holder, const Block& block, uint64_t bytes) {
  auto storage = std::make_shared<Storage>(bytes, counters_.bytes_shared);
  storage->set_block(holder, block);
  const std::scoped_lock lock(mutex_);
  return hold(std::move(storage), std::move(holder));
}

Hold Exchange::hold(std::shared_ptr<Storage> storage, std::shared_ptr<Heap> holder) {
  ++storage->holders;
  ++storage->times_opened;
  storage->charge(nullptr);
  note_change(*storage);
  Hold made;
  made.exchange_ = this;
  made.storage_ = std::move(storage);
  made.holder_ = std::move(holder);
  return made;
}

Hold::~Hold() {
  if (storage_) exchange_->let_go(*this);
}

void Exchange::let_go(const Hold& hold) {
  const std::scoped_lock lock(mutex_);
  Storage& storage = *hold.storage_;
  if (--storage.holders != 0) return;
  storage.charge(hold.holder_);
  note_change(storage);
}

void Exchange::offer(const wire::Name& name, const Hold& hold, std::optional<Error> failure, bool keeps) {
  const std::scoped_lock lock(mutex_);
  Offer* earlier = offers_.find(name);
  if (name.passing == Passing::kMemory && earlier != nullptr) {
    if (!keeps) return;
    return offers_.update(*earlier, [maker = maker_of(name)](OfferRecord& record) {
      record.name.sender = maker.name.sender;
      record.family = maker.family;
      record.made_at = Clock::now();
      record.keeps = true;
    });
  }
  if (earlier != nullptr && earlier->record.name.sender == name.sender && earlier->record.name.ticket == name.ticket)
    return;
  if (earlier != nullptr || (hold->secret && name.passing == Passing::kMemory)) {
    fail(Code::kInvalidValue, "the secret is taken, or the buffer has another");
  }
  make_room_for(name.sender);
  offers_.add(maker_of(name), hold.storage_, std::move(failure), keeps);
}

// One offer serves every fork until the buffer changes.
void Exchange::offer_to_child(const wire::Name& name, const Hold& hold, std::optional<Error> failure, bool is_watched) {
  const std::scoped_lock lock(mutex_);
  Offer* offer = offers_.find(name);
  if (offer == nullptr || offer->record.superseded_at <= name.ticket) {
    if (offers_.inherited_count() == kMaxOffers) {
      ++dropped_for_count_;
      return;
    }
    offer = &offers_.add(maker_of(name), hold.storage_, std::move(failure), true);
  }
  if (!is_watched) offers_.update(*offer, [](OfferRecord& record) { record.is_watched = false; });
}

bool Exchange::is_pending(const wire::Name& name) {
  const std::scoped_lock lock(mutex_);
  return is_unfinished(name);
}

bool Exchange::is_unfinished(const wire::Name& name) const {
  const auto sender = clients_.find(name.sender);
  // A name is known only once its record has been written, so a name with a ticket beyond the head is forged.
  return sender != clients_.end() && sender->second.retired < name.ticket && name.ticket <= sender->second.head;
}

Offer* Exchange::offer_of(const Storage& shared_writable) {
  return shared_writable.secret ? offers_.find({*shared_writable.secret, 0, 0, {}, Passing::kMemory, 0}) : nullptr;
}

Offer* Exchange::find_live(const wire::Name& name) {
  Offer* offer = offers_.find(name);
  const bool is_named =
      offer != nullptr && offer->record.name.secret == name.secret && name.ticket < offer->record.superseded_at;
  return is_named && !offer->is_declined() ? offer : nullptr;
}

Exchange::Opened Exchange::open(const wire::Name& name, uint64_t bytes, std::shared_ptr<Heap> holder) {
  const std::scoped_lock lock(mutex_);
  Offer* offer = find_live(name);
  // A child opens shared writable memory by that memory's own secret. The fork's offer only keeps the memory alive.
  const bool is_misnamed = offer != nullptr && offer->storage->secret && name.passing != Passing::kMemory;
  if (offer == nullptr || offer->taken || is_misnamed) fail(Code::kStaleHandle, why_stale(name.passing));
  if (offer->record.place.bytes != bytes) {
    fail(Code::kInvalidValue, "the token claims ", bytes, " bytes but its buffer has ", offer->record.place.bytes);
  }
  offer->taken = name.passing == Passing::kValue;
  return {hold(offer->storage, std::move(holder)), name.passing == Passing::kMemory, offer->failure};
}

void Exchange::withdraw(const wire::Name& name) {
  const std::scoped_lock lock(mutex_);
  if (Offer* offer = find_live(name)) lapse(*offer);
}

void Exchange::put_back(const wire::Name& name) {
  const std::scoped_lock lock(mutex_);
  if (Offer* offer = find_live(name)) offer->taken = false;
}

void Exchange::decline(const wire::Name& name) {
  const std::scoped_lock lock(mutex_);
  // The bounds are for forged names, which can stay pending for as long as their sender likes.
  const bool has_room =
      offers_.declined().size() < most_offers_ && offers_.size() - offers_.inherited_count() < kMaxOffers;
  if (Offer* offer = offers_.find(name)) {
    offers_.update(*offer, [](OfferRecord& record) { record.keeps = false; });
  } else if (is_unfinished(name) && has_room) {
    offers_.add(maker_of(name), std::make_shared<Storage>(0, counters_.bytes_shared), std::nullopt, false);
  }
}

bool Exchange::is_spilled(const Hold& hold) {
  const std::scoped_lock lock(mutex_);
  return hold->extent() != nullptr;
}

std::optional<Block> Exchange::take_back(const Hold& hold) {
  const std::scoped_lock lock(mutex_);
  const bool is_alone = hold->holders == 1 && hold->offers.empty() && !hold->is_being_spilled;
  return is_alone && hold->origin() == hold.holder_ ? std::optional(hold.storage_->take_block()) : std::nullopt;
}

bool Exchange::is_only_offered(const Hold& hold) {
  const std::scoped_lock lock(mutex_);
  return hold->holders == 1 && !hold->offers.empty() && hold->origin() == hold.holder_;
}

std::optional<Error> Exchange::failure_of(const Hold& hold) {
  const std::scoped_lock lock(mutex_);
  const Offer* offer = offer_of(*hold.storage_);
  return offer != nullptr ? offer->failure : std::nullopt;
}

void Exchange::set_failure(const Hold& hold, std::optional<Error> failure) {
  const std::scoped_lock lock(mutex_);
  if (Offer* offer = offer_of(*hold.storage_)) offer->set_failure(std::move(failure));
}

void Exchange::supersede(uint64_t client, wire::Handle handle, uint64_t ticket) {
  const std::scoped_lock lock(mutex_);
  Offer* last = offers_.find({{}, client, UINT64_MAX, handle, Passing::kInherited, 0});
  if (last == nullptr || last->is_superseded()) return;
  const wire::Name& name = last->record.name;
  if (last->record.is_watched && living_forks(name.secret, name.ticket, ticket, 1).empty()) return erase(*last);
  supersede(*last, ticket);
}

void Exchange::supersede(Offer& offer, uint64_t ticket) {
  if (offer.is_superseded()) return;
  swept_.erase(offer.record.name.sender);
  offers_.update(offer, [&](OfferRecord& record) {
    record.made_at = Clock::now();
    record.superseded_at = ticket;
  });
}

}  // namespace gp
