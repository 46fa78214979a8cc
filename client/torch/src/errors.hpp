// Turns gpupool's errors into PyTorch's.
#pragma once

#include <gpupool/core.hpp>

namespace gpupool_torch {

// Throws PyTorch's counterpart of the error, with a message that starts with `what`.
[[noreturn]] void throw_for_pytorch(const gpupool::Error& error, std::string_view what);

// Throws the exception that a signal handler or a warning has left in Python. Defined in module.cpp.
[[noreturn]] void throw_python_error();

// Wraps every call into gpupool that PyTorch starts.
template <class Body>
decltype(auto) translating_errors(std::string_view what, const Body& body) {
  try {
    return body();
  } catch (const gpupool::Error& error) {
    throw_for_pytorch(error, what);
  }
}

}  // namespace gpupool_torch
