// A GPU's worker moves small aligned blocks with a kernel, and others with the driver. These sizes and offsets lie on
// both sides of that choice. The asynchronous calls use the very addresses they are given, with no copy between.

#include <gtest/gtest.h>

#include <algorithm>
#include <gpupool/gpupool.hpp>
#include <random>
#include <span>

#include "tests/common/daemon.hpp"

namespace gpupool {
namespace {

constexpr int64_t kBytes = int64_t{256} * 1024;
constexpr int64_t kMostCarried = int64_t{192} * 1024;

// -1 if there is none.
int64_t first_difference(std::span<const uint8_t> found, std::span<const uint8_t> wanted) {
  const auto place = std::ranges::mismatch(found, wanted).in1;
  return place == found.end() ? -1 : place - found.begin();
}

TEST(Transfers, OfAnySizeAndAlignmentMoveTheirOwnBytesAndNoOthers) {
  const gp::test::Daemon daemon({"--eager"});
  const Client client(Options{.socket = daemon.socket(), .backend = gp::test::backend(), .autostart = false});
  const Array array = Array::full(GPUPOOL_UINT8, {kBytes}, 0, client);
  const HostBuffer<uint8_t> host(kBytes, client);
  std::vector<uint8_t> on_device(kBytes);
  std::mt19937 random(gp::test::seed());
  const auto scramble_host = [&] { std::ranges::generate(host, [&] { return static_cast<uint8_t>(random()); }); };

  for (const int64_t size :
       std::initializer_list<int64_t>{1, 15, 16, 17, 4097, 100'015, kMostCarried - 1, kMostCarried, kMostCarried + 1}) {
    for (const auto& [there, here] : {std::pair{0, 0}, {16, 48}, {1, 0}, {0, 8}}) {
      SCOPED_TRACE(testing::Message() << size << " bytes, at " << there << " on the device and " << here << " here");
      const Array part = array.slice(0, there, size);

      scramble_host();
      part.upload_async(host, here).wait();
      std::copy_n(host.begin() + here, size, on_device.begin() + there);
      ASSERT_EQ(first_difference(array.get<uint8_t>(), on_device), -1);

      scramble_host();
      std::vector<uint8_t> on_host(host.begin(), host.end());
      std::copy_n(on_device.begin() + there, size, on_host.begin() + here);
      part.download_async(host, here).wait();
      ASSERT_EQ(first_difference(host, on_host), -1);
    }
  }
}

}  // namespace
}  // namespace gpupool
