// A job of every kind, each checked against the host's own arithmetic.
#pragma once

#include <gpupool/gpupool.hpp>
#include <span>

namespace gp::cli {

struct SelfTest {
  const char* topic;
  // Throws gpupool::Error if a job fails, and gp::Error if its result is wrong.
  void (*run)(const gpupool::Client& client);
};

std::span<const SelfTest> self_tests();

}  // namespace gp::cli
