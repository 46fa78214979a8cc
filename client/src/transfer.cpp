#include "client/src/transfer.hpp"

#include <algorithm>
#include <cstring>

#include "client/src/elementwise.hpp"
#include "client/src/range_rules.hpp"
#include "client/src/wait.hpp"

namespace gp::client {
namespace {

using wire::Opcode;

// Ordinary memory goes through the arena in pieces, so that the host's copy overlaps the device's.
constexpr uint64_t kChunkBytes = kMiB;
constexpr size_t kDownloadsInFlight = 4;
// Below this a copy is quicker than a wait, or than handing over Python's lock.
constexpr uint64_t kSmallBytes = 64 * kKiB;
// An upload of this size starts at once. A smaller one waits for the jobs that use it, which saves a fence on the
// device.
constexpr int64_t kUrgentBytes = 512 * kKiB;

void check_size(const Array& array, uint64_t host_bytes) {
  array.session().check_open();
  if (host_bytes == static_cast<uint64_t>(array.bytes())) return;
  fail(Code::kInvalidValue, "the host memory has ", host_bytes, " bytes but ", array.shape, " of ", array.dtype,
       " has ", array.bytes());
}

wire::HostRef checked_place(const Array& array, const HostBlock& host, uint64_t offset_bytes) {
  array.session().check_open();
  host.session().check_open();
  if (&host.session() != &array.session())
    fail(Code::kInvalidValue, "the array and the host memory belong to different clients");
  if (offset_bytes > host.bytes() || static_cast<uint64_t>(array.bytes()) > host.bytes() - offset_bytes) {
    fail(Code::kInvalidValue, array.bytes(), " bytes from offset ", offset_bytes, " do not fit host memory of ",
         host.bytes());
  }
  if (array.bytes() != 0 && !host.session().locate_host(host.data() + offset_bytes, array.bytes())) {
    fail(Code::kInvalidValue, "this result's memory is no longer pinned, since the process has forked");
  }
  return host.place(offset_bytes);
}

// A range of a contiguous array's bytes. If the range is the whole array it keeps its dtype, so that the worker can
// fuse the transfer with the job that uses it.
Array byte_range(const Array& array, uint64_t offset, uint64_t bytes) {
  if (bytes == static_cast<uint64_t>(array.bytes())) return array;
  return {{DType::kUInt8, array.offset_bytes + static_cast<int64_t>(offset), {static_cast<int64_t>(bytes)}, {1}},
          array.buffer};
}

uint64_t submit_upload(const Array& to, wire::HostRef from) {
  wire::RecordBuilder record(Opcode::kUpload, to.bytes() >= kUrgentBytes ? wire::RecordHeader::kFlush : 0);
  to.add_to(record.param(wire::Transfer{from, {}}), wire::Access::kWrite);
  return to.session().submit_transfer(record);
}

// Calls `fill` with a contiguous array that stands for `to`.
template <class Fill>
void fill_contiguous(const Array& to, const Fill& fill) {
  to.check_writable();
  if (to.count() == 0) return;
  if (to.is_contiguous()) return fill(to);
  const Array packed = to.empty_beside(to.dtype, to.shape);
  fill(packed);
  assign(to, packed);
}

// Calls `take` with each piece of a contiguous array and its offset, while the next ones are on their way.
template <class Take>
void download_in_pieces(const Array& source, const Take& take) {
  std::array<std::optional<Future>, kDownloadsInFlight> in_flight;
  const auto bytes = static_cast<uint64_t>(source.bytes());
  const uint64_t chunks = round_up(bytes, kChunkBytes) / kChunkBytes;
  const auto size_of = [&](uint64_t chunk) { return std::min(kChunkBytes, bytes - chunk * kChunkBytes); };
  for (uint64_t asked = 0, got = 0; got < chunks; ++got) {
    for (; asked < std::min(chunks, got + in_flight.size()); ++asked) {
      in_flight[asked % in_flight.size()].emplace(
          Future::download(byte_range(source, asked * kChunkBytes, size_of(asked)), std::nullopt));
    }
    auto& next = in_flight[got % in_flight.size()];
    next->wait();                                             // NOLINT(bugprone-unchecked-optional-access)
    take(got * kChunkBytes, {next->staged(), size_of(got)});  // NOLINT(bugprone-unchecked-optional-access)
    next.reset();
  }
}

// Has several downloads under way at once. Small neighbours in one buffer share a transfer.
class DownloadBatch {
 public:
  void add(const Download& each) {
    const auto& [from, to] = each;
    const auto place = to.size() >= kSmallBytes ? from.session().locate_host(to.data(), to.size()) : std::nullopt;
    if (to.empty() || (!place && to.size() > kChunkBytes)) {
      download(from, to);
    } else if (place) {
      started_.push_back({Future::download(contiguous(from), place), {}});
    } else {
      gather(contiguous(from), to);
    }
    if (started_.size() >= kMostStarted) finish();
  }

