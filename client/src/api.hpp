// What the C API's functions have in common.
#pragma once

#include <gpupool/gpupool.h>

#include <cstring>
#include <string_view>

#include "client/src/kernel.hpp"
#include "client/src/sharing.hpp"
#include "client/src/transfer.hpp"

struct gpupool_client {
  std::shared_ptr<gp::client::Client> value;
};
struct gpupool_array {
  gp::client::Array value;
};
struct gpupool_host {
  gp::client::HostBlock value;
};
struct gpupool_future {
  gp::client::Future value;
};
struct gpupool_kernel {
  gp::client::Kernel value;
};

namespace gp::client {

// Makes the exception being handled this thread's last error. The message starts with the name of the call at fault.
gpupool_status report(std::string_view call) noexcept;

template <class Body>
gpupool_status guarded(std::string_view call, const Body& body) noexcept {
  try {
    body();
    return GPUPOOL_OK;
  } catch (...) {
    return report(call);
  }
}

template <class T>
T& required(T* pointer) {
  if (pointer == nullptr) fail(Code::kInvalidValue, "a required pointer is null");
  return *pointer;
}

template <class T>
std::span<T> required(T* first, size_t count) {
  return {count != 0 ? &required(first) : first, count};
}

// For a call whose result is the value of a new object.
template <class Object, class Make>
gpupool_status guarded(std::string_view call, Object** result, const Make& make) noexcept {
  return guarded(call, [&] {
    Object*& slot = required(result);
    slot = new Object{make()};
  });
}

// Returns a copy that the caller frees with gpupool_string_free.
inline char* copy_string(const std::string& text) {
  char* copy = new char[text.size() + 1];
  std::memcpy(copy, text.c_str(), text.size() + 1);
  return copy;
}

inline const char* or_else(const char* name, const char* fallback) { return name != nullptr ? name : fallback; }
// Returns the array without waiting for the process that sent it.
inline const Array& array_to_wait_for(const gpupool_array* array) {
  const Array& value = required(array).value;
  if (value.buffer->is_inherited()) [[unlikely]]
    adopt(value.buffer);
  return value;
}
// Returns the array, once a received buffer is confirmed. Every call that does more than wait for an array uses this.
inline const Array& array_of(const gpupool_array* array) {
  const Array& value = array_to_wait_for(array);
  if (value.buffer->opened_at.load(std::memory_order_acquire) != 0) [[unlikely]]
    confirm_opened(value.buffer);
  return value;
}
inline Dims dims_of(const int64_t* values, size_t count) { return Dims(required(values, count)); }
inline const std::shared_ptr<Client>& client_of(gpupool_client* client) {
  return client != nullptr ? client->value : Client::shared();
}
inline Input input_of(const gpupool_operand& operand) {
  return operand.array != nullptr ? Input(array_of(operand.array)) : Input(operand.scalar);
}

inline const Array* optional_array(const gpupool_array* array) { return array != nullptr ? &array_of(array) : nullptr; }

template <class Enum>
Enum enum_of(int32_t value, Enum last, const char* what) {
  if (value < 0 || value > static_cast<int32_t>(last)) fail(Code::kInvalidValue, value, " is not a valid ", what);
  return static_cast<Enum>(value);
}

}  // namespace gp::client
