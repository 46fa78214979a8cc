// numpy.linalg's factorisations, of stacks of matrices. The C API's comments apply.
#pragma once

#include <vector>

#include "client/src/array.hpp"

namespace gp::client {

Array cholesky(const Array& a, bool upper);
Array solve(const Array& a, const Array& b);
Array inverse(const Array& a);
Array determinant(const Array& a);
// Each gives its results in the C API's order, leaving out the vectors unless they are asked for.
std::vector<Array> log_determinant(const Array& a);
std::vector<Array> lu(const Array& a);
std::vector<Array> qr(const Array& a, bool complete);
std::vector<Array> svd(const Array& a, bool vectors, bool complete);
std::vector<Array> hermitian_eig(const Array& a, bool vectors, bool upper);
std::vector<Array> eig(const Array& a, bool vectors);

}  // namespace gp::client