  void finish() {
    start_gathered();
    for (const auto& [future, parts] : std::exchange(started_, {})) {
      future.wait();
      for (const auto& [offset_bytes, to] : parts) std::copy_n(future.staged() + offset_bytes, to.size(), to.data());
    }
  }

 private:
  static constexpr size_t kMostStarted = 64;
  static constexpr int64_t kMostGapBytes = 256;

  struct Part {
    int64_t offset_bytes;  // in its transfer
    std::span<std::byte> to;
  };
  struct Started {
    Future future;
    std::vector<Part> parts;  // none if the device writes the result itself
  };

  void gather(const Array& from, std::span<std::byte> to) {
    const int64_t offset_bytes = from.offset_bytes - gathered_.offset_bytes;
    const int64_t end_bytes = offset_bytes + from.bytes();
    const bool follows = from.buffer == gathered_.buffer && offset_bytes >= gathered_.bytes() &&
                         offset_bytes <= gathered_.bytes() + kMostGapBytes &&
                         std::cmp_less_equal(end_bytes, kChunkBytes);
    if (!follows) start_gathered();
    gathered_ = follows ? byte_range(gathered_, 0, end_bytes) : from;
    parts_.push_back({follows ? offset_bytes : 0, to});
  }

  void start_gathered() {
    if (!parts_.empty()) started_.push_back({Future::download(gathered_, std::nullopt), std::exchange(parts_, {})});
    gathered_.buffer = nullptr;
  }

