#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <string_view>

namespace gp::test {

// For EXPECT_TRUE: whether `call` throws with `text` in its message.
inline testing::AssertionResult throws(std::string_view text, const std::function<void()>& call) {
  try {
    call();
  } catch (const std::exception& error) {
    if (std::string_view(error.what()).find(text) != std::string_view::npos) return testing::AssertionSuccess();
    return testing::AssertionFailure() << "it threw: " << error.what();
  }
  return testing::AssertionFailure() << "it did not throw";
}

}  // namespace gp::test
