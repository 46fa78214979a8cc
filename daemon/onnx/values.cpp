#include "daemon/onnx/values.hpp"

#include <cstring>

#include "daemon/onnx/element_types.hpp"
#include "daemon/onnx/onnx.pb.h"
#include "daemon/onnx/session.hpp"
#include "proto/wire/model.hpp"

namespace gp::onnx {
namespace {

using wire::EncodedKind;

// The deepest value that the runtime takes is a sequence of maps of tensors.
constexpr int kMostDepth = 2;

// The C API cannot make an empty sequence, so a model of one operator makes it.
Value empty_sequence(const Runtime& runtime, int64_t element) {
  constexpr int kIntegerAttribute = 2;
  ModelFile model;
  model.set_ir_version(7);
  model.add_opset_import()->set_version(13);
  Graph& graph = *model.mutable_graph();
  graph.set_name("empty");
  graph.add_output()->set_name("sequence");
  Node& node = *graph.add_node();
  node.set_op_type("SequenceEmpty");
  node.add_output("sequence");
  Attribute& dtype = *node.add_attribute();
  dtype.set_name("dtype");
  dtype.set_type(kIntegerAttribute);
  dtype.set_i(to_file_number(element));

  const std::string bytes = model.SerializeAsString();
  const Session::Output output{"sequence", nullptr, runtime.host_memory()};
  return std::move(Session::on_host(runtime, bytes).run({}, {&output, 1}, nullptr).front());
}

// Some versions of the runtime, such as 1.30, take the element type by its number in a model's file here.
Value allocate_on_host(const Runtime& runtime, int64_t element, const Dims& shape) {
  const Api& api = runtime.api();
  const auto allocate = [&](int64_t number, const Dims& lengths) {
    return runtime.make(api.ReleaseValue, api.CreateTensorAsOrtValue, runtime.host_allocator(), lengths.data(),
                        lengths.size(), static_cast<int>(number));
  };
  if (element == to_file_number(element)) return allocate(element, shape);
  const Value trial = allocate(to_file_number(element), {1});
  const auto info = runtime.make(api.ReleaseTensorTypeAndShapeInfo, api.GetTensorTypeAndShape, trial.get());
  const bool takes_file_numbers = runtime.get<int>(api.GetTensorElementType, info.get()) == element;
  return allocate(takes_file_numbers ? to_file_number(element) : element, shape);
}

class Decoder {
 public:
  Decoder(const Runtime& runtime, std::string_view encoded) : runtime_(runtime), api_(runtime.api()), rest_(encoded) {}

  Value value(int depth) {
    const int64_t kind = number();
    if (depth > kMostDepth) refuse("it is nested too deeply");
    if (kind == static_cast<int64_t>(EncodedKind::kTensor)) return tensor();
    if (kind == static_cast<int64_t>(EncodedKind::kMap)) return container(kMapKind, 2, depth);
    if (kind == static_cast<int64_t>(EncodedKind::kNone) && depth == 0) return {nullptr, api_.ReleaseValue};
    if (kind != static_cast<int64_t>(EncodedKind::kSequence)) refuse("its kind is unknown");
    const int64_t element = number();
    const int64_t count = number();
    return count == 0 ? empty_sequence(runtime_, element) : container(kSequenceKind, count, depth);
  }

  void finish() const {
    if (!rest_.empty()) refuse("it has bytes too many");
  }

 private:
  [[noreturn]] static void refuse(const char* why) {
    fail(Code::kInvalidValue, "an encoded input is malformed: ", why);
  }

  std::string_view take(uint64_t bytes) {
    if (bytes > rest_.size() || round_up(bytes, 8) > rest_.size()) refuse("it is cut short");
    const std::string_view taken = rest_.substr(0, bytes);
    rest_.remove_prefix(round_up(bytes, 8));
    return taken;
  }

  int64_t number() {
    int64_t value = 0;
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
    return value;
  }

  Value container(int kind, int64_t count, int depth) {
    std::vector<Value> parts;
    std::vector<const OrtValue*> plain;
    while (std::ssize(parts) < count) plain.push_back(parts.emplace_back(value(depth + 1)).get());
    return runtime_.make(api_.ReleaseValue, api_.CreateValue, plain.data(), plain.size(), kind);
  }

  // Each size is checked against the bytes that are left before anything is allocated.
  Value tensor() {
    const int64_t element = number();
    const ElementType& type = element_type(element);
    Dims shape;
    for (int64_t axes = number(); axes > 0; --axes) shape.push_back(number());
    if (element != kStringElement) {
      const std::string_view data = take(number());
      if (type.bits == 0 || data.size() != tensor_bytes(type, shape)) refuse("a tensor's data does not fit its shape");
      Value result = allocate_on_host(runtime_, element, shape);
      std::ranges::copy(std::as_bytes(std::span(data)), data_of(runtime_, result.get()));
      return result;
    }
    const auto count = static_cast<size_t>(checked_count(shape));
    if (count > rest_.size() / 8) refuse("it is cut short");
    Value result = allocate_on_host(runtime_, element, shape);
    for (size_t index = 0; index < count; ++index) {
      const std::string_view text = take(number());
      std::ranges::copy(
          text, runtime_.get<char*>(api_.GetResizedStringTensorElementBuffer, result.get(), index, text.size()));
    }
    return result;
  }

