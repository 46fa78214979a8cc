#pragma once

#include <deque>
#include <list>
#include <memory>

#include "daemon/supervisor/child.hpp"

namespace gp {

// Processes of one role that each answer one request at a time, started when needed and ended when idle. Its users
// bound how many requests they queue.
class HelperPool {
 public:
  using Done = std::function<void(pb::Answer)>;

  struct Request {
    pb::Link message;
    Duration limit;  // from when a helper takes it
    Done done;       // gets a kCompileError if the helper ends, or passes the limit
  };

  HelperPool(EventLoop& loop, std::string role, std::string backend, size_t most)
      : loop_(loop), role_(std::move(role)), backend_(std::move(backend)), most_(most) {}

  // An urgent one goes before those that wait.
  void ask(Request request, bool urgent = false);

 private:
  struct Helper {
    explicit Helper(EventLoop& loop) : timer(loop) {}

    std::unique_ptr<Child> child;
    Timer timer;
    Done done;  // set while it is busy
    bool ending = false;
  };

  void assign();
  Helper* idle_helper();
  void end(Helper& helper, const std::string& why) const;

  EventLoop& loop_;
  const std::string role_;
  const std::string backend_;
  const size_t most_;
  std::list<Helper> helpers_;
  std::deque<Request> waiting_;
};

}  // namespace gp
