#include "client/src/kernel.hpp"

#include <algorithm>

#include "client/src/fork_guard.hpp"

namespace gp::client {
namespace {

using ops::Parameter;
using Form = Parameter::Form;

std::string describe(const Parameter& parameter) {
  const bool typed = parameter.dtype != Parameter::kNoDType;
  if (parameter.is_pointer()) return typed ? cat("a pointer to ", checked_dtype(parameter.dtype)) : "a pointer";
  return typed ? cat(checked_dtype(parameter.dtype)) : cat("a value of ", parameter.bytes, " bytes");
}

// Besides its own dtype, an array may be seen as integers of the other sign, or as its real and imaginary parts.
bool accepts(const Parameter& parameter, const Array& array) {
  if (parameter.form == Form::kUnknown) return parameter.bytes == sizeof(void*);
  if (!parameter.is_pointer() || parameter.dtype == Parameter::kNoDType) return parameter.is_pointer();
  const DType wanted = checked_dtype(parameter.dtype);
  if (is_integer(array.dtype) && itemsize(array.dtype) == 1)
    return array.offset_bytes % itemsize(wanted) == 0;  // storage
  return wanted == real_of(array.dtype) ||
         (is_integer(wanted) && !is_inexact(array.dtype) && itemsize(wanted) == itemsize(array.dtype));
}

// The dtype in which to pass the scalar, if it can be passed. A number is converted if the parameter's type is known
// and no lower in kind.
std::optional<DType> dtype_for(const Parameter& parameter, const Scalar& scalar) {
  if (parameter.is_pointer()) return std::nullopt;
  const DType given = dtype_of(scalar);
  if (parameter.dtype == Parameter::kNoDType)
    return itemsize(given) == parameter.bytes ? std::optional(given) : std::nullopt;
  const DType wanted = checked_dtype(parameter.dtype);
  const bool lower = is_inexact(given) && kind(wanted) < kind(given);
  return lower ? std::nullopt : std::optional(wanted);
}

void add_argument(wire::RecordBuilder& record, size_t index, const Parameter& parameter, const Argument& argument) {
  const auto refuse = [&](const auto&... given) {
    fail(Code::kInvalidType, "argument ", index, " is ", given..., ", but the parameter is ", describe(parameter));
  };
  if (argument.raw.data() != nullptr) {
    if (parameter.is_pointer() || argument.raw.size() != parameter.bytes)
      refuse("a struct of ", argument.raw.size(), " bytes");
    record.param(wire::Argument{0, parameter.bytes}).param_bytes(argument.raw.data(), parameter.bytes);
  } else if (const Array* array = argument.input.array) {
    if (!accepts(parameter, *array)) refuse("an array of ", array->dtype);
    record.param(wire::Argument{1, 0});
  } else if (const auto dtype = dtype_for(parameter, argument.input.scalar)) {
    check_fits(argument.input.scalar, *dtype);
    record.param(wire::Argument{0, parameter.bytes})
        .param_bytes(encode(argument.input.scalar, *dtype).bytes.data(), parameter.bytes);
  } else {
    refuse("a scalar of ", dtype_of(argument.input.scalar));
  }
}

// The daemon needs only the memory that the elements span. A layout of two axes can describe that span, and still leave
// the first element where it is.
Layout span_of(const Array& array) {
  const int64_t item = itemsize(array.dtype);
  if (array.is_contiguous()) return {array.dtype, array.offset_bytes, {array.count()}, {item}};
  const auto [begin, end] = array.extent();
  return {array.dtype, array.offset_bytes, {2, 2}, {begin - array.offset_bytes, end - item - array.offset_bytes}};
}

}  // namespace

struct Kernel::Registration {
  Registration(std::shared_ptr<Session> owner, const KernelSource& source) : session(std::move(owner)) {
    std::tie(id, signature) = session->ask([&](Control& control) { return control.add_kernel(source); });
  }
  Registration(const Registration&) = delete;
  Registration& operator=(const Registration&) = delete;
  ~Registration() { session->drop_kernel(id); }

  void submit_with_variables(wire::RecordBuilder& record) const {
    for (const auto& buffer : variables) {
      record.view(buffer->handle, Layout::contiguous(DType::kUInt8, {static_cast<int64_t>(buffer->bytes)}),
                  wire::Access::kReadWrite);
    }
    session->submit(record);
  }