  const Runtime& runtime_;
  const Api& api_;
  std::string_view rest_;
};

class Encoder {
 public:
  Encoder(const Runtime& runtime, std::string& out) : runtime_(runtime), api_(runtime.api()), out_(out) {}

  void value(OrtValue* source) {
    if (runtime_.get<int>(api_.HasValue, source) == 0) return number(EncodedKind::kNone);
    const int kind = runtime_.get<int>(api_.GetValueType, source);
    if (kind == kTensorKind) return tensor(source);
    if (kind != kSequenceKind && kind != kMapKind) fail(Code::kUnsupported, "gpupool cannot pass a sparse tensor");
    const auto count = runtime_.get<size_t>(api_.GetValueCount, source);
    number(kind == kMapKind ? EncodedKind::kMap : EncodedKind::kSequence);
    if (kind == kSequenceKind) {
      number(0);
      number(count);
    }
    for (size_t index = 0; index < count; ++index) {
      value(runtime_.make(api_.ReleaseValue, api_.GetValue, source, static_cast<int>(index), runtime_.host_allocator())
                .get());
    }
  }

 private:
  void number(auto value) {
    const auto word = static_cast<int64_t>(value);
    out_.append(reinterpret_cast<const char*>(&word), sizeof word);
  }

  // Adds the length and the padding, and returns the room for the bytes.
  char* reserve(size_t bytes) {
    number(bytes);
    const size_t start = out_.size();
    out_.resize(start + round_up(bytes, 8));
    return out_.data() + start;
  }

  void tensor(OrtValue* source) {
    const auto info = runtime_.make(api_.ReleaseTensorTypeAndShapeInfo, api_.GetTensorTypeAndShape, source);
    const int element = runtime_.get<int>(api_.GetTensorElementType, info.get());
    const Dims shape = shape_of(runtime_, source);
    number(EncodedKind::kTensor);
    number(element);
    number(shape.size());
    for (const int64_t length : shape) number(length);
    if (element != kStringElement) {
      const uint64_t bytes = tensor_bytes(element_type(element), shape);
      std::copy_n(reinterpret_cast<const char*>(data_of(runtime_, source)), bytes, reserve(bytes));
      return;
    }
    const auto count = static_cast<size_t>(checked_count(shape));
    for (size_t index = 0; index < count; ++index) {
      const auto bytes = runtime_.get<size_t>(api_.GetStringTensorElementLength, source, index);
      runtime_.check(api_.GetStringTensorElement(source, bytes, index, reserve(bytes)));
    }
  }

  const Runtime& runtime_;
  const Api& api_;
  std::string& out_;
};

}  // namespace

Value wrap_array(const Runtime& runtime, const Layout& layout, std::byte* data, const OrtMemoryInfo* where) {
  const Api& api = runtime.api();
  return runtime.make(api.ReleaseValue, api.CreateTensorWithDataAsOrtValue, where, data,
                      static_cast<size_t>(layout.bytes()), layout.shape.data(), layout.rank(),
                      element_number_of(layout.dtype));
}

Value allocate_array(const Runtime& runtime, const Layout& layout, OrtAllocator* allocator) {
  const Api& api = runtime.api();
  return runtime.make(api.ReleaseValue, api.CreateTensorAsOrtValue, allocator, layout.shape.data(), layout.rank(),
                      element_number_of(layout.dtype));
}

Dims shape_of(const Runtime& runtime, const OrtValue* tensor) {
  const Api& api = runtime.api();
  const auto info = runtime.make(api.ReleaseTensorTypeAndShapeInfo, api.GetTensorTypeAndShape, tensor);
  Dims shape(runtime.get<size_t>(api.GetDimensionsCount, info.get()), 0);
  runtime.check(api.GetDimensions(info.get(), shape.data(), shape.size()));
  return shape;
}

std::byte* data_of(const Runtime& runtime, OrtValue* tensor) {
  return static_cast<std::byte*>(runtime.get<void*>(runtime.api().GetTensorMutableData, tensor));
}

Value decode_value(const Runtime& runtime, std::string_view encoded) {
  Decoder decoder(runtime, encoded);
  Value value = decoder.value(0);
  decoder.finish();
  return value;
}

std::string encode_value(const Runtime& runtime, OrtValue* value) {
  std::string encoded;
  Encoder(runtime, encoded).value(value);
  return encoded;
}

}  // namespace gp::onnx
