#include "daemon/supervisor/event_loop.hpp"

#include <csignal>
#include <utility>  // Boost 1.74 needs it and does not include it

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>

namespace gp {

namespace asio = boost::asio;
using boost::system::error_code;

struct EventLoop::State {
  asio::io_context io{1};
  asio::signal_set signals{io, SIGTERM, SIGINT, SIGHUP};
};

EventLoop::EventLoop() : state_(std::make_unique<State>()) {
  std::ignore = std::signal(SIGPIPE, SIG_IGN);  // the log's reader may go away
  std::ignore = std::signal(SIGCHLD, SIG_DFL);  // if the starter ignored it, no child's exit could be read
}
EventLoop::~EventLoop() = default;

void EventLoop::run() {
  const auto keep_running = asio::make_work_guard(state_->io);
  state_->io.run();
}

void EventLoop::stop() { state_->io.stop(); }
void EventLoop::post(Handler handler) { asio::post(state_->io, std::move(handler)); }

void EventLoop::on_stop_signal(Handler handler) {
  state_->signals.async_wait([this, handler = std::move(handler)](const error_code& error, int /*number*/) {
    if (error) return;
    on_stop_signal(handler);
    handler();
  });
}

struct Timer::State {
  explicit State(asio::io_context& io) : timer(io) {}
  asio::steady_timer timer;
  uint64_t round = 0;  // Asio cannot cancel a handler that it has already queued
};

Timer::Timer(EventLoop& loop) : state_(std::make_shared<State>(loop.state_->io)) {}
Timer::~Timer() = default;

void Timer::start(Duration delay, Handler handler) {
  state_->timer.expires_after(delay);
  state_->timer.async_wait([weak = std::weak_ptr(state_), round = ++state_->round,
                            handler = std::move(handler)](const error_code& /*error*/) {
    if (const auto state = weak.lock(); state && state->round == round) handler();
  });
}

void Timer::cancel() {
  ++state_->round;
  state_->timer.cancel();
}

struct Watch::State : std::enable_shared_from_this<State> {
  State(asio::io_context& io, int native) : stream(io, native) {}

  void wait(asio::posix::descriptor_base::wait_type type, Handler handler) {
    stream.async_wait(type, [weak = weak_from_this(), handler = std::move(handler)](const error_code& /*error*/) {
      if (!weak.expired()) handler();
    });
  }

  asio::posix::stream_descriptor stream;
};

Watch::Watch(EventLoop& loop, const os::Descriptor& descriptor)
    : state_(std::make_shared<State>(loop.state_->io, descriptor.native())) {}

Watch::~Watch() { state_->stream.release(); }

void Watch::when_readable(Handler handler) {
  state_->wait(asio::posix::descriptor_base::wait_read, std::move(handler));
}
void Watch::when_writable(Handler handler) {
  state_->wait(asio::posix::descriptor_base::wait_write, std::move(handler));
}

}  // namespace gp
