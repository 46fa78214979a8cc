#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "daemon/worker/memory/buffer_table.hpp"
#include "daemon/worker/memory/host_segments.hpp"
#include "daemon/worker/scheduling/lane.hpp"

namespace gp {

// Makes sure that one client loses no array through another client's fault or timeout.
//
// When a worker ends, only the client's first unfinished time slice can have done any work, and the next worker runs
// that slice again. This goes wrong only if the slice has overwritten values that it reads: a *hazard*. Each hazard is
// met in one of three ways:
//
//   - a fence before the job, if only earlier jobs read those values;
//   - an undo copy, which the next worker puts back first;
//   - exposure: the Isolation keeps the time slice apart from other clients' risky work. That is free while there is
//   none.
//
// A time slice has undo copies or is exposed, never both.
class Protection {
 public:
  Protection(const Context& context, Ledger& ledger, HostSegments& host, ClientMemory& memory, BufferTable& buffers);
  Protection(const Protection&) = delete;
  Protection& operator=(const Protection&) = delete;
  ~Protection();

  // Recovery: puts back what the last worker's unfinished jobs overwrote. Blocks.
  void undo();

  // Whether a fused job writes host memory that it also reads. Such a job must run as separate jobs.
  static bool overwrites_own_upload(const Job& job);

  // Whether a job may launch now. Its operands must be bound, and it will take about `work`. If false, the job must
  // wait, and a fence must follow the jobs before it. If true, call commit() or cancel().
  bool admit(const Job& job, Duration work, const Lane& lane, Time now);
  // Call it just before the job's launch.
  void commit(const Job& job, Lane& lane);
  void cancel();
  // Call it after commit(), until it is true, and only then launch the job. Where the client's memory is not pinned,
  // the device cannot count the undo copies there. The host then does, once the lane has finished them.
  bool have_copies_been_counted(const Lane& lane);
  // Whether the job might have to wait for that.
  bool might_wait_for_copies(const Job& job);

  void set_has_kernels(bool has_kernels) { member_.set_has_kernels(has_kernels); }
  // Call it for each job that has a reply.
  void note_wait(const Job& job);
  void fenced();
  void retire(uint64_t ticket);

 private:
  enum class Way : uint8_t { kNone, kCopy, kExpose, kWait };
  struct Touch {
    Buffer* buffer;  // null for host memory
    ByteRange range;
    wire::Access access;
    bool is_dense;  // the job writes every byte of the range
  };
  struct Hazard {
    Buffer* buffer;
    ByteRange range;  // to be copied
  };

  void find_touches(const Job& job);
  void add_touch(const Operand& operand, wire::Access access);
  Footprint& footprint_of(Buffer& buffer);
  bool find_hazards();
  bool may_be_a_temporary(const Hazard& hazard) const;
  Way choose(const Job& job, Duration work, const Lane& lane, Time now);
  Way obtain_copy(uint64_t bytes, Time now);
  void copy_hazards(const Job& job, Lane& lane);
  void leave_if_retired();

  const Context& context_;
  Ledger& ledger_;
  HostSegments& host_;
  ClientMemory& memory_;
  BufferTable& buffers_;
  Isolation::Member member_;

  // The job that is being admitted.
  std::vector<Touch> touches_;
  std::vector<Hazard> hazards_;
  bool reads_own_hazard_ = false;
  Way way_ = Way::kNone;
  Block copy_;
  ClientMemory::Attempt attempt_;
  std::optional<Time> waiting_since_;

  // The open time slice.
  uint64_t time_slice_ = 1;
  size_t jobs_ = 0;
  size_t copies_ = 0;
  ExposedTimeSlice* exposed_ = nullptr;
  std::vector<ByteRange> uploaded_;                               // by segment and offset
  std::deque<std::pair<std::byte*, Footprint>> shared_writable_;  // by block, since a block may have several handles

  uint64_t exposed_count_ = 0;
  std::array<uint64_t, 2> held_until_{};  // tickets, by Isolation::Kind
  uint64_t earlier_exposed_until_ = 0;    // the end of the last exposed time slice but one
  uint64_t last_wait_ = 0;
  uint64_t retired_;
  Duration allowance_;  // for undo copies that are not small
  Time next_try_;       // when to try another undo copy, after there was no memory for one
};

}  // namespace gp
