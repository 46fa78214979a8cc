// The types of a tensor's elements, by ONNX Runtime's numbers. Up to 23, a model's file has the same numbers.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <string_view>

#include "proto/base/dtype.hpp"
#include "proto/base/error.hpp"
#include "proto/base/layout.hpp"

namespace gp::onnx {

struct ElementType {
  std::string_view name;
  int64_t bits;
  std::optional<DType> dtype = std::nullopt;  // if an array can have such elements
};

inline constexpr int kFloatElement = 1, kStringElement = 8;

inline constexpr auto kElementTypes = std::to_array<ElementType>({
    {"undefined", 0},
    {"float", 32, DType::kFloat32},
    {"uint8", 8, DType::kUInt8},
    {"int8", 8, DType::kInt8},
    {"uint16", 16, DType::kUInt16},
    {"int16", 16, DType::kInt16},
    {"int32", 32, DType::kInt32},
    {"int64", 64, DType::kInt64},
    {"string", 0},
    {"bool", 8, DType::kBool},
    {"float16", 16, DType::kFloat16},
    {"double", 64, DType::kFloat64},
    {"uint32", 32, DType::kUInt32},
    {"uint64", 64, DType::kUInt64},
    {"complex64", 64, DType::kComplex64},
    {"complex128", 128, DType::kComplex128},
    {"bfloat16", 16},
    {"float8e4m3fn", 8},
    {"float8e4m3fnuz", 8},
    {"float8e5m2", 8},
    {"float8e5m2fnuz", 8},
    {"uint4", 4},
    {"int4", 4},
    {"float4e2m1", 4},
    {"uint2", 2},
    {"int2", 2},
    {"float8e8m0", 8},
});

inline const ElementType& element_type(int64_t number) {
  if (number < 0 || number >= std::ssize(kElementTypes)) {
    fail(Code::kUnsupported, "gpupool does not know the ONNX element type ", number);
  }
  return kElementTypes[number];
}

// The runtime's number for the element type that has this number in a model's file.
inline int64_t from_file_number(int64_t number) {
  return number == 24 ? 26 : number == 25 || number == 26 ? number - 1 : number;
}

inline int64_t to_file_number(int64_t number) {
  return number == 26 ? 24 : number == 24 || number == 25 ? number + 1 : number;
}

inline int element_number_of(DType dtype) {
  return static_cast<int>(std::ranges::find(kElementTypes, dtype, &ElementType::dtype) - kElementTypes.begin());
}

// The size of a tensor's data. Throws if the shape is not valid.
inline uint64_t tensor_bytes(const ElementType& type, const Dims& shape) {
  return (static_cast<uint64_t>(checked_count(shape)) * type.bits + 7) / 8;
}

// From a repeated field of a message.
template <class Numbers>
Dims dims_of(const Numbers& numbers) {
  return Dims(std::span(numbers.data(), numbers.size()));
}

}  // namespace gp::onnx
