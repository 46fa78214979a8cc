// The element types of arrays, their properties, and NumPy's rules for promotion.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

// One row per dtype: enumerator, NumPy's name, kind, and its storage type in proto/ops/numbers.hpp.
// The order is the wire's and the C API's: append only.
#define GP_DTYPES(ROW)                                 \
  ROW(kBool, "bool", kBool, Bool)                      \
  ROW(kInt8, "int8", kSigned, Int8)                    \
  ROW(kInt16, "int16", kSigned, Int16)                 \
  ROW(kInt32, "int32", kSigned, Int32)                 \
  ROW(kInt64, "int64", kSigned, Int64)                 \
  ROW(kUInt8, "uint8", kUnsigned, UInt8)               \
  ROW(kUInt16, "uint16", kUnsigned, UInt16)            \
  ROW(kUInt32, "uint32", kUnsigned, UInt32)            \
  ROW(kUInt64, "uint64", kUnsigned, UInt64)            \
  ROW(kFloat16, "float16", kFloat, Half)               \
  ROW(kFloat32, "float32", kFloat, Float32)            \
  ROW(kFloat64, "float64", kFloat, Float64)            \
  ROW(kComplex64, "complex64", kComplex, Complex64)    \
  ROW(kComplex128, "complex128", kComplex, Complex128) \
  ROW(kBFloat16, "bfloat16", kFloat, BFloat16)

#include "proto/ops/numbers.hpp"

namespace gp {

enum class DType : uint8_t {
#define GP_ROW(id, name, kind, Storage) id,
  GP_DTYPES(GP_ROW)
#undef GP_ROW
};

// In NumPy's order for "same_kind" casts: a value may move down this list, never up.
enum class Kind : uint8_t { kBool, kUnsigned, kSigned, kFloat, kComplex };

struct DTypeInfo {
  std::string_view name;
  Kind kind;
  int64_t itemsize;
  std::string_view storage;
};

inline constexpr std::array kDTypes{
#define GP_ROW(id, name, kind, Storage) DTypeInfo{name, Kind::kind, sizeof(ops::Storage), #Storage},
    GP_DTYPES(GP_ROW)
#undef GP_ROW
};

constexpr const DTypeInfo& info(DType dtype) { return kDTypes[static_cast<size_t>(dtype)]; }
constexpr int64_t itemsize(DType dtype) { return info(dtype).itemsize; }
constexpr Kind kind(DType dtype) { return info(dtype).kind; }
constexpr bool is_integer(DType dtype) { return kind(dtype) == Kind::kSigned || kind(dtype) == Kind::kUnsigned; }
constexpr bool is_complex(DType dtype) { return kind(dtype) == Kind::kComplex; }
constexpr bool is_inexact(DType dtype) { return kind(dtype) >= Kind::kFloat; }

// Whether the dtype is float16 or bfloat16. Both are computed in float32.
constexpr bool is_half(DType dtype) { return kind(dtype) == Kind::kFloat && itemsize(dtype) == 2; }

constexpr DType real_of(DType dtype) {
  return dtype == DType::kComplex64 ? DType::kFloat32 : dtype == DType::kComplex128 ? DType::kFloat64 : dtype;
}

inline void append(std::string& out, DType dtype) { out += info(dtype).name; }

// Throws unless `value` names a dtype.
DType checked_dtype(int64_t value);

// numpy.promote_types. NumPy has no bfloat16, which promotes as float16 does; the two together give float32.
DType promote(DType a, DType b);

// Calls `visitor` with a zero of the dtype's storage type.
template <class Visitor>
decltype(auto) visit(DType dtype, const Visitor& visitor) {
  switch (dtype) {
#define GP_ROW(id, name, kind, Storage) \
  case DType::id: return visitor(ops::Storage{});
    GP_DTYPES(GP_ROW)
#undef GP_ROW
  }
  return visitor(ops::Bool{});
}

}  // namespace gp
