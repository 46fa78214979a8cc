// What becomes of memory that only offers keep: it waits on the device, then in the spill file, and is freed once no
// process is left that could open it.

#include <algorithm>
#include <cstdio>

#include "daemon/worker/sharing/exchange.hpp"
#include "proto/os/fork_lock.hpp"

namespace gp {
namespace {

using wire::Passing;

constexpr uint64_t kLastTicket = uint64_t{1} << 60;

void report_dropped(uint64_t count, const char* why) {
  if (count == 0) return;
  std::ignore = std::fputs(cat(count, " arrays in transit were dropped, oldest first: ", why, "\n").c_str(), stderr);
}

}  // namespace

// Call it after the storage's holders or offers have changed.
void Exchange::note_change(Storage& storage) {
  // A token that has been released lasts only while something else keeps its memory.
  if (Offer* token = storage.holders == 0 && storage.offers.size() == 1 ? offer_of(storage) : nullptr;
      token != nullptr && !token->record.keeps) {
    offers_.erase(*token);
  }
  const bool waits = storage.holders == 0 && !storage.offers.empty();
  if (waits == storage.waiting_since.has_value()) return;
  if (!waits) {
    for (Waiting* each : {&on_device_, &spilled_}) each->erase({*storage.waiting_since, &storage});
    storage.waiting_since.reset();
    return;
  }
  storage.waiting_since = Clock::now();
  if (storage.extent() != nullptr) {
    spilled_.emplace(*storage.waiting_since, &storage);
  } else if (storage.block().bytes != 0) {
    on_device_.emplace(*storage.waiting_since, &storage);
  }
}

void Exchange::erase(Offer& offer) {
  const std::shared_ptr<Storage> storage = offer.storage;
  offers_.erase(offer);
  note_change(*storage);
}

// Stops the offer from keeping its memory. An offer of shared writable memory stays while something else keeps that
// memory, and any other offer ends.
void Exchange::lapse(Offer& offer) {
  if (offer.passing() != Passing::kMemory) return erase(offer);
  const std::shared_ptr<Storage> storage = offer.storage;
  offers_.update(offer, [](OfferRecord& record) { record.keeps = false; });
  note_change(*storage);
}

void Exchange::sweep_declined() {
  for (Offer* offer : std::vector(offers_.declined().begin(), offers_.declined().end())) {
    if (!is_unfinished(offer->record.name)) erase(*offer);
  }
}

// Drops the oldest offers until `sender` may have one more handle or token.
void Exchange::make_room_for(uint64_t sender) {
  const auto& senders = offers_.by_sender();
  const auto drop_oldest = [&](const OfferTable::Sent& sent) {
    lapse(*sent.by_age.begin()->second);
    ++dropped_for_count_;
  };
  while (senders.contains(sender) && senders.at(sender).by_age.size() >= most_offers_) drop_oldest(senders.at(sender));
  while (offers_.size() - offers_.inherited_count() >= kMaxOffers) {
    const auto most = std::ranges::max_element(senders, {}, [](const auto& each) { return each.second.by_age.size(); });
    if (most == senders.end() || most->second.by_age.empty()) {
      fail(Code::kOutOfMemory, "the daemon's clients share ", kMaxOffers, " arrays already");
    }
    drop_oldest(most->second);
  }
}

// The tickets, from `first` up to `end`, of the forks that have a child alive.
std::vector<uint64_t> Exchange::living_forks(const wire::Secret& secret, uint64_t first, uint64_t end,
                                             size_t most) const {
  const uint64_t base = wire::fork_lock_of(secret, 0);
  std::vector<uint64_t> tickets =
      os::find_fork_locks(fork_locks_, base + std::min(first, kLastTicket), base + std::min(end, kLastTicket), most);
  for (uint64_t& ticket : tickets) ticket -= base;
  return tickets;
}

void Exchange::sweep_forks_of(uint64_t sender) {
  const auto found = offers_.by_sender().find(sender);
  if (found == offers_.by_sender().end() || found->second.watched.empty()) {
    swept_.erase(sender);
    return;
  }
  const std::set<Offer*>& watched = found->second.watched;
  std::vector<uint64_t> alive = living_forks((*watched.begin())->record.name.secret, 0, UINT64_MAX, SIZE_MAX);
  if (swept_.contains(sender) && swept_[sender] == alive) return;
  for (Offer* offer : std::vector(watched.begin(), watched.end())) {
    const auto first = std::ranges::lower_bound(alive, offer->record.name.ticket);
    if (first == alive.end() || *first >= offer->record.superseded_at) erase(*offer);
  }
  swept_[sender] = std::move(alive);
}

bool Exchange::sweep_forks() {
  const std::scoped_lock lock(mutex_);
  const size_t before = offers_.size();
  std::vector<uint64_t> senders;
  for (const auto& [sender, sent] : offers_.by_sender()) {
    if (!sent.watched.empty()) senders.push_back(sender);
  }
  for (const uint64_t sender : senders) sweep_forks_of(sender);
  std::erase_if(swept_, [&](const auto& entry) { return !offers_.by_sender().contains(entry.first); });
  return offers_.size() != before;
}

// The senders that have left, and have an offer made by `made_by`. If a sender's family cannot be seen, any client may
// belong to it, so that sender is listed only when there are no clients.
std::vector<std::pair<uint64_t, os::Family>> Exchange::departed_senders(Time made_by) {
  const std::scoped_lock lock(mutex_);
  std::vector<std::pair<uint64_t, os::Family>> senders;
  for (const auto& [sender, sent] : offers_.by_sender()) {
    if (clients_.contains(sender) || sent.by_age.empty() || sent.by_age.begin()->first > made_by) continue;
    const os::Family& family = sent.by_age.begin()->second->record.family;
    if (family.group != 0 || clients_.empty()) senders.emplace_back(sender, family);
  }
  return senders;
}

bool Exchange::expire(Time now) {
  sweep_forks();
  const Time made_by = now - timeout();
  // Cached by group and parent, since has_living_member() is slow.
  std::map<std::pair<int64_t, int64_t>, bool> is_alive;
  for (const auto& [sender, family] : departed_senders(made_by)) {
    const auto [known, is_new] = is_alive.try_emplace({family.group, family.parent});
    if (is_new) known->second = family.group != 0 && os::has_living_member(family);
    while (!known->second) {
      const std::scoped_lock lock(mutex_);
      const auto sent = offers_.by_sender().find(sender);
      if (sent == offers_.by_sender().end() || sent->second.by_age.empty()) break;
      const auto [made_at, oldest] = *sent->second.by_age.begin();
      if (made_at > made_by) break;
      lapse(*oldest);
    }
  }
  const std::scoped_lock lock(mutex_);
  sweep_declined();
  report_dropped(std::exchange(dropped_for_count_, 0),
                 "there were more handles and tokens than --client-handles allows");
  report_dropped(std::exchange(dropped_for_room_, 0),
                 "they took more than --spill-limit, or half of the disk's free room");
  return offers_.shrink();
}

std::shared_ptr<Storage> Exchange::longest_waiting(Time since, const Heap* payer) {
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find_if(
      on_device_, [&](const auto& entry) { return payer == nullptr || entry.second->payer() == payer; });
  return found != on_device_.end() && found->first <= since ? found->second->shared_from_this() : nullptr;
}

void Exchange::spill(Storage& storage, const std::function<std::unique_ptr<SpillFile::Extent>(const Block&)>& write) {
  std::unique_lock lock(mutex_);
  if (storage.offers.empty() || storage.block().bytes == 0 || (storage.secret && storage.holders != 0)) return;
  const uint64_t times_opened = storage.times_opened;
  storage.is_being_spilled = true;
  lock.unlock();
  const auto copy = std::make_shared<Storage>(storage.bytes(), counters_.bytes_shared);
  std::exception_ptr failure;
  try {
    copy->set_extent(write(storage.block()));
  } catch (...) {
    failure = std::current_exception();
  }
  lock.lock();
  storage.is_being_spilled = false;
  if (failure) std::rethrow_exception(failure);
  if (storage.secret && storage.times_opened != times_opened) return;
  copy->secret = storage.secret;
  while (!storage.offers.empty()) OfferTable::set_storage(**storage.offers.begin(), copy);
  note_change(storage);
  note_change(*copy);
}

// The ledger names the block before the extent is released.
void Exchange::restore(Storage& storage, std::shared_ptr<Heap> origin, const Block& block) {
  const std::scoped_lock lock(mutex_);
  storage.set_block(std::move(origin), block);
  for (Offer* offer : std::vector(storage.offers.begin(), storage.offers.end())) {
    OfferTable::set_storage(*offer, offer->storage);
  }
  storage.set_extent(nullptr);
  // The client that opened the storage may have left meanwhile, so that it is waiting again.
  if (const auto since = storage.waiting_since) on_device_.insert(spilled_.extract({*since, &storage}));
}

void Exchange::drop_offers(Storage& storage) {
  const std::shared_ptr<Storage> kept = storage.shared_from_this();
  dropped_for_room_ += storage.offers.size();
  while (!storage.offers.empty()) erase(**storage.offers.begin());
}

bool Exchange::drop_oldest_spilled() {
  const std::scoped_lock lock(mutex_);
  if (spilled_.empty()) return false;
  drop_offers(*spilled_.begin()->second);
  return true;
}

void Exchange::drop(Storage& storage) {
  const std::scoped_lock lock(mutex_);
  if (storage.holders == 0) drop_offers(storage);
}

}  // namespace gp
