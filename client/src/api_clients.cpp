// The C API: errors, clients, waiting and transfers.

#include <cmath>
#include <cstring>

#include "client/src/api.hpp"
#include "client/src/wait.hpp"
#include "proto/control/endpoint.hpp"

namespace gp::client {
namespace {

thread_local std::string last_error;

Options options_of(const gpupool_options* given) {
  if (given == nullptr) return {};
  if (given->struct_bytes < sizeof(gpupool_options)) {
    fail(Code::kInvalidValue, "struct_bytes is ", given->struct_bytes, "; start from GPUPOOL_DEFAULT_OPTIONS");
  }
  return {given->socket != nullptr ? given->socket : "", given->backend != nullptr ? given->backend : "",
          given->autostart < 0 ? std::nullopt : std::optional(given->autostart != 0),
          given->spin_us < 0 ? std::nullopt : std::optional<Duration>(1us * given->spin_us), given->device};
}

// Returns a future that completes when all earlier jobs have, and that leaves their failures for other waits to report.
Future settled(const std::shared_ptr<Session>& session) { return Future::of(Array::empty(session, DType::kBool, {0})); }

bool is_dtype(gpupool_dtype dtype) { return dtype >= 0 && dtype < std::ssize(kDTypes); }

}  // namespace

gpupool_status report(std::string_view call) noexcept {
  try {
    try {
      throw;
    } catch (const JobFailure&) {
      call = {};
    } catch (...) {  // NOLINT(bugprone-empty-catch)
    }
    const Error error = current_error();
    const bool named = !call.empty() && error.code() != Code::kDaemonUnavailable;
    last_error = cat(named ? cat(printable(call), ": ") : "", error.what());
    return static_cast<gpupool_status>(error.code());
  } catch (...) {
    last_error.clear();
    return GPUPOOL_OUT_OF_MEMORY;
  }
}

}  // namespace gp::client

using namespace gp;
using namespace gp::client;

const char* gpupool_version(void) { return version(); }
const char* gpupool_last_error(void) { return last_error.c_str(); }

const char* gpupool_dtype_name(gpupool_dtype dtype) {
  return is_dtype(dtype) ? kDTypes[dtype].name.data() : nullptr;  // NOLINT(bugprone-suspicious-stringview-data-usage)
}

size_t gpupool_dtype_bytes(gpupool_dtype dtype) { return is_dtype(dtype) ? kDTypes[dtype].itemsize : 0; }

gpupool_status gpupool_connect(const gpupool_options* options, gpupool_client** client) {
  return guarded("connect", client, [&] {
    auto connected = std::make_shared<Client>(options_of(options));
    connected->session();
    return connected;
  });
}

void gpupool_client_free(gpupool_client* client) { delete client; }

gpupool_status gpupool_backend(gpupool_client* client, const char** name) {
  return guarded("backend", [&] { required(name) = client_of(client)->session()->backend(); });
}

uint32_t gpupool_use_device(uint32_t device) { return Client::use_device(device); }

gpupool_status gpupool_devices(gpupool_client* client, uint32_t* current, uint32_t* count) {
  return guarded("device", [&] {
    const auto session = client_of(client)->session();
    if (current != nullptr) *current = session->device();
    if (count != nullptr) *count = session->devices().size();
  });
}

uint32_t gpupool_array_device(const gpupool_array* array) { return array != nullptr ? array->value.buffer->device : 0; }

gpupool_status gpupool_copy_to(gpupool_client* client, const gpupool_array* array, gpupool_array** copy) {
  return guarded("copy", copy, [&] { return copy_to(client_of(client)->session(), array_of(array)); });
}

gpupool_status gpupool_status_json(gpupool_client* client, char** json) {
  return guarded("status", [&] {
    char*& result = required(json);
    const auto session = client_of(client)->session();
    // Wait briefly, so that the figures include what this client has just done.
    try {
      settled(session).wait(Clock::now() + 100ms);
    } catch (const Error& error) {
      if (error.code() != Code::kTimeout) throw;
    }
    result = copy_string(session->ask([](Control& control) { return control.status(); }));
  });
}

void gpupool_string_free(char* string) { delete[] string; }  // NOLINT(readability-non-const-parameter)

gpupool_status gpupool_trim(gpupool_client* client) {
  return guarded("trim", [&] {
    const auto session = client_of(client)->session();
    session->release_spares();
    wire::RecordBuilder record(wire::Opcode::kTrim);
    session->submit(record);
    settled(session).wait();
  });
}

