#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <mutex>
#include <vector>

#include "proto/base/units.hpp"
#include "proto/wire/record.hpp"

namespace gp {

// Shares a device's time among the clients that have long work for it. What has been launched cannot be taken back, so
// clients launch in *turns*, of which few run at a time. The next turn goes to the client that has had the least time
// for its priority. Short work needs no turn. Thread-safe; only close() blocks.
class FairScheduler {
 public:
  // A turn that has lasted this long holds nobody back: it may be a kernel that leaves most of the device idle.
  static constexpr Duration kLongestTurn = 250ms;

  // One client's view of the scheduler. Each Member is used by one thread, and is destroyed only when none of its turns
  // is running.
  class Member {
   public:
    explicit Member(FairScheduler& fair_scheduler) : fair_scheduler_(fair_scheduler) {}
    Member(const Member&) = delete;
    Member& operator=(const Member&) = delete;
    ~Member();

    // Asks for a turn. If this returns false, ask again within a few milliseconds, or lose the place in the queue. Work
    // that is not `wide` leaves room on the device for others, so it is not charged, and waits only while the scheduler
    // is closed.
    bool enter(wire::Priority priority, Duration estimate, bool wide, Time now);
    // The client's oldest turn has ended. Returns how long it ran, or zero if its work was not wide.
    Duration leave(Time now);

   private:
    friend class FairScheduler;
    struct Turn {
      Time began;
      Duration estimate;
      double weight;  // 0 if the work is not wide
    };

    size_t recent_turns(Time now) const;

    FairScheduler& fair_scheduler_;
    std::deque<Turn> turns_;
    double used_ = 0;  // seconds of device time, divided by the priority's weight
    Time contends_until_;
    Time last_left_;
    bool listed_ = false;
  };

  // The device runs `width` wide jobs side by side.
  explicit FairScheduler(unsigned width) : width_(width) {}

  // Returns once no turn is running. None begins until open().
  void close();
  void open();

 private:
  bool is_next(const Member& member, bool urgent, Time now);

  const size_t width_;
  std::mutex mutex_;
  std::condition_variable emptied_;
  std::vector<Member*> contenders_;
  size_t turns_ = 0;
  bool closed_ = false;
  // The least `used_` of any contender. A client that has been away starts from here, so it earns no credit by idling.
  double least_used_ = 0;
  Time last_left_;
};

}  // namespace gp
