#include "daemon/worker/sharing/offer_table.hpp"

#include <bit>

namespace gp {

using wire::Passing;

OfferTable::Key OfferTable::key_of(const wire::Name& name) {
  if (name.passing != Passing::kInherited) return {name.passing, name.secret[0], name.secret[1], 0};
  return {name.passing, name.sender, std::bit_cast<uint64_t>(name.handle), name.ticket};
}

void OfferTable::load(const std::function<std::shared_ptr<Storage>(const OfferRecord&)>& storage_of) {
  count_ = 0;
  for (OfferRecord& record : std::span(ledger_.records).first(ledger_.record_count)) {
    if (!record.live) {
      unused_.push_back(&record);
      continue;
    }
    Offer& offer = index(record, storage_of(record));
    const bool is_lost = record.spilled_at == 0 && offer.storage->block().bytes < record.place.bytes;
    if (record.failure != 0 || is_lost) offer.set_failure(failure_before_takeover(record.failure));
  }
}

Offer& OfferTable::add(const Maker& maker, std::shared_ptr<Storage> storage, std::optional<Error> failure, bool keeps) {
  if (unused_.empty()) {
    grow(ledger_.records, ledger_.record_count);
    unused_.push_back(&ledger_.records.at(ledger_.record_count++));
  }
  OfferRecord& record = *unused_.back();
  unused_.pop_back();
  record.name = maker.name;
  record.place = storage->place();
  record.family = maker.family;
  record.made_at = Clock::now();
  record.spilled_at = 0;
  record.superseded_at = UINT64_MAX;
  record.keeps = keeps;
  record.is_watched = maker.name.passing == Passing::kInherited;
  Offer& offer = index(record, std::move(storage));
  offer.set_failure(std::move(failure));
  record.live = true;
  return offer;
}

Offer& OfferTable::index(OfferRecord& record, std::shared_ptr<Storage> storage) {
  const wire::Name& name = record.name;
  if (name.passing == Passing::kMemory) storage->secret = name.secret;
  if (name.passing == Passing::kInherited) ++inherited_count_;
  Offer& offer = offers_.emplace(key_of(name), Offer{record, std::move(storage), {}}).first->second;
  offer.storage->offers.insert(&offer);
  sort(offer);
  count_ = offers_.size();
  return offer;
}

void OfferTable::sort(Offer& offer) {
  const OfferRecord& record = offer.record;
  if (offer.is_declined()) declined_.insert(&offer);
  if (!record.keeps || (offer.passing() == Passing::kInherited && !offer.is_superseded())) return;
  Sent& sent = by_sender_[record.name.sender];
  if (record.is_watched) {
    sent.watched.insert(&offer);
  } else {
    sent.by_age.emplace(record.made_at, &offer);
  }
}

void OfferTable::unsort(Offer& offer) {
  declined_.erase(&offer);
  const auto found = by_sender_.find(offer.record.name.sender);
  if (found == by_sender_.end()) return;
  Sent& sent = found->second;
  sent.watched.erase(&offer);
  sent.by_age.erase({offer.record.made_at, &offer});
  if (sent.watched.empty() && sent.by_age.empty()) by_sender_.erase(found);
}

// `place` counts only while `spilled_at` is 0, so the store to `spilled_at` is what makes the change take effect.
void OfferTable::set_storage(Offer& offer, std::shared_ptr<Storage> storage) {
  if (storage->block().bytes != 0) {
    offer.record.place = storage->place();
    offer.record.spilled_at = 0;
  } else {
    offer.record.spilled_at = storage->extent()->offset_bytes + 1;
  }
  offer.storage->offers.erase(&offer);
  offer.storage = std::move(storage);
  offer.storage->offers.insert(&offer);
}

void OfferTable::erase(Offer& offer) {
  offer.record.live = false;
  unsort(offer);
  if (offer.passing() == Passing::kInherited) --inherited_count_;
  offer.storage->offers.erase(&offer);
  unused_.push_back(&offer.record);
  offers_.erase(key_of(offer.record.name));
  count_ = offers_.size();
}

bool OfferTable::shrink() {
  constexpr size_t kWorthFreeing = 1024;
  if (!offers_.empty() || unused_.size() < kWorthFreeing) return false;
  unused_ = std::vector<OfferRecord*>();
  // All zeros is an empty ledger.
  memory_.discard(offsetof(OfferLedger, records) + ledger_.record_count * sizeof(OfferRecord));
  return true;
}

Offer* OfferTable::find(const wire::Name& name) {
  const Key key = key_of(name);
  const auto after = offers_.upper_bound(key);
  if (after == offers_.begin()) return nullptr;
  auto& [found, offer] = *std::prev(after);
  return found >= Key{name.passing, get<1>(key), get<2>(key), 0} ? &offer : nullptr;
}

std::vector<Offer*> OfferTable::inheritance(std::optional<uint64_t> sender) {
  const auto bound = [&](uint64_t open) { return Key{Passing::kInherited, sender.value_or(open), open, open}; };
  std::vector<Offer*> found;
  for (auto next = offers_.lower_bound(bound(0)); next != offers_.end() && next->first <= bound(UINT64_MAX); ++next) {
    found.push_back(&next->second);
  }
  return found;
}

}  // namespace gp