gpupool_status gpupool_set_memory_limit(gpupool_client* client, uint64_t bytes) {
  return guarded("memory limit", [&] { client_of(client)->set_memory_limit(bytes); });
}

gpupool_status gpupool_get_memory_limit(gpupool_client* client, uint64_t* bytes) {
  return guarded("memory limit", [&] { required(bytes) = client_of(client)->session()->budget.limit_bytes(); });
}

gpupool_status gpupool_set_priority(gpupool_client* client, gpupool_priority priority) {
  return guarded("priority", [&] {
    if (priority < 0 || priority > GPUPOOL_PRIORITY_BATCH)
      fail(Code::kInvalidValue, priority, " is no gpupool_priority");
    client_of(client)->set_priority(static_cast<wire::Priority>(priority));
  });
}

gpupool_priority gpupool_get_priority(gpupool_client* client) {
  return static_cast<gpupool_priority>(client_of(client)->priority());
}

void gpupool_set_hooks(const gpupool_hooks* hooks) { set_hooks(hooks != nullptr ? *hooks : gpupool_hooks{}); }

gpupool_status gpupool_array_future(const gpupool_array* array, gpupool_future** future) {
  return guarded("wait", future, [&] { return Future::of(array_to_wait_for(array)); });
}

gpupool_status gpupool_client_future(gpupool_client* client, gpupool_future** future) {
  return guarded("synchronize", future, [&] { return Future::of(client_of(client)->session()); });
}

gpupool_status gpupool_future_wait(const gpupool_future* future, double timeout_seconds) {
  return guarded("wait", [&] {
    if (std::isnan(timeout_seconds)) fail(Code::kInvalidValue, "the timeout is not a number");
    const bool forever = timeout_seconds < 0 || timeout_seconds > 1e9;
    required(future).value.wait(
        forever ? Time::max()
                : Clock::now() + std::chrono::duration_cast<Duration>(std::chrono::duration<double>(timeout_seconds)));
  });
}

void gpupool_future_free(gpupool_future* future) { delete future; }

gpupool_status gpupool_upload(const gpupool_array* to, const void* from, size_t bytes) {
  return guarded("upload", [&] { upload(array_of(to), required(static_cast<const std::byte*>(from), bytes)); });
}

gpupool_status gpupool_download(const gpupool_array* from, void* to, size_t bytes) {
  return guarded("download", [&] { download(array_of(from), required(static_cast<std::byte*>(to), bytes)); });
}

gpupool_status gpupool_download_all(size_t count, const gpupool_array* const* from, void* const* to,
                                    const size_t* bytes) {
  return guarded("download", [&] {
    std::vector<Download> downloads;
    downloads.reserve(count);
    for (size_t index = 0; index < count; ++index) {
      downloads.push_back(
          {array_of(required(from, count)[index]),
           required(static_cast<std::byte*>(required(to, count)[index]), required(bytes, count)[index])});
    }
    download_all(downloads);
  });
}

gpupool_status gpupool_start_upload(const gpupool_array* to, const void* from, size_t bytes) {
  return guarded("upload", [&] { upload(array_of(to), required(static_cast<const std::byte*>(from), bytes), true); });
}

gpupool_status gpupool_start_download(const gpupool_array* from, void* to, size_t bytes, gpupool_future** future) {
  return guarded("download", future,
                 [&] { return start_download(array_of(from), required(static_cast<std::byte*>(to), bytes)); });
}

gpupool_status gpupool_host_alloc(gpupool_client* client, size_t bytes, gpupool_host** host) {
  return guarded("host_alloc", host, [&] { return HostBlock(client_of(client)->session(), bytes, Arena::Use::kKept); });
}

gpupool_status gpupool_result_alloc(gpupool_client* client, size_t bytes, gpupool_host** host) {
  return guarded("result_alloc", host,
                 [&] { return HostBlock(client_of(client)->session(), bytes, Arena::Use::kResult); });
}

void* gpupool_host_data(const gpupool_host* host) { return host != nullptr ? host->value.data() : nullptr; }
void gpupool_host_free(gpupool_host* host) { delete host; }

gpupool_status gpupool_upload_async(const gpupool_array* to, const gpupool_host* from, size_t offset_bytes,
                                    gpupool_future** future) {
  return guarded("upload", future, [&] { return upload_async(array_of(to), required(from).value, offset_bytes); });
}

gpupool_status gpupool_download_async(const gpupool_array* from, const gpupool_host* to, size_t offset_bytes,
                                      gpupool_future** future) {
  return guarded("download", future, [&] { return download_async(array_of(from), required(to).value, offset_bytes); });
}
