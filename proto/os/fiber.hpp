#pragma once

#include <functional>
#include <memory>

namespace gp::os {

// A stack of its own on which `body` runs, on the thread that calls resume(), until it calls yield().
// `body` must neither return nor throw, and must hold nothing that needs destroying when it yields.
class Fiber {
 public:
  explicit Fiber(std::function<void()> body);
  ~Fiber();

  void resume();
  void yield();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace gp::os
