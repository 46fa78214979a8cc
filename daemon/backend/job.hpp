// A job as the worker holds it, and the proof that it has been checked, without which no backend takes it.
#pragma once

#include <optional>
#include <vector>

#include "daemon/backend/fused_kernel.hpp"
#include "proto/ops/kernel.hpp"
#include "proto/ops/operations.hpp"
#include "proto/wire/model.hpp"

namespace gp {

class CapturedRun;
class CheckedJob;

// A record that has been copied out of the ring, or a job that the worker has made for itself.
class Job {
 public:
  static constexpr uint64_t kOutlivesWindow = UINT64_MAX;

  struct Launch {
    struct Argument {
      bool is_array;
      size_t index;  // into `operands`, or into `values`
      size_t bytes;
    };

    uint64_t kernel = 0;
    ops::LaunchShape shape{};
    bool only_variables = false;
    std::vector<Argument> arguments;
    std::vector<std::byte> values;
  };

  // As in wire::RunModel.
  struct ModelRun {
    uint64_t id = 0;
    uint64_t call = 0;
    wire::ModelStep step{};
    uint64_t staged_count = 0;
    std::vector<uint16_t> inputs, outputs;  // their positions
    CapturedRun* captured = nullptr;        // set if the job goes to a stream
  };

  // Once an undo copy is whole, and before the next job begins, the device stores `value` in pinned memory.
  struct Receipt {
    std::byte* on_device;  // null if nothing is to be stored
    uint64_t value;
  };

  // Reuses this job for another record, and marks it unchecked. Its vectors keep their memory.
  void reset(wire::Opcode new_opcode, uint64_t new_ticket);
  // Throws unless the operands suit the job, so that a backend that runs it touches only their elements. Each operand
  // must have passed Layout::check_within. From then on, only the operands' addresses and access may be changed.
  void check();
  // Throws the reason if the job was rejected, or kInternal if it has never passed check().
  CheckedJob checked() const;

  // Null unless the job is that operation.
  template <class Op>
  const Op* as() const {
    return opcode == wire::Opcode::kOperation ? std::get_if<Op>(&operation) : nullptr;
  }
  template <class Op>
  bool is() const {
    return as<Op>() != nullptr;
  }
  bool is_transfer() const { return opcode == wire::Opcode::kUpload || opcode == wire::Opcode::kDownload; }
  // A *custom* job runs what a client has brought: a kernel or a model. It may fault, and only timing tells its cost.
  bool is_custom() const {
    return opcode == wire::Opcode::kLaunch ||
           (opcode == wire::Opcode::kRunModel &&
            (model.step == wire::ModelStep::kRun || model.step == wire::ModelStep::kDescribe));
  }
  // The id of a custom job's kernel or model.
  uint64_t custom_id() const { return opcode == wire::Opcode::kLaunch ? launch.kernel : model.id; }
  // The operation's properties, or the defaults if the job is not an operation.
  ops::Properties properties() const {
    return opcode == wire::Opcode::kOperation ? ops::kAllProperties[operation.index()] : ops::Properties{};
  }

  // Where the value of one of a launch's arguments is.
  const std::byte* address_of(const Launch::Argument& argument) const {
    return argument.is_array ? reinterpret_cast<const std::byte*>(&operands[argument.index].data)
                             : launch.values.data() + argument.index;
  }

  // NOLINTBEGIN(misc-non-private-member-variables-in-classes)
  wire::Opcode opcode = wire::Opcode::kWait;
  uint64_t ticket = 0;
  size_t record_bytes = 0;
  bool flush = false;
  bool unwatched = false;
  std::optional<Error> rejected;  // why the record is not a valid job
  std::optional<Error> lost;      // why the job cannot run again, after the worker that began it has ended
  bool unread = false;            // nothing can observe the job's result
  bool urgent = false;            // the job's client is realtime
  bool risky = false;             // the job could end the worker: it is custom, or might reach the deadline
  bool on_trial = false;          // it runs again as a suspect, and no other risky job has started with it
  bool deterministic = false;     // the result must repeat to the last bit, even if that is slower
  uint64_t dies_after = 0;        // kAllocate: the ticket of the buffer's last use, or kOutlivesWindow
  // A job that can do its work in parts should ask for no more scratch than this.
  uint64_t most_scratch_bytes = UINT64_MAX;
  std::vector<Operand> operands;

  // The parameters, by opcode.
  ops::Operation operation;
  wire::Allocate buffer{};  // kFree has only the handle
  std::optional<wire::HostRef> reply;
  wire::HostRef host_ref{};
  std::byte* host = nullptr;
  std::byte* host_on_device = nullptr;  // null unless the host memory is pinned
  Launch launch;                        // kDropKernel has only the kernel
  ModelRun model;
  wire::Share share{};
  wire::Fork fork{};
  wire::Priority priority{};
  wire::Name name{};  // kOpen has `buffer` too

  // Only an undo copy has a receipt. An undo copy is a copy_job() between addresses that are multiples of 16.
  std::optional<Receipt> receipt;

  // Only the worker makes a job that has a fused kernel. An Elementwise job is then that kernel and nothing more. A
  // Reduce job's input is then contiguous and has no memory: its elements are the values of the kernel's last step.
  FusedKernel fused_kernel;
  // NOLINTEND(misc-non-private-member-variables-in-classes)

 private:
  bool is_checked_ = false;
};

template <class Op>
class Checked;

// Refers to a job that has passed its check. Only Job::checked() makes one.
class CheckedJob {
 public:
  const Job& operator*() const { return *job_; }
  const Job* operator->() const { return job_; }

  // Throws kInternal unless the job is that operation.
  template <class Op>
  Checked<Op> as() const {
    const Op* op = job_->as<Op>();
    if (op == nullptr) fail(Code::kInternal, "the job is not the operation that it was taken for");
    return {*this, *op};
  }

  // Calls `visitor` with the job as a Checked<Op>. Throws kInternal unless the job is an operation.
  template <class Visitor>
  decltype(auto) visit(const Visitor& visitor) const {
    return std::visit([&]<class Op>(const Op& /*op*/) { return visitor(as<Op>()); }, job_->operation);
  }

 private:
  friend class Job;
  explicit CheckedJob(const Job& job) : job_(&job) {}

  const Job* job_;
};

// A checked job of one operation. Each backend has a function that takes this, for every operation in the table.
template <class Op>
class Checked : public CheckedJob {
 public:
  const Op& op;
  const Operands operands;

 private:
  friend class CheckedJob;
  Checked(CheckedJob job, const Op& its_op) : CheckedJob(job), op(its_op), operands(job->operands) {}
};

inline CheckedJob Job::checked() const {
  if (rejected) throw Error(*rejected);
  if (!is_checked_) fail(Code::kInternal, "the job has not been checked");
  return CheckedJob(*this);
}

// Makes a checked job that copies bytes, for the worker's own use. The job needs no resource.
Job copy_job(std::byte* to, const std::byte* from, uint64_t bytes, uint64_t ticket);

// For a large elementwise copy that would be quicker as a tiled transpose, returns the input's fastest axis.
std::optional<size_t> transposed_axis(const Checked<ops::Elementwise>& job);

}  // namespace gp
