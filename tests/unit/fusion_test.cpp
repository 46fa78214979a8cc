// The Fuser's reasoning about layouts, against listing every element; and what it makes of some typical records.

#include <gtest/gtest.h>

#include <random>
#include <set>

#include "daemon/worker/execution/fuser.hpp"
#include "daemon/worker/execution/index_map.hpp"
#include "daemon/worker/intake/decode.hpp"
#include "daemon/worker/intake/job_window.hpp"
#include "proto/wire/record_builder.hpp"
#include "tests/common/daemon.hpp"

namespace gp {
namespace {

using wire::Opcode;
using Places = std::vector<int64_t>;
constexpr DType kItem = DType::kInt16;

Places places_of(const Layout& layout) {
  Places places{layout.offset_bytes};
  for (size_t axis = 0; axis < layout.rank(); ++axis) {
    Places inner;
    for (const int64_t start : places) {
      for (int64_t i = 0; i < layout.shape[axis]; ++i) inner.push_back(start + i * layout.strides[axis]);
    }
    places = inner;
  }
  return places;
}

class IndexMap : public testing::Test {
 protected:
  static constexpr int kRounds = 20'000;

  int64_t from(int64_t least, int64_t most) { return std::uniform_int_distribution(least, most)(random_); }

  Layout any_layout(DType dtype = kItem) {
    Layout layout{dtype, 0, {}, {}};
    for (int64_t axes = from(1, 3); axes > 0; --axes) layout.add_axis(from(1, 4), from(-3, 8) * itemsize(dtype));
    layout.offset_bytes = from(0, 6) * itemsize(dtype) - layout.extent().begin;
    simplify(layout);
    return layout;
  }

 private:
  std::mt19937 random_{test::seed()};
};

TEST_F(IndexMap, WhatIsSaidToBeApartIs) {
  int disjoint = 0;
  int one_to_one = 0;
  for (int round = 0; round < kRounds; ++round) {
    const Layout a = any_layout();
    const Layout b = any_layout(round % 2 == 0 ? kItem : DType::kInt8);
    std::multiset<int64_t> bytes;
    for (const int64_t place : places_of(a)) bytes.insert({place, place + 1});
    if (is_one_to_one(a)) {
      ++one_to_one;
      for (const int64_t place : bytes) ASSERT_EQ(bytes.count(place), 1);
    }
    if (are_disjoint(a, b)) {
      ++disjoint;
      for (const int64_t place : places_of(b)) ASSERT_FALSE(bytes.contains(place));
    }
  }
  EXPECT_GT(std::min(disjoint, one_to_one), kRounds / 20);
}

TEST_F(IndexMap, TracingBackFindsEachElementsSource) {
  int traced_through_axes = 0;
  for (int round = 0; round < kRounds; ++round) {
    const Layout source = any_layout(DType::kFloat32);
    const Layout written{kItem, from(0, 2) * 2, {source.count()}, {2}};
    const Layout read = any_layout();
    const auto traced = trace_back(read, written, source);
    if (!traced) continue;
    traced_through_axes += source.rank() > 1 && read.count() > 1 ? 1 : 0;
    const Places sources = places_of(source);
    Places wanted;
    for (const int64_t place : places_of(read)) wanted.push_back(sources.at((place - written.offset_bytes) / 2));
    ASSERT_EQ(places_of(*traced), wanted);
  }
  EXPECT_GT(traced_through_axes, kRounds / 100);
}

TEST_F(IndexMap, UnifyingKeepsEveryElementInItsPlace) {
  int refined = 0;
  for (int round = 0; round < kRounds; ++round) {
    const std::vector<Operand> before{{any_layout()}, {any_layout()}};
    std::vector<Operand> after = before;
    Dims shape;
    if (before[0].count() != before[1].count() || !unify(after, shape, 4)) continue;
    refined += before[0].shape != before[1].shape ? 1 : 0;
    for (const size_t i : {0, 1}) {
      ASSERT_EQ(after[i].shape, shape);
      ASSERT_EQ(places_of(after[i]), places_of(before[i]));
    }
  }
  EXPECT_GT(refined, kRounds / 500);
}

// Records on float32 buffers, numbered by slot.
class Fusing : public testing::Test {
 protected:
  struct View {
    uint32_t slot;
    Dims shape{6};
    Dims strides{4};
    int64_t offset_bytes = 0;
  };

