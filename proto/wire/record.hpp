// The records of the ring. This file is the specification.
//
//   RecordHeader | parameters (param_bytes) | view_count x ( ViewHeader | shape[rank] | strides[rank] )
//
// Every part is a multiple of 8 bytes, in the host's byte order. A record that fails poisons the buffers that it would
// have written, and so does any record that reads a poisoned buffer.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "proto/ops/kernel.hpp"

namespace gp::wire {

inline constexpr size_t kMaxRecordBytes = 12288;

// In each comment: the parameters; then the views, in order.
enum class Opcode : uint8_t {
  kAllocate,       // Allocate; none
  kFree,           // Handle; none
  kUpload,         // Transfer; destination (contiguous)
  kDownload,       // Transfer; source (contiguous)
  kWait,           // Transfer, of which only `reply` counts; one to report on, or none for any unreported failure
  kOperation,      // a struct of proto/ops/operations.hpp, less any zero words at its end; as that struct says
  kLaunch,         // Launch, then per parameter an Argument and its value's bytes; the arrays, then the variables
  kRunModel,       // see model.hpp
  kDropKernel,     // uint64_t id, of a kernel or a model; none
  kTrim,           // none; none. Returns the client's unused device memory to the driver
  kShare,          // Share; any view of the buffer, read. Offers the whole buffer to whoever knows the secret
  kFork,           // Fork; none. Offers every buffer, as Passing::kInherited
  kOpen,           // Open; none. Waits until the record that made the offer has finished
  kWithdraw,       // Name; none. Waits likewise; then the offer no longer keeps its memory
  kPrioritise,     // Priority; none. For the client's later jobs
  kReleaseSpares,  // none; none. See reservation.hpp
  kUnknown,        // This and every later value are refused
};

struct RecordHeader {
  static constexpr uint8_t kFlush = 1;      // launch this and all before it now
  static constexpr uint8_t kUnwatched = 2;  // its Reply may never be read, so a failure there counts as unreported

  uint32_t bytes;  // of the whole record
  Opcode opcode;
  uint8_t flags;
  uint16_t operation;  // for kOperation: its position in the table
  uint32_t param_bytes;
  uint32_t view_count;
};

// Names a buffer in one client's table. The client picks it, and counts the generation up each time it reuses a slot.
struct Handle {
  uint32_t slot;
  uint32_t generation;
  bool operator==(const Handle&) const = default;
};

enum class Access : uint8_t { kRead = 1, kWrite = 2, kReadWrite = 3 };
constexpr bool reads(Access access) { return access != Access::kWrite; }
constexpr bool writes(Access access) { return access != Access::kRead; }

struct ViewHeader {
  Handle handle;
  int64_t offset_bytes;
  uint8_t dtype;
  Access access;
  uint16_t unused;
  uint32_t rank;
};

struct HostRef {
  uint64_t segment;
  uint64_t offset_bytes;
};

// One element of the dtype that the record names.
struct alignas(8) Scalar {
  std::array<std::byte, 16> bytes;
};

struct Allocate {
  Handle handle;
  uint64_t bytes;
};

struct Transfer {
  HostRef data;
  HostRef reply;  // unused by kUpload
};

// Each of the kernel's ops::Variable has a view, read and written, of the whole buffer that holds it.
struct Launch {
  uint64_t kernel;
  ops::LaunchShape shape;
  uint16_t argument_count;
  uint16_t only_variables;  // nonzero: the kernel does not run, but variables that have no values get their first
};

struct Argument {
  uint32_t is_array;  // if so it is the next view, and no bytes follow
  uint32_t bytes;
};

enum class Priority : uint64_t { kNormal, kRealtime, kBatch };  // NOLINT(performance-enum-size): it is a whole part

// Random, and chosen by the client that makes an offer.
using Secret = std::array<uint64_t, 2>;

// What opening an offer gives.
enum class Passing : uint32_t {  // NOLINT(performance-enum-size): the records have no padding
  kValue,                        // the values as they were when it was made. It can be opened once
  kMemory,     // the same memory, any number of times, while it keeps that memory or any client holds it
  kInherited,  // the values as they were at a kFork, any number of times, while a child of that fork lives
};

// A buffer has one secret for Passing::kMemory. Offering it again, from any client that holds it, renews the offer.
struct Share {
  Secret secret;
  Passing passing;  // not kInherited
  // kMemory: nonzero if the offer is to keep the memory. kValue: 0 if the buffer is shared writable, and the offer is
  // only to keep that memory until it is withdrawn; such an offer cannot be opened.
  uint32_t keeps;
};

struct Fork {
  Secret secret;
  uint64_t is_watched;  // nonzero if the child holds the os::ForkLock numbered fork_lock_of(secret, this ticket)
};

constexpr uint64_t fork_lock_of(const Secret& secret, uint64_t ticket) { return secret[0] / 4 + ticket; }

struct Name {
  Secret secret;
  uint64_t sender;  // Welcome.client
  uint64_t ticket;  // of the sender's kShare or kFork
  Handle handle;    // kInherited: the sender's
  Passing passing;
  uint32_t unused;
};

struct Open {
  Allocate buffer;  // its size must be that of the one offered
  Name name;
};

static_assert(sizeof(RecordHeader) == 16 && sizeof(ViewHeader) == 24 && sizeof(Launch) == 40);

}  // namespace gp::wire
