#include "daemon/worker/intake/decode.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "proto/base/units.hpp"

namespace gp {
namespace {

using wire::Opcode;

class Reader {
 public:
  explicit Reader(std::span<const std::byte> bytes) : rest_(bytes) {}

  std::span<const std::byte> take(uint64_t bytes) {
    const uint64_t padded = round_up(bytes, 8);
    if (padded > rest_.size()) fail(Code::kInvalidValue, "the record is cut short");
    const auto taken = rest_.first(bytes);
    rest_ = rest_.subspan(padded);
    return taken;
  }

  template <class T>
  T read() {
    T value;
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
    return value;
  }

  void finish() const {
    if (!rest_.empty()) fail(Code::kInvalidValue, "the record has ", rest_.size(), " bytes too many");
  }

 private:
  std::span<const std::byte> rest_;
};

template <class Op>
void read_as(std::span<const std::byte> given, ops::Operation& operation) {
  std::array<std::byte, sizeof(Op)> bytes{};
  if (given.size() > bytes.size()) {
    fail(Code::kInvalidValue, "the record has ", given.size() - bytes.size(), " bytes too many");
  }
  std::ranges::copy(given, bytes.begin());
  operation = std::bit_cast<Op>(bytes);
}

void read_operation(size_t position, std::span<const std::byte> parameters, Job& job) {
  static constexpr auto kReaders = []<class... Ops>(std::type_identity<std::variant<Ops...>>) {
    return std::array{read_as<Ops>...};
  }(std::type_identity<ops::Operation>());
  if (position >= kReaders.size()) fail(Code::kUnsupported, "there is no operation ", position);
  kReaders[position](parameters, job.operation);
}

void read_launch(Reader& in, Job::Launch& out) {
  const auto params = in.read<wire::Launch>();
  out.kernel = params.kernel;
  out.shape = params.shape;
  out.only_variables = params.only_variables != 0;
  out.arguments.clear();
  out.values.clear();
  size_t arrays = 0;
  for (uint32_t i = 0; i < params.argument_count; ++i) {
    const auto argument = in.read<wire::Argument>();
    if (argument.is_array != 0) {
      out.arguments.push_back({true, arrays++, sizeof(void*)});
    } else {
      const auto value = in.take(argument.bytes);
      out.arguments.push_back({false, out.values.size(), value.size()});
      out.values.insert(out.values.end(), value.begin(), value.end());
    }
  }
}

void read_model_run(Reader& in, Job::ModelRun& out) {
  const auto params = in.read<wire::RunModel>();
  out.id = params.model;
  out.call = params.call;
  out.step = params.step;
  out.captured = nullptr;
  out.staged_count = params.staged_count;
  for (const auto& [positions, count] :
       {std::pair{&out.inputs, params.input_count}, {&out.outputs, params.output_count}}) {
    const auto bytes = in.take(count * sizeof(uint16_t));
    positions->resize(count);
    std::ranges::copy(bytes, std::as_writable_bytes(std::span(*positions)).begin());
  }
}

void check_passing(wire::Passing passing, wire::Passing last) {
  if (passing > last) fail(Code::kInvalidValue, static_cast<unsigned>(passing), " is no way of passing this buffer");
}

// A sharing record ends its window, because other clients wait for it, and it changes who can observe a buffer.
void read_sharing(Reader& in, Job& job) {
  job.flush = true;
  if (job.opcode == Opcode::kFork) {
    job.fork = in.read<wire::Fork>();
    return;
  }
  if (job.opcode == Opcode::kShare) {
    job.share = in.read<wire::Share>();
    check_passing(job.share.passing, wire::Passing::kMemory);
    return;
  }
  if (job.opcode == Opcode::kOpen) job.buffer = in.read<wire::Allocate>();
  job.name = in.read<wire::Name>();
  check_passing(job.name.passing, job.opcode == Opcode::kOpen ? wire::Passing::kInherited : wire::Passing::kMemory);
}

void read_parameters(const wire::RecordHeader& header, std::span<const std::byte> parameters, Job& job) {
  if (job.opcode >= Opcode::kUnknown)
    fail(Code::kUnsupported, "there is no opcode ", static_cast<unsigned>(job.opcode));
  Reader in(parameters);
  switch (job.opcode) {
    case Opcode::kAllocate: job.buffer = in.read<wire::Allocate>(); break;
    case Opcode::kFree: job.buffer.handle = in.read<wire::Handle>(); break;
    case Opcode::kUpload:
    case Opcode::kDownload:
    case Opcode::kWait: {
      const auto transfer = in.read<wire::Transfer>();
      job.host_ref = transfer.data;
      if (job.opcode != Opcode::kUpload) job.reply = transfer.reply;
      break;
    }
    case Opcode::kOperation: return read_operation(header.operation, parameters, job);
    case Opcode::kLaunch: read_launch(in, job.launch); break;
    case Opcode::kRunModel: read_model_run(in, job.model); break;
    case Opcode::kDropKernel: job.launch.kernel = in.read<uint64_t>(); break;
    case Opcode::kShare:
    case Opcode::kFork:
    case Opcode::kOpen:
    case Opcode::kWithdraw: read_sharing(in, job); break;
    case Opcode::kPrioritise: job.priority = in.read<wire::Priority>(); break;
    // This record ends its window. An array that is freed after it must have a block to leave as a spare, so the array
    // must not be fused away beforehand.
    case Opcode::kReleaseSpares: job.flush = true; break;
    case Opcode::kTrim:
    case Opcode::kUnknown: break;
  }
  in.finish();
}

void read_view(Reader& in, Job& job) {
  const auto view = in.read<wire::ViewHeader>();
  if (view.rank > kMaxRank) fail(Code::kInvalidValue, "rank ", view.rank, " is past the limit of ", kMaxRank);
  if (view.access < wire::Access::kRead || view.access > wire::Access::kReadWrite) {
    fail(Code::kInvalidValue, "a view is marked neither read nor written");
  }
  Operand& operand = job.operands.emplace_back();
  operand.handle = view.handle;
  operand.access = view.access;
  operand.offset_bytes = view.offset_bytes;
  for (Dims* dims : {&operand.shape, &operand.strides}) {
    for (uint32_t axis = 0; axis < view.rank; ++axis) dims->push_back(in.read<int64_t>());
  }
  operand.dtype = checked_dtype(view.dtype);
  operand.check_within(kMaxBytes);
}

}  // namespace

void decode(std::span<const std::byte> record, uint64_t ticket, Job& job) {
  Reader in(record);
  const auto header = in.read<wire::RecordHeader>();
  job.reset(header.opcode, ticket);
  job.record_bytes = record.size();
  job.flush = (header.flags & wire::RecordHeader::kFlush) != 0;
  job.unwatched = (header.flags & wire::RecordHeader::kUnwatched) != 0;
  bool has_parameters = false;
  try {
    read_parameters(header, in.take(header.param_bytes), job);
    has_parameters = true;
    if (header.view_count > ops::kMaxViews) {
      fail(Code::kInvalidValue, "the record has too many views");
    }
    for (uint32_t i = 0; i < header.view_count; ++i) read_view(in, job);
    in.finish();
    job.check();
  } catch (const Error& error) {
    job.rejected = error;
    // `job.operation` is left from an earlier record, whose name the error must not get.
    if (!has_parameters && job.opcode == Opcode::kOperation) job.opcode = Opcode::kUnknown;
  }
}

std::string_view job_name(const Job& job) {
  switch (job.opcode) {
    case Opcode::kAllocate: return "empty";
    case Opcode::kFree: return "free";
    case Opcode::kUpload: return "upload";
    case Opcode::kDownload: return "download";
    case Opcode::kWait: return "wait";
    case Opcode::kOperation: return std::visit([](const auto& op) { return op.name(); }, job.operation);
    case Opcode::kLaunch: return "kernel";
    case Opcode::kRunModel: return "model";
    case Opcode::kDropKernel: return "drop kernel";
    case Opcode::kTrim: return "trim";
    case Opcode::kShare: return "share";
    case Opcode::kFork: return "fork";
    case Opcode::kOpen: return "open";
    case Opcode::kWithdraw: return "release";
    case Opcode::kPrioritise: return "priority";
    case Opcode::kReleaseSpares: return "release spares";
    case Opcode::kUnknown: break;
  }
  return "record";
}

}  // namespace gp