  std::shared_ptr<Session> session;
  uint64_t id = 0;
  ops::Signature signature;
  std::vector<std::shared_ptr<const Buffer>> variables;  // as in the signature
};

Kernel::Kernel(std::shared_ptr<Client> client, KernelSource source)
    : client_(std::move(client)), source_(std::move(source)) {
  registration(client_->session()->device());
}

std::shared_ptr<const Kernel::Registration> Kernel::registration(uint32_t device) const {
  auto lock = ForkGuard::lock();
  auto known = registrations_[device];
  lock.unlock();
  if (known && known->session->seems_open()) return known;

  const std::shared_ptr<Module> module = client_->modules.find(source_);
  KernelSource numbered = source_;
  numbered.module = module->number();
  auto fresh = std::make_shared<Registration>(client_->session_on({device}), numbered);
  if (!fresh->signature.variables.empty()) {
    client_->modules.keep(source_, module);
    for (const ops::Variable& each : fresh->signature.variables)
      fresh->variables.push_back(module->buffer_of(each, fresh->session));
    wire::RecordBuilder record(wire::Opcode::kLaunch);
    fresh->submit_with_variables(record.param(wire::Launch{fresh->id, {}, 0, 1}));
  }
  lock.lock();
  const auto replaced = std::exchange(registrations_[device], fresh);
  lock.unlock();
  return fresh;
}

void Kernel::mark_read_only(size_t parameter) {
  const size_t count = registration(client_->session()->device())->signature.parameters.size();
  if (parameter >= count) fail(Code::kInvalidValue, "there is no parameter ", parameter, ": the kernel has ", count);
  read_only_.set(parameter);
}

void Kernel::launch(const ops::LaunchShape& shape, std::span<const Argument> arguments) const {
  const auto is_array = [](const Argument& each) { return each.input.array != nullptr; };
  if (const size_t count = std::ranges::count_if(arguments, is_array); count > ops::kMaxKernelArrays) {
    fail(Code::kInvalidValue, "a launch may take ", ops::kMaxKernelArrays, " arrays, but this one has ", count);
  }
  const auto first = std::ranges::find_if(arguments, is_array);
  const auto kernel =
      registration(first != arguments.end() ? first->input.array->session().device() : client_->session()->device());
  const auto& parameters = kernel->signature.parameters;
  kernel->signature.check_launch(shape, arguments.size());
  wire::RecordBuilder record(wire::Opcode::kLaunch);
  record.param(wire::Launch{kernel->id, shape, static_cast<uint16_t>(arguments.size()), 0});
  for (size_t i = 0; i < arguments.size(); ++i) add_argument(record, i, parameters[i], arguments[i]);

  for (size_t i = 0; i < arguments.size(); ++i) {
    const Array* array = arguments[i].input.array;
    if (array == nullptr || arguments[i].raw.data() != nullptr) continue;
    array->session().check_open();
    if (array->buffer->session != kernel->session) {
      fail(Code::kInvalidValue, "argument ", i, " belongs to another client or device");
    }
    const bool is_read_only = parameters[i].form == Form::kConstPointer || read_only_.test(i);
    record.view(array->buffer->handle, span_of(*array), is_read_only ? wire::Access::kRead : wire::Access::kReadWrite);
  }
  kernel->submit_with_variables(record);
}

ops::Signature Kernel::signature() const { return registration(client_->session()->device())->signature; }

Array Kernel::variable(const std::string& name) const {  // NOLINT(misc-no-recursion)
  const auto kernel = registration(client_->session()->device());
  const auto& variables = kernel->signature.variables;
  const auto found = std::ranges::find(variables, name, &ops::Variable::name);
  // The code may have a variable that this kernel does not use.
  if (found == variables.end() && source_.name != ops::kNoKernel) {
    return Kernel(client_, {source_.format, source_.code, std::string(ops::kNoKernel), source_.options}).variable(name);
  }
  if (found == variables.end()) {
    std::string names;
    for (const ops::Variable& each : variables) names += cat(names.empty() ? "" : ", ", printable(each.name));
    fail(Code::kInvalidValue, "the module has no variable '", printable(name), "'; it has ",
         names.empty() ? "none" : names);
  }
  return {Layout::contiguous(DType::kUInt8, {static_cast<int64_t>(found->bytes)}),
          kernel->variables[found - variables.begin()]};
}

}  // namespace gp::client
