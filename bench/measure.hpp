// What the two C++ benchmarks share, so that they time the same work in the same way.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <iostream>
#include <string_view>
#include <vector>

namespace bench {

inline constexpr size_t kFrameBytes = size_t{1920} * 1080 * 3;
inline constexpr int kRoundTrips = 20'000;
inline constexpr int kTransfers = 500;

// Adds one to an integer.
inline constexpr const char* kKernelPtx = R"(
  .version 7.0
  .target sm_75
  .address_size 64
  .visible .entry bump(.param .u64 counter) {
    .reg .b32 %value;
    .reg .b64 %address;
    ld.param.u64 %address, [counter];
    ld.global.u32 %value, [%address];
    add.u32 %value, %value, 1;
    st.global.u32 [%address], %value;
    ret;
  })";

// Prints "name value", with the median time in microseconds of `count` calls. As many again come first, untimed;
// and `pause` comes before each, untimed too.
template <class Call, class Pause = void (*)()>
void report_median(std::string_view name, int count, const Call& call, const Pause& pause = [] {}) {
  using Clock = std::chrono::steady_clock;
  std::vector<double> times;
  for (int i = 0; i < 2 * count; ++i) {
    pause();
    const auto start = Clock::now();
    call();
    if (i >= count) times.push_back(std::chrono::duration<double, std::micro>(Clock::now() - start).count());
  }
  std::ranges::sort(times);
  std::cout << name << ' ' << times[times.size() / 2] << '\n';
}

}  // namespace bench
