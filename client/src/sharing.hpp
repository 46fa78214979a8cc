// Passing arrays between processes. The comments in the C API apply to these functions too.
#pragma once

#include <span>

#include "client/src/array.hpp"
#include "client/src/client.hpp"
#include "client/src/token.hpp"

namespace gp::client {

Token share(const Array& array);
Token send(const Array& array);
// Returns the token and the keeper.
std::pair<Token, Token> lend(const Array& array);
Array open(const std::shared_ptr<Session>& session, const Token& token);
// Opens the array on whichever device it is. An array passed by value is then copied to the client's current device.
Array open(Client& client, const Token& token);
void withdraw(Client& client, const Token& token);
// The placement's offset is that of the array's first element.
Placement export_memory(const Array& array);

// In a forked child: opens the parent's buffer, waits, and throws if it is stale or has failed.
void adopt(const std::shared_ptr<const Buffer>& inherited);
// Call it before a received buffer's first use. It waits for the buffer's kOpen. If that found no memory it tries
// again, and throws kOutOfMemory if there is still none. Any other failure is left to poison what is computed from the
// buffer.
void confirm_opened(const std::shared_ptr<const Buffer>& received);

}  // namespace gp::client
