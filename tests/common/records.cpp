#include "tests/common/records.hpp"

#include <algorithm>

namespace gp::test {
namespace {

using wire::Access;

constexpr DType kF4 = DType::kFloat32;
constexpr DType kI8 = DType::kInt64;

// Every view is read and written.
template <class Op>
Record job_on(const Op& op, std::initializer_list<std::pair<DType, Dims>> operands) {
  wire::RecordBuilder builder(op);
  uint32_t slot = 0;
  for (const auto& [dtype, shape] : operands) {
    builder.view({slot++, 1}, Layout::contiguous(dtype, shape), Access::kReadWrite);
  }
  return bytes_of(builder);
}

using Records = std::vector<Record>;

// An operation that is added to the table has no samples until it gets a function here, and the tests do not compile.
Records samples(ops::Elementwise /*op*/) {
  return {job(kAdd, {{0, {2, 3}}, {1, {2, 3}}, {2, {2, 3}}}),
          job(ops::Elementwise{ops::Function::kClip, kF4, 6}, {{0, {2, 3}}, {1, {2, 3}}})};
}
Records samples(ops::Fft op) { return {job(op, {{0, {2, 3, 3}}, {1, {2, 3, 4}}}, Access::kWrite, DType::kComplex64)}; }
Records samples(ops::Gemm op) { return {job(op, {{0, {2, 3, 4}}, {1, {2, 3, 5}}, {2, {2, 5, 4}}})}; }
Records samples(ops::Gemv op) { return {job(op, {{0, {3}}, {1, {3, 5}}, {2, {5}}})}; }
Records samples(ops::Axpy op) { return {job(op, {{0, {3}}, {1, {3}}}, Access::kReadWrite)}; }
Records samples(ops::Scal op) { return {job(op, {{0, {3}}}, Access::kReadWrite)}; }
Records samples(ops::Dot op) { return {job(op, {{0, {}}, {1, {3}}, {2, {3}}})}; }
Records samples(ops::Nrm2 op) { return {job(op, {{0, {}}, {1, {3}}})}; }
Records samples(ops::Reduce /*op*/) { return {job(ops::Reduce{kAdd.function, kF4}, {{0, {2, 1, 3}}, {1, {2, 5, 3}}})}; }
Records samples(ops::Scan /*op*/) { return {job(ops::Scan{kAdd.function, kF4}, {{0, {2, 5, 3}}, {1, {2, 5, 3}}})}; }
Records samples(ops::Sort op) { return {job_on(op, {{kF4, {2, 5}}, {kF4, {2, 5}}, {kI8, {2, 5}}})}; }
Records samples(ops::Nonzero op) { return {job_on(op, {{kI8, {3}}, {DType::kInt32, {7}}})}; }
Records samples(ops::Search op) { return {job(op, {{0, {3}}, {1, {3}}, {2, {7}}}, Access::kWrite, kI8)}; }
Records samples(ops::Gather op) { return {job_on(op, {{kF4, {2, 3}}, {kI8, {2, 3}}, {kF4, {2, 3, 4}}})}; }
Records samples(ops::Scatter /*op*/) {
  return {job_on(ops::Scatter{kAdd.function}, {{kF4, {3}}, {kI8, {3}}, {kF4, {3, 4}}})};
}
Records samples(ops::Generate op) {
  op.sequence.stream = 1;  // so that the record has all of the parameters, for a fuzzer to change
  return {job(op, {{0, {5}}})};
}
Records samples(ops::Solver /*op*/) {
  return {job_on(ops::Solver{ops::Factorisation::kSvd, 1, 0},
                 {{kF4, {2, 2, 3}}, {kF4, {2, 2}}, {kF4, {2, 2, 3}}, {kF4, {2, 2, 2}}}),
          job_on(ops::Solver{ops::Factorisation::kLu, 0, 0}, {{kF4, {2, 3, 3}}, {DType::kInt32, {2, 3}}})};
}
Records samples(ops::ImageFilter op) {
  op.settings = {ops::Filter::Kind::kRank, {}, 0, 2, {1, 0}, {1, 0}};
  return {job(op, {{0, {4, 5}}, {1, {4, 5}}, {2, {3, 2}}})};
}
Records samples(ops::Resample op) {
  op.settings = {ops::Sampling::Kernel::kKeys, {}, 2, 1, 0, 0, 255};
  const auto in_dtype = [&](DType dtype) {
    return job_on(op, {{dtype, {3, 4, 2}}, {dtype, {5, 2, 2}}, {DType::kFloat64, {2, 3}}});
  };
  return {in_dtype(kF4), in_dtype(DType::kUInt8)};
}
Records samples(ops::Convolution op) {
  using enum ops::Convolution::Pass;
  op = {.stride = {1, 2, 1}, .padding = {1, 0, 0}, .groups = 2};
  const auto in_pass = [&](ops::Convolution::Pass pass, Views operands) {
    op.pass = pass;
    return job(op, operands);
  };
  return {in_pass(kForward, {{0, {1, 2, 5, 2}}, {1, {1, 4, 4, 5}}, {2, {2, 2, 2, 3}}}),
          in_pass(kInputGradient, {{0, {1, 4, 4}}, {1, {2, 2, 2}}, {2, {1, 2, 5}}}),
          in_pass(kWeightGradient, {{0, {2, 2, 2, 3, 1}}, {1, {1, 4, 4, 5, 2}}, {2, {1, 2, 5, 2, 2}}})};
}

Records samples(ops::Pool /*op*/) {
  using enum ops::PoolKind;
  return {job(ops::Pool{.kind = kAverage, .rounds_up = 1, .size = {3, 2}, .stride = {2, 1}, .padding = {1, 0}},
              {{0, {2, 3, 4}}, {1, {2, 4, 5}}}),
          job(ops::Pool{.kind = kIndexOfMaximum, .size = {2}, .dilation = {3, 1, 1}}, {{0, {2, 4}}, {1, {2, 7}}},
              Access::kWrite, kI8),
          job(ops::Pool{.is_adaptive = 1}, {{0, {1, 2, 3, 2}}, {1, {1, 3, 2, 5}}})};
}
Records samples(ops::Normalise /*op*/) {
  using enum ops::Normalise::Statistics;
  const Dims shape{2, 3, 2, 4};
  return {job(ops::Normalise{kOfEachSample, 1, 1, {}, 1e-5}, {{0, shape}, {1, shape}, {2, {3, 2}}, {3, {3, 2}}}),
          job_on(ops::Normalise{kOfTheBatch}, {{kF4, shape}, {kF4, shape}, {kF4, {3}}, {kF4, {3}}})};
}
Records samples(ops::Attention /*op*/) {
  const std::pair heads{DType::kFloat16, Dims{2, 1, 3, 8}};
  return {job_on(ops::Attention{0.5, 1}, {heads, heads, heads, heads})};
}
Records samples(ops::Softmax /*op*/) { return {job(ops::Softmax{1}, {{0, {2, 5, 3}}, {1, {2, 5, 3}}})}; }
Records samples(ops::SmallSolver /*op*/) {
  using enum ops::Factorisation;
  const std::pair squares{kF4, Dims{2, 3, 3}};
  const std::pair columns{kF4, Dims{2, 3, 2}};
  const std::pair failures{kI8, Dims{2}};
  return {job_on(ops::SmallSolver{kCholesky}, {squares, squares, failures}),
          job_on(ops::SmallSolver{kLu}, {squares, squares, {DType::kInt32, {2, 3}}}),
          job_on(ops::SmallSolver{kSolve}, {columns, squares, failures, columns}),
          job_on(ops::SmallSolver{kQr}, {columns, columns, squares})};
}
Records samples(ops::Jacobi /*op*/) {
  using enum ops::Factorisation;
  const std::pair values{kF4, Dims{2, 2}};
  const std::pair squares{kF4, Dims{2, 2, 2}};
  const std::pair tall{kF4, Dims{2, 3, 2}};
  const std::pair failures{kI8, Dims{2}};
  return {job_on(ops::Jacobi{kSvd}, {values, tall, failures}),
          job_on(ops::Jacobi{kSvd, 1}, {values, tall, failures, squares, tall}),
          job_on(ops::Jacobi{kHermitianEig, 1}, {values, squares, failures, squares})};
}
Records samples(ops::Interpolation op) {
  const auto doubles = [](int64_t count) { return std::pair{DType::kFloat64, Dims{count}}; };
  return {job_on(op, {doubles(5), {kF4, {5}}, doubles(3), doubles(3), doubles(1), doubles(1)})};
}

}  // namespace

Job checked_job(const ops::Operation& operation, const std::vector<Layout>& layouts) {
  Job job;
  job.reset(wire::Opcode::kOperation, 0);
  job.operation = operation;
  uint32_t slot = 0;
  for (const Layout& layout : layouts) job.operands.push_back({layout, {slot++, 1}, Access::kReadWrite});
  job.check();
  return job;
}

std::vector<Record> sample_records() {
  Records all{job(wire::Opcode::kDownload, wire::Transfer{}, {{0, {4}}}, Access::kRead)};
  [&]<class... Ops>(std::type_identity<std::variant<Ops...>>) {
    (std::ranges::move(samples(Ops{}), std::back_inserter(all)), ...);
  }(std::type_identity<ops::Operation>());
  return all;
}

}  // namespace gp::test
