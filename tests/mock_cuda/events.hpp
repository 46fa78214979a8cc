#pragma once

#include <cstdlib>
#include <fstream>
#include <string>

// Adds a line to the file MOCK_CUDA_EVENTS, for the test to read.
inline void note(const std::string& event) {
  if (const char* path = std::getenv("MOCK_CUDA_EVENTS")) {  // NOLINT(concurrency-mt-unsafe)
    std::ofstream(path, std::ios::app) << event + "\n";
  }
}