  void allocate(uint32_t slot) {
    commit(wire::RecordBuilder(Opcode::kAllocate).param(wire::Allocate{{slot, 1}, 1024}));
  }
  void release(uint32_t slot) { commit(wire::RecordBuilder(Opcode::kFree).param(wire::Handle{slot, 1})); }
  void add(const View& out, const View& a, const View& b) {
    commit(wire::RecordBuilder(ops::Elementwise{kAdd, kFloat}), {out, a, b});
  }
  void generate(uint32_t slot, ops::Sequence::Kind kind = ops::Sequence::Kind::kNormal) {
    commit(wire::RecordBuilder(ops::Generate{{kind, 0, 0, 0, 0, 0, 0}}), {{slot}});
  }
  void sum(uint32_t out, uint32_t in) {
    commit(wire::RecordBuilder(ops::Reduce{kAdd, kFloat}), {{out, {1, 1, 1}, {4, 4, 4}}, {in, {1, 6, 1}, {24, 4, 4}}});
  }
  void transfer(Opcode opcode, uint32_t slot, uint64_t offset_bytes = 0) {
    commit(wire::RecordBuilder(opcode).param(wire::Transfer{{0, offset_bytes}, {}}), {{slot}},
           opcode == Opcode::kUpload ? wire::Access::kWrite : wire::Access::kRead);
  }

  // For each launch: "-" for a plain job, or a letter for each of a fused kernel's steps, with a capital if in the
  // arena.
  std::string launches(const Optimisations& optimisations = {}) {
    window_.seal();
    Fuser fuser(optimisations);
    std::string text;
    for (std::span<const Job> rest = window_.jobs(); !rest.empty();) {
      const auto [records, fused] = fuser.find(rest);
      for (const Job& job : rest.first(fused != nullptr ? 0 : records)) text += job.operands.empty() ? "" : "- ";
      rest = rest.subspan(records);
      if (fused == nullptr) continue;
      for (const FusedKernel::Step& step : fused->fused_kernel.steps) {
        using enum FusedKernel::Step::Kind;
        const bool on_host =
            (step.kind == kLoad || step.kind == kStore) && fused->fused_kernel.operands[step.index].on_host;
        text += (on_host ? "LK+SG" : "lk+sg")[static_cast<size_t>(step.kind)];
      }
      text += fused->is<ops::Reduce>() ? "r " : fused->fused_kernel.batchable ? "! " : " ";
    }
    return text;
  }

 private:
  static constexpr auto kAdd = ops::Function::kAdd;
  static constexpr auto kFloat = DType::kFloat32;

  void commit(wire::RecordBuilder record, std::initializer_list<View> views = {},
              wire::Access access = wire::Access::kWrite) {
    for (const auto& [slot, shape, strides, offset_bytes] : views) {
      record.view({slot, 1}, {DType::kFloat32, offset_bytes, shape, strides},
                  std::exchange(access, wire::Access::kRead));
    }
    Job& job = window_.next();
    decode(record.finish(), ++ticket_, job);
    ASSERT_FALSE(job.rejected.has_value());
    window_.commit();
  }

