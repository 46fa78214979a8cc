// A C++ client's footprint, round trip and pinned transfers. Its peer is in_process.cpp.

#include <fstream>
#include <gpupool/gpupool.hpp>
#include <thread>

#include "bench/measure.hpp"

namespace {

using gpupool::Array;

void require(bool holds, const char* what) {
  if (!holds) throw std::runtime_error(what);
}

void footprint() {
  const Array a = Array::from(std::vector<float>(size_t{256} * 256, 1), {256, 256});
  require(gpupool::fftn(a).get<std::complex<float>>()[0].real() == 65536, "wrong FFT");
  require(gpupool::matmul(a, a).get<float>()[0] == 256, "wrong product");
  std::ifstream status("/proc/self/status");
  double kibibytes = 0;
  for (std::string word; status >> word;) {
    if (word == "VmHWM:") status >> kibibytes;
  }
  std::cout << "peak_resident_mib " << kibibytes / 1024 << '\n';
}

template <class... Pause>
void round_trip(const char* name, int count, const gpupool::Options& options, const Pause&... pause) {
  const gpupool::Client client(options);
  const gpupool::Kernel bump(bench::kKernelPtx, "bump", {.format = GPUPOOL_PTX}, client);
  const Array counter = Array::full(GPUPOOL_INT32, {}, 0, client);
  const auto call = [&] {
    bump({}, counter);
    counter.wait();
  };
  bench::report_median(name, count, call, pause...);
  require(counter.get<int32_t>()[0] == 2 * count, "a launch went missing");
}

void transfers() {
  const gpupool::HostBuffer<uint8_t> from(bench::kFrameBytes);
  const gpupool::HostBuffer<uint8_t> to(bench::kFrameBytes);
  for (size_t i = 0; i < from.size(); ++i) from[i] = i % 251;
  const Array frame = Array::empty(GPUPOOL_UINT8, {bench::kFrameBytes});
  bench::report_median("upload_us", bench::kTransfers, [&] { frame.upload_async(from).wait(); });
  bench::report_median("download_us", bench::kTransfers, [&] { frame.download_async(to).wait(); });
  require(std::ranges::equal(from, to), "the frame changed on its way");
}

}  // namespace

int main() {
  using namespace std::chrono_literals;
  try {
    footprint();
    round_trip("round_trip_us", bench::kRoundTrips, {});
    round_trip("client_sleeps_us", bench::kRoundTrips / 10, {.spin = 0us});
    round_trip("both_sleep_us", 200, {.spin = 0us}, [] { std::this_thread::sleep_for(2ms); });
    transfers();
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
