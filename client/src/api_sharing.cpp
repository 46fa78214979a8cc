// The C API: arrays between processes.

#include "client/src/api.hpp"

using namespace gp;
using namespace gp::client;

namespace {

Token token_in(const void* bytes, size_t size) {
  return Token::decode(required(static_cast<const std::byte*>(bytes), size));
}

}  // namespace

gpupool_status gpupool_send(const gpupool_array* array, gpupool_token* token) {
  return guarded("send", [&] {
    gpupool_token& result = required(token);
    result = send(array_of(array)).encode();
  });
}

gpupool_status gpupool_share(const gpupool_array* array, gpupool_token* token) {
  return guarded("share", [&] {
    gpupool_token& result = required(token);
    result = share(array_of(array)).encode();
  });
}

gpupool_status gpupool_lend(const gpupool_array* array, gpupool_token* token, gpupool_token* keeper) {
  return guarded("lend", [&] {
    auto results = std::tie(required(token), required(keeper));
    const auto [opens, keeps] = lend(array_of(array));
    results = std::pair(opens.encode(), keeps.encode());
  });
}

gpupool_status gpupool_open(gpupool_client* client, const void* bytes, size_t size, gpupool_array** array) {
  return guarded("open", array, [&] {
    const Token token = token_in(bytes, size);
    return open(*client_of(client), token);
  });
}

gpupool_status gpupool_release(gpupool_client* client, const void* bytes, size_t size) {
  return guarded("release", [&] {
    const Token token = token_in(bytes, size);
    withdraw(*client_of(client), token);
  });
}

gpupool_status gpupool_export(const gpupool_array* array, gpupool_memory* memory) {
  return guarded("export", [&] {
    gpupool_memory& result = required(memory);
    Placement place = export_memory(array_of(array));
    result = {place.slab.release(), place.slab_bytes, place.offset_bytes};
  });
}
