#include "client/src/known_ranges.hpp"

#include <gtest/gtest.h>

#include "tests/common/records.hpp"

namespace gp::client {
namespace {

constexpr wire::Handle kWritten{0, 1};
constexpr wire::Handle kRead{1, 1};
constexpr Range kRange{2, 5};

class Ranges : public testing::Test {
 protected:
  Ranges() {
    for (const wire::Handle handle : {kWritten, kRead}) ranges_.note_new_buffer(handle, false);
  }

  void add_at(uint64_t ticket) {
    ranges_.note_job(test::job(test::kAdd, {{kWritten.slot, {4}}, {kRead.slot, {4}}, {kRead.slot, {4}}}), ticket);
  }

  KnownRanges ranges_;
  const Layout view_ = Layout::contiguous(DType::kInt32, {4});
};

TEST_F(Ranges, AJobDropsOnlyThoseOfTheBuffersThatItWrites) {
  for (const wire::Handle handle : {kWritten, kRead}) ranges_.remember(handle, view_, kRange, 10);
  add_at(20);
  EXPECT_EQ(ranges_.find(kWritten, view_), std::nullopt);
  EXPECT_EQ(ranges_.find(kRead, view_), kRange);
}

TEST_F(Ranges, OneThatWasMeasuredBeforeTheLastWriteIsIgnored) {
  add_at(20);
  ranges_.remember(kWritten, view_, kRange, 19);
  EXPECT_EQ(ranges_.find(kWritten, view_), std::nullopt);
  ranges_.remember(kWritten, view_, kRange, 20);
  EXPECT_EQ(ranges_.find(kWritten, view_), kRange);
}

TEST_F(Ranges, MemoryThatOtherProcessesCanWriteHasNoneEvenAfterAnOwnWrite) {
  ranges_.note_new_buffer(kWritten, true);
  add_at(20);
  ranges_.remember(kWritten, view_, kRange, 20);
  EXPECT_EQ(ranges_.find(kWritten, view_), std::nullopt);
}

TEST_F(Ranges, OnlyTheLatestViewsOfABufferAreKept) {
  const auto element = [](int64_t position) { return Layout{DType::kInt32, 4 * position, {}, {}}; };
  for (int64_t position = 0; position < 100; ++position) ranges_.remember(kRead, element(position), kRange, 10);
  EXPECT_EQ(ranges_.find(kRead, element(0)), std::nullopt);
  EXPECT_EQ(ranges_.find(kRead, element(99)), kRange);
}

}  // namespace
}  // namespace gp::client
