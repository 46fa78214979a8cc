// The worker's caches and device memory.

#include <future>
#include <thread>

#include "daemon/worker/memory/spare_blocks.hpp"
#include "tests/common/expect_error.hpp"

namespace gp {
namespace {

class Cache : public testing::Test {
 protected:
  std::shared_ptr<const Resource> get(const std::string& key, uint64_t bytes = 1) {
    auto resource = cache_.get(key, [&](const ResourceCache::Build& build) {
      built_ += key;
      build([bytes] {
        if (bytes == 0) fail(Code::kOutOfMemory, "no room");
        auto value = std::make_unique<Resource::Value>();
        value->held_bytes = bytes;
        return value;
      });
    });
    std::promise<void> idle;
    loader_thread_.post([&] { idle.set_value(); });
    idle.get_future().wait();
    return resource;
  }

  std::string built_;
  std::atomic<uint64_t> size_;
  ResourceCache cache_{loader_thread_, {2, 100}, size_};
  TaskThread loader_thread_{"loader"};
};

TEST_F(Cache, DropsTheLeastRecentlyUsed) {
  for (const char* key : {"a", "b", "a", "c", "a", "b"}) get(key);
  EXPECT_EQ(built_, "abcb");
  EXPECT_EQ(size_, 2);
}

TEST_F(Cache, IsBoundedInBytes) {
  get("a", 60);
  get("b", 60);
  EXPECT_EQ(size_, 1);
}

TEST_F(Cache, NeverDropsWhatIsInUse) {
  const auto held = get("a");
  for (const char* key : {"b", "c", "d"}) get(key);
  EXPECT_EQ(get("a"), held);
}

TEST_F(Cache, ForgetsAFailure) {
  EXPECT_TRUE(test::throws("no room", [&] { get("a", 0)->value(); }));
  EXPECT_EQ(get("a", 5)->value().held_bytes, 5);
}

class Memory : public testing::Test {
 protected:
  Block allocate(Heap& heap, uint64_t bytes) {
    for (;; std::this_thread::yield()) {
      if (const auto block = heap.allocate(bytes, UINT64_MAX, growth_)) return *block;
    }
  }

  std::atomic<uint64_t> unused_;
  TaskThread loader_thread_{"loader"};
  ResourceCache cache_{loader_thread_, {}, unused_};
  std::unique_ptr<Backend> backend_ =
      create_backend(0, {loader_thread_, cache_, cache_, cache_, cache_, {}, {}, {}, {}, {}, {}});
  uint64_t slabs_made_ = 0;
  SlabPool pool_{*backend_, {[this](os::Descriptor, uint64_t) { return ++slabs_made_; }, [](uint64_t) {}}, 64 * kMiB};
  Heap heap_{pool_, 1};
  Heap::Growth growth_;
};

TEST_F(Memory, AReleasedBlockWaitsForItsTicket) {
  const os::Mapping ledger(Ledger::create());
  SpareBlocks spares(ledger.as<Ledger>(), heap_);
  const Block first = allocate(heap_, kKiB);
  spares.release(first, 10);
  spares.retire(9);
  EXPECT_NE(allocate(heap_, kKiB).data, first.data);
  spares.retire(10);
  EXPECT_EQ(allocate(heap_, kKiB).data, first.data);
}

TEST_F(Memory, ABlockThatAnUnfencedJobHasReadIsNotReused) {
  const os::Mapping ledger(Ledger::create());
  SpareBlocks spares(ledger.as<Ledger>(), heap_);
  spares.add(allocate(heap_, kKiB), 10, true);
  EXPECT_FALSE(spares.take(kKiB));
  spares.fenced();
  EXPECT_TRUE(spares.take(kKiB));
}

TEST_F(Memory, SparesAreTakenInTheSameOrderHoweverTheyWereGivenBack) {
  const os::Mapping ledger(Ledger::create());
  SpareBlocks spares(ledger.as<Ledger>(), heap_);
  const std::array blocks{allocate(heap_, kKiB), allocate(heap_, kKiB), allocate(heap_, kKiB)};
  std::array<size_t, 3> order{0, 1, 2};
  do {
    for (const size_t index : order) spares.add(blocks.at(index), 10, index == 1);
    spares.fenced();
    for (const Block& block : blocks) EXPECT_EQ(spares.take(kKiB).value_or(Block{}).data, block.data);
  } while (std::ranges::next_permutation(order).found);
}

TEST_F(Memory, SlabsGrowGeometrically) {
  for (int i = 0; i < 40; ++i) allocate(heap_, kMiB);
  EXPECT_EQ(slabs_made_, 12 + 4);  // of 2 and 4 MiB
}

TEST_F(Memory, SparesThatAreNotNeededStayUnused) {
  const std::array blocks{allocate(heap_, 2 * kMiB), allocate(heap_, 2 * kMiB)};
  for (const Block& block : blocks) heap_.free(block);
  for (int turn = 0; turn < 3; ++turn) {
    const Block block = allocate(heap_, 2 * kMiB);
    EXPECT_EQ(block.slab, blocks[1].slab);
    heap_.free(block);
  }
}

TEST_F(Memory, ASlabThatWasNotNeededAfterAllGoesBack) {
  allocate(heap_, kMiB);
  const Block second = allocate(heap_, kMiB);
  ASSERT_FALSE(heap_.allocate(kMiB, UINT64_MAX, growth_).has_value());
  heap_.free(second);
  EXPECT_EQ(allocate(heap_, kMiB).data, second.data);
  EXPECT_TRUE(pool_.take_back(1, kMiB));
}

TEST_F(Memory, AnotherClientGetsTheSameSlabZeroed) {
  const Block secret = allocate(heap_, kKiB);
  secret.data[0] = std::byte{7};
  heap_.free(secret);
  std::this_thread::sleep_for(100ms);  // for a moment its owner has first claim
  Heap other(pool_, 2);
  const Block reused = allocate(other, kKiB);
  EXPECT_EQ(reused.data, secret.data);
  EXPECT_EQ(reused.data[0], std::byte{0});
}

TEST_F(Memory, SparesMakeWayBeforeAnythingIsRefused) {
  heap_.free(allocate(heap_, 30 * kMiB));
  EXPECT_EQ(allocate(heap_, 50 * kMiB).bytes, 50 * kMiB);
  EXPECT_TRUE(test::throws("50 MiB of the device's 64 MiB", [&] { allocate(heap_, 20 * kMiB); }));
  EXPECT_EQ(allocate(heap_, 10 * kMiB).bytes, 10 * kMiB);
}

}  // namespace
}  // namespace gp
