#include "client/src/sharing.hpp"

#include <algorithm>

#include "client/src/elementwise.hpp"
#include "client/src/transfer.hpp"

namespace gp::client {
namespace {

using wire::Passing;

Token offer(const Array& array, const wire::Share& how) {
  wire::RecordBuilder record(wire::Opcode::kShare);
  record.param(how).view(array.buffer->handle, Layout::contiguous(DType::kBool, {0}), wire::Access::kRead);
  const uint64_t ticket = array.session().submit_offer(record);
  return {{how.secret, array.session().id(), ticket, {}, how.passing, 0},
          array.session().daemons_device(),
          array.buffer->bytes,
          array};
}

using SharedBuffer = std::shared_ptr<const Buffer>;

// Makes the buffer shared writable.
Token offer_memory(const Array& array, bool keeps) {
  const Buffer& buffer = *array.buffer;
  const wire::Secret fresh = buffer.session->new_secret();
  auto lock = ForkGuard::lock();
  if (!buffer.secret) buffer.secret = fresh;
  const wire::Secret secret = *buffer.secret;
  lock.unlock();
  Token token = offer(array, {secret, Passing::kMemory, keeps ? 1U : 0U});
  lock.lock();
  buffer.session->shared_writable.try_emplace(secret, array.buffer);
  return token;
}

bool is_shared_writable(const Buffer& buffer) {
  const auto lock = ForkGuard::lock();
  return buffer.secret.has_value();
}

void wait_for(const SharedBuffer& buffer) { Future::of(Array{Layout::contiguous(DType::kBool, {0}), buffer}).wait(); }

// Returns the buffer that the process already has for this memory, or else `opened`. Arrays in the same memory must
// share one buffer, or nothing would notice that they overlap. A forked child may have the buffer from its parent.
SharedBuffer known_or(const SharedBuffer& opened, const wire::Secret& secret) {
  for (const SharedBuffer& known : ForkGuard::inherited_shared_writable(secret)) {
    if (known->bytes == opened->bytes) adopt(known);
  }
  const auto lock = ForkGuard::lock();
  std::weak_ptr<const Buffer>& entry = opened->session->shared_writable[secret];
  if (SharedBuffer known = entry.lock()) return known;
  entry = opened;
  return opened;
}

// Whether the array covers each byte of its buffer once, in row-major or column-major order.
bool fills_buffer(const Array& array) {
  Layout reversed = array;
  std::ranges::reverse(reversed.shape);
  std::ranges::reverse(reversed.strides);
  return static_cast<uint64_t>(array.bytes()) == array.buffer->bytes &&
         (array.is_contiguous() || reversed.is_contiguous());
}

// The session on the token's device. If this process cannot see that device, the token is as good as stale, and `here`
// will say so.
std::shared_ptr<Session> session_for(const Token& token, Client& client, const std::shared_ptr<Session>& here) {
  const auto found = std::ranges::find(here->devices(), token.device);
  if (token.device == here->daemons_device() || found == here->devices().end()) return here;
  return client.session_on({static_cast<uint32_t>(found - here->devices().begin())});
}

}  // namespace

Token share(const Array& array) { return offer_memory(array, true); }

std::pair<Token, Token> lend(const Array& array) {
  const Token token = offer_memory(array, false);
  return {token, offer(array, {array.session().new_secret(), Passing::kValue, 0})};
}

Token send(const Array& array) {
  // Shared writable memory cannot be frozen, since others may write it.
  return offer(fills_buffer(array) && !is_shared_writable(*array.buffer) ? array : copy(array),
               {array.session().new_secret(), Passing::kValue, 1});
}

Array open(const std::shared_ptr<Session>& session, const Token& token) {
  Array array{token.layout, std::make_shared<Buffer>(session, token.buffer_bytes, token.name)};
  if (token.name.passing != Passing::kMemory) return array;
  wait_for(array.buffer);
  array.buffer->opened_at = 0;
  array.buffer = known_or(array.buffer, token.name.secret);
  return array;
}

Array open(Client& client, const Token& token) {
  const auto here = client.session(token.device);
  Array array = open(session_for(token, client, here), token);
  if (token.name.passing == Passing::kMemory || array.buffer->session == here) return array;
  try {
    return copy_to(here, array);
  } catch (const JobFailure&) {
    return array;  // the array raises the failure when it is used
  }
}

void withdraw(Client& client, const Token& token) {
  wire::RecordBuilder record(wire::Opcode::kWithdraw);
  session_for(token, client, client.session(token.device))->submit_offer(record.param(token.name));
}

Placement export_memory(const Array& array) {
  if (array.buffer->bytes == 0) fail(Code::kInvalidValue, "an empty array has no memory");
  offer_memory(array, false);
  Future::of(array).wait();
  Placement place = array.session().ask([&](Control& control) { return control.export_buffer(array.buffer->handle); });
  place.offset_bytes += array.offset_bytes;
  return place;
}

void adopt(const SharedBuffer& inherited) {
  auto lock = ForkGuard::lock();
  if (!inherited->is_inherited()) return;
  const std::shared_ptr<Session> parents = inherited->session;
  wire::Name name = parents->inherited(inherited->handle);
  if (inherited->secret) name = {*inherited->secret, name.sender, name.ticket, {}, Passing::kMemory, 0};
  lock.unlock();

  const auto opened = std::make_shared<const Buffer>(parents->heir(), inherited->bytes, name);
  wait_for(opened);

  lock.lock();
  if (inherited->is_inherited()) {  // unless another thread was first
    std::swap(inherited->session, opened->session);
    std::swap(inherited->handle, opened->handle);
    if (inherited->secret) {
      parents->shared_writable.erase(*inherited->secret);
      inherited->session->shared_writable[*inherited->secret] = inherited;
    }
    inherited->opened_at = 0;
    inherited->generation.store(ForkGuard::generation(), std::memory_order_release);
  }
  lock.unlock();
}

void confirm_opened(const SharedBuffer& received) {
  const auto lacks_memory = [](const SharedBuffer& buffer, uint64_t ticket) -> std::optional<Error> {
    try {
      if (buffer->session->may_have_refused(ticket)) wait_for(buffer);
    } catch (const JobFailure& failure) {
      if (failure.code() == Code::kOutOfMemory) return failure;
    }
    return std::nullopt;
  };
  uint64_t ticket = received->opened_at;
  if (ticket == 0 || !received->session->is_open() || !lacks_memory(received, ticket)) {
    received->opened_at.compare_exchange_strong(ticket, 0);
    return;
  }
  const auto again = std::make_shared<const Buffer>(received->session, received->bytes, *received->opened_as);
  if (const auto failure = lacks_memory(again, again->opened_at)) throw JobFailure(failure->code(), failure->what());
  auto lock = ForkGuard::lock();
  if (received->opened_at != 0) std::swap(received->handle, again->handle);  // unless another thread was first
  received->opened_at = 0;
  lock.unlock();
}

}  // namespace gp::client