  JobWindow window_{[](wire::Handle) { return false; }};
  uint64_t ticket_ = 0;
};

constexpr Optimisations without(Optimisation which) { return {1U << static_cast<unsigned>(which)}; }

TEST_F(Fusing, OnlyWhatOutlivesTheFusedKernelIsStored) {
  allocate(1);
  add({1}, {0}, {0});
  allocate(2);
  add({2}, {1}, {0});
  release(1);
  allocate(3);
  add({3}, {2}, {2});
  EXPECT_EQ(launches(), "l++s+s ");
  EXPECT_EQ(launches(without(Optimisation::kFusion)), "- - - ");
}

TEST_F(Fusing, ATemporaryIsComputedThroughBroadcastsAndSlices) {
  allocate(1);
  add({1}, {0}, {0});
  add({2, {3, 5}, {20, 4}}, {1, {3, 5}, {8, 0}}, {1, {3, 5}, {0, -4}, 20});
  release(1);
  EXPECT_EQ(launches(), "l+l++s ");
}

TEST_F(Fusing, ASequenceIsComputedOnceWhereItIsReadWhole) {
  allocate(1);
  generate(1);
  add({2}, {1}, {1});
  release(1);
  EXPECT_EQ(launches(), "g+s ");
  EXPECT_EQ(launches(without(Optimisation::kFusion)), "- - ");
}

TEST_F(Fusing, ASequenceThatIsReadThroughAViewIsStored) {
  allocate(1);
  generate(1);
  add({2}, {1, {6}, {-4}, 20}, {0});
  release(1);
  EXPECT_EQ(launches(), "- - ");
}

TEST_F(Fusing, TheClockIsReadAtItsOwnTurn) {
  generate(1, ops::Sequence::Kind::kClock);
  add({2}, {1}, {1});
  EXPECT_EQ(launches(), "- - ");
}

TEST_F(Fusing, ALongLoopIsCutBetweenItsRounds) {
  constexpr uint32_t kSteps = 10;
  for (uint32_t first = 1; first < 8 * kSteps; first += kSteps) {
    for (uint32_t slot = first; slot < first + kSteps; ++slot) {
      allocate(slot);
      add({slot}, {slot == first ? 0 : slot - 1}, {0});
      if (slot != first) release(slot - 1);
    }
  }
  const std::string round = std::string(kSteps, '+') + "s";
  const std::string two_rounds = "l" + round + round;
  EXPECT_EQ(launches(), two_rounds + round + " " + two_rounds + round + " " + two_rounds + " ");
}

TEST_F(Fusing, LargeJobsShareALaunchOnlyIfTheyShareMemory) {
  const auto large = [](uint32_t slot) { return View{slot, {1 << 20}}; };
  add(large(1), large(0), large(0));
  add(large(3), large(2), large(2));
  add(large(4), large(2), large(2));
  add(large(6), large(5), large(5));
  add(large(8), large(7), large(7));
  add(large(9), large(6), large(8));
  EXPECT_EQ(launches(), "- l+s+s l+sl+s+s ");
}

TEST_F(Fusing, ChannelsOfOneImageShareALaunch) {
  for (const int64_t channel : {0, 1, 2}) add({1, {6}, {12}, 4 * channel}, {0}, {0});
  EXPECT_EQ(launches(), "l+s+s+s ");
}

TEST_F(Fusing, AWriteToWhatOtherElementsReadEndsTheFusedKernel) {
  add({0}, {0}, {0});
  add({0}, {0}, {0});
  add({1}, {0, {6}, {4}, 4}, {2});
  EXPECT_EQ(launches(), "l++s - ");
}

TEST_F(Fusing, SmallTransfersAreLoadsAndStores) {
  allocate(1);
  transfer(Opcode::kUpload, 1);
  add({2}, {1}, {1});
  release(1);
  transfer(Opcode::kDownload, 2, 128);
  EXPECT_EQ(launches(), "L+sS! ");
  EXPECT_EQ(launches(without(Optimisation::kDirect)), "- - - ");
}

TEST_F(Fusing, ADownloadDoesNotOverwriteWhatIsStillToBeUploaded) {
  transfer(Opcode::kUpload, 1);
  transfer(Opcode::kDownload, 2, 4);
  EXPECT_EQ(launches(), "Ls lS! ");
}

TEST_F(Fusing, AReductionTakesItsInputsFusedKernelUnlessResultsMustRepeat) {
  allocate(1);
  add({1}, {0}, {0});
  sum(2, 1);
  release(1);
  EXPECT_EQ(launches(), "l+r ");
  EXPECT_EQ(launches({.deterministic = true}), "- - ");
}

}  // namespace
}  // namespace gp
