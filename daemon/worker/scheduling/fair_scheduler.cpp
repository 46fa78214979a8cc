#include "daemon/worker/scheduling/fair_scheduler.hpp"

#include <algorithm>
#include <utility>

namespace gp {
namespace {

// One turn runs, and the next is ready behind it.
constexpr size_t kMostTurnsEach = 2;
constexpr Duration kKeepsPlace = 5ms;
// A client that waits for each result has no work ready just when its turn could come. The scheduler waits this long
// for its next job.
constexpr Duration kExpectedBack = 1ms;

double weight_of(wire::Priority priority) {
  return priority == wire::Priority::kRealtime ? 64 : priority == wire::Priority::kBatch ? 1 : 8;
}

double seconds(Duration duration) { return std::chrono::duration<double>(duration).count(); }

}  // namespace

FairScheduler::Member::~Member() {
  const std::scoped_lock lock(fair_scheduler_.mutex_);
  std::erase(fair_scheduler_.contenders_, this);
  fair_scheduler_.turns_ -= turns_.size();
  fair_scheduler_.emptied_.notify_all();
}

size_t FairScheduler::Member::recent_turns(Time now) const {
  return std::ranges::count_if(turns_,
                               [&](const Turn& turn) { return turn.weight != 0 && now < turn.began + kLongestTurn; });
}

bool FairScheduler::Member::enter(wire::Priority priority, Duration estimate, bool wide, Time now) {
  const std::scoped_lock lock(fair_scheduler_.mutex_);
  if (fair_scheduler_.closed_ || turns_.size() == kMostTurnsEach) return false;
  if (wide) {
    if (!std::exchange(listed_, true)) {
      fair_scheduler_.contenders_.push_back(this);
      used_ = std::max(used_, fair_scheduler_.least_used_);
    }
    contends_until_ = now + kKeepsPlace;
    if (!fair_scheduler_.is_next(*this, priority == wire::Priority::kRealtime, now)) return false;
    contends_until_ = now;
    used_ += seconds(estimate) / weight_of(priority);
  }
  turns_.push_back({now, estimate, wide ? weight_of(priority) : 0});
  ++fair_scheduler_.turns_;
  return true;
}

Duration FairScheduler::Member::leave(Time now) {
  const std::scoped_lock lock(fair_scheduler_.mutex_);
  const Turn turn = turns_.front();
  turns_.pop_front();
  if (--fair_scheduler_.turns_ == 0) fair_scheduler_.emptied_.notify_all();
  if (turn.weight == 0) return {};
  // The client is not charged for the time that its turn spent behind another.
  const Time ran_from = std::max(turn.began, fair_scheduler_.width_ == 1 ? fair_scheduler_.last_left_ : last_left_);
  const Duration ran = std::max(now, ran_from) - ran_from;
  used_ += seconds(ran - turn.estimate) / turn.weight;
  fair_scheduler_.last_left_ = last_left_ = std::max(now, ran_from);
  contends_until_ = std::max(contends_until_, now + kExpectedBack);
  return ran;
}

bool FairScheduler::is_next(const Member& member, bool urgent, Time now) {
  size_t running = 0;
  size_t ahead = 0;
  double least = member.used_;
  std::erase_if(contenders_, [&](Member* other) {
    const size_t turns = other->recent_turns(now);
    other->listed_ = turns != 0 || now < other->contends_until_;
    if (!other->listed_) return true;
    running += turns;
    ahead += other->used_ < member.used_ ? 1 : 0;
    least = std::min(least, other->used_);
    return false;
  });
  least_used_ = std::max(least_used_, least);
  return ahead < width_ && (urgent || running <= width_);
}

void FairScheduler::close() {
  std::unique_lock lock(mutex_);
  closed_ = true;
  emptied_.wait(lock, [this] { return turns_ == 0; });
}

void FairScheduler::open() {
  const std::scoped_lock lock(mutex_);
  closed_ = false;
}

}  // namespace gp
