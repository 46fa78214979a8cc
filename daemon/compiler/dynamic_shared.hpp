#pragma once

#include <string>

namespace gp {

// C++ has no counterpart of `extern __shared__ T name[];`. Rewrites each as a pointer to the CPU prelude's dynamic
// shared memory, and keeps every line where it is.
std::string rewrite_dynamic_shared(std::string source);

}  // namespace gp
