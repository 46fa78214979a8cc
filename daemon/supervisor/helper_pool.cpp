#include "daemon/supervisor/helper_pool.hpp"

#include <algorithm>

#include "daemon/common/helpers.hpp"

namespace gp {
namespace {

// How long an idle helper is kept. Its first answer takes several times as long as later ones, but it holds over 100
// MiB.
constexpr auto kKeepIdle = 10s;

}  // namespace

void HelperPool::ask(Request request, bool urgent) {
  waiting_.insert(urgent ? waiting_.begin() : waiting_.end(), std::move(request));
  assign();
}

void HelperPool::assign() {
  while (!waiting_.empty()) {
    Helper* helper = nullptr;
    std::optional<Error> error;
    try {
      helper = idle_helper();
      if (helper == nullptr) return;
    } catch (...) {
      error = current_error();
    }
    Request next = std::move(waiting_.front());
    waiting_.pop_front();
    if (error) {
      next.done(failed_answer(*error));
      continue;
    }
    helper->done = std::move(next.done);
    helper->answers_descriptor = std::move(next.answers_descriptor);
    helper->child->send(next.message, std::move(next.descriptors));
    helper->timer.start(next.limit,
                        [this, helper, limit = next.limit] { end(*helper, cat("took more than ", limit)); });
  }
}

HelperPool::Helper* HelperPool::idle_helper() {
  const auto idle = std::ranges::find_if(helpers_, [](const Helper& helper) { return !helper.done && !helper.ending; });
  if (idle != helpers_.end()) return &*idle;
  if (helpers_.size() >= most_) return nullptr;

  std::list<Helper> fresh;
  const auto helper = fresh.emplace(fresh.end(), loop_);
  helper->child = std::make_unique<Child>(
      loop_, role_, backend_,
      Child::Handlers{[this, helper](pb::Link& message, os::Frame& frame) {
                        if (helper->ending) return;
                        const auto wanted = std::exchange(helper->answers_descriptor, nullptr);
                        if (wanted && !frame.descriptors.empty()) *wanted = frame.take(0);
                        helper->timer.start(kKeepIdle, [this, helper] { end(*helper, ""); });
                        std::exchange(helper->done, nullptr)(std::move(*message.mutable_answer()));
                        assign();
                      },
                      [this, helper](const os::Exit& exit, const std::string& last_line) {
                        end(*helper, describe_end(exit, last_line));
                        loop_.dispose(std::move(helper->child));
                        helpers_.erase(helper);
                        assign();
                      }});
  helpers_.splice(helpers_.end(), fresh);
  return &*helper;
}

void HelperPool::end(Helper& helper, const std::string& why) const {
  helper.ending = true;
  helper.child->kill();
  if (const Done done = std::exchange(helper.done, nullptr))
    done(failed_answer({Code::kCompileError, cat("the ", role_, " ", why)}));
}

}  // namespace gp