  Array gathered_{};  // what the next transfer will fetch for `parts_`
  std::vector<Part> parts_;
  std::vector<Started> started_;
};

}  // namespace

Future::Future(const std::shared_ptr<Session>& session, Opcode opcode, const Array* array,
               const std::optional<wire::HostRef>& to, bool watched)
    : block_(session, sizeof(wire::Reply) + (opcode == Opcode::kDownload && !to ? array->bytes() : 0),
             Arena::Use::kStaging) {
  reinterpret_cast<wire::Reply*>(block_.data())->code = 0;
  wire::RecordBuilder record(opcode, wire::RecordHeader::kFlush | (watched ? 0 : wire::RecordHeader::kUnwatched));
  record.param(wire::Transfer{to.value_or(block_.place(sizeof(wire::Reply))), block_.place()});
  if (array != nullptr) array->add_to(record, wire::Access::kRead);
  ticket_ = session->submit_transfer(record);
}

Future Future::of(const std::shared_ptr<Session>& session) { return {session, Opcode::kWait, nullptr, std::nullopt}; }
Future Future::of(const Array& array) { return {array.buffer->session, Opcode::kWait, &array, std::nullopt}; }

Future Future::download(const Array& from, const std::optional<wire::HostRef>& to, bool watched) {
  return {from.buffer->session, Opcode::kDownload, &from, to, watched};
}

void Future::wait(Time deadline) const {
  block_.session().wait(ticket_, deadline);
  const auto& reply = *reinterpret_cast<const wire::Reply*>(block_.data());
  if (reply.code == 0) return;
  throw JobFailure(failure_code(reply.code),
                   {reply.message.data(), std::min<size_t>(reply.message_bytes, reply.message.size())});
}

void upload(const Array& to, std::span<const std::byte> from, bool left_to_device) {
  check_size(to, from.size());
  fill_contiguous(to, [&](const Array& target) {
    std::optional<Wait> wait;
    if (from.size() >= kSmallBytes) {
      wait.emplace();
      if (const auto place = to.session().locate_host(from.data(), from.size())) {
        submit_upload(target, *place);
        if (!left_to_device) Future::of(target).wait();
        return;
      }
    }
    for (uint64_t offset = 0; offset < from.size(); offset += kChunkBytes) {
      const HostBlock staging(to.buffer->session, std::min(kChunkBytes, from.size() - offset), Arena::Use::kStaging);
      const auto piece = from.subspan(offset, staging.bytes());
      if (piece.size() >= kSmallBytes && to.session().is_cuda()) {
        os::copy_past_cache(staging.data(), piece);
      } else {
        std::memcpy(staging.data(), piece.data(), piece.size());
      }
      const Array part = byte_range(target, offset, staging.bytes());
      const auto range = range_of_upload({staging.data(), piece.size()}, part.dtype);
      part.remember_range(range, submit_upload(part, staging.place()));
    }
  });
}

void download(const Array& from, std::span<std::byte> to) {
  check_size(from, to.size());
  if (to.empty()) return Future::of(from).wait();
  const Array source = contiguous(from);
  const Wait wait;
  if (const auto place = to.size() >= kSmallBytes ? from.session().locate_host(to.data(), to.size()) : std::nullopt) {
    return Future::download(source, place).wait();
  }
  download_in_pieces(source, [&](uint64_t offset, std::span<const std::byte> piece) {
    std::memcpy(to.data() + offset, piece.data(), piece.size());
  });
}

void download_all(std::span<const Download> downloads) {
  for (const auto& [from, to] : downloads) check_size(from, to.size());
  const Wait wait;
  DownloadBatch batch;
  for (const Download& each : downloads) batch.add(each);
  batch.finish();
}

Array copy_to(const std::shared_ptr<Session>& session, const Array& from) {
  from.session().check_open();
  if (session == from.buffer->session) return copy(from);
  Array to = Array::empty(session, from.dtype, from.shape);
  const Wait wait;
  if (to.count() == 0) Future::of(from).wait();
  download_in_pieces(contiguous(from), [&](uint64_t offset, std::span<const std::byte> piece) {
    upload(byte_range(to, offset, piece.size()), piece);
  });
  return to;
}

Future start_download(const Array& from, std::span<std::byte> to) {
  check_size(from, to.size());
  if (const auto place = !to.empty() ? from.session().locate_host(to.data(), to.size()) : std::nullopt) {
    return Future::download(contiguous(from), place, false);
  }
  download(from, to);
  return Future::of(from);
}

int64_t read_integer(const Array& array) {
  int64_t value = 0;
  download(as_dtype(array, DType::kInt64), std::as_writable_bytes(std::span(&value, 1)));
  return value;
}

Future upload_async(const Array& to, const HostBlock& from, uint64_t offset_bytes) {
  const wire::HostRef place = checked_place(to, from, offset_bytes);
  fill_contiguous(to, [&](const Array& target) { submit_upload(target, place); });
  return Future::of(to);
}

Future download_async(const Array& from, const HostBlock& to, uint64_t offset_bytes) {
  const wire::HostRef place = checked_place(from, to, offset_bytes);
  return from.count() == 0 ? Future::of(from) : Future::download(contiguous(from), place);
}

}  // namespace gp::client
