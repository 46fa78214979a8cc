// Pinned host memory, for `pin_memory` and `non_blocking`.
#pragma once

#include <c10/core/Allocator.h>

namespace gpupool_torch {

c10::Allocator* pinned_allocator();
bool is_pinned(const void* address);

}  // namespace gpupool_torch
