// New arrays whose elements the device works out. The C API's comments apply.
#pragma once

#include "client/src/array.hpp"
#include "client/src/scalar.hpp"
#include "proto/ops/sequence.hpp"

namespace gp::client {

Array generate(const std::shared_ptr<Session>& session, DType dtype, const Dims& shape, const ops::Sequence& sequence);

ops::Sequence range(const Scalar& first, const Scalar& step);
// `kind` is kUniform or kNormal.
ops::Sequence random_reals(ops::Sequence::Kind kind, DType dtype, uint64_t seed, uint64_t stream);
ops::Sequence random_integers(DType dtype, const Scalar& least, const Scalar& greatest, uint64_t seed, uint64_t stream);

// The int64s from `first`, in the same session as `beside`.
Array count_from(const Array& beside, int64_t first, int64_t count);

}  // namespace gp::client
