#include "daemon/worker/supervisor_link.hpp"

#include <cstdlib>
#include <future>

namespace gp {

void SupervisorLink::tell(const pb::Link& message, std::vector<os::SharedDescriptor> descriptors) {
  const std::scoped_lock lock(send_mutex_);
  try {
    channel_.send(message.SerializeAsString(), std::move(descriptors));
  } catch (const os::HungUp&) {
    std::_Exit(EXIT_FAILURE);
  }
}

void SupervisorLink::answer(uint64_t id, const pb::Answer& answer) {
  pb::Link message;
  message.set_id(id);
  *message.mutable_answer() = answer;
  tell(message);
}

void SupervisorLink::ask(pb::Link message, std::function<void(const pb::Answer&)> done,
                         std::vector<os::SharedDescriptor> descriptors) {
  {
    const std::scoped_lock lock(asked_mutex_);
    message.set_id(++last_id_);
    asked_[message.id()] = std::move(done);
  }
  tell(message, std::move(descriptors));
}

pb::Answer SupervisorLink::ask_and_wait(pb::Link message, std::vector<os::SharedDescriptor> descriptors) {
  const auto promise = std::make_shared<std::promise<pb::Answer>>();
  auto future = promise->get_future();
  ask(std::move(message), [promise](const pb::Answer& answer) { promise->set_value(answer); }, std::move(descriptors));
  pb::Answer answer = future.get();
  if (answer.has_failure()) throw to_error(answer.failure());
  return answer;
}

SupervisorLink::Incoming SupervisorLink::receive() {
  for (;;) {
    Incoming incoming;
    try {
      incoming.frame = channel_.receive();
    } catch (const os::HungUp&) {
      std::_Exit(EXIT_FAILURE);
    }
    incoming.message = parse<pb::Link>(std::exchange(incoming.frame.bytes, {}));
    if (!incoming.message.has_answer()) return incoming;
    std::unique_lock lock(asked_mutex_);
    const auto asked = asked_.extract(incoming.message.id());
    lock.unlock();
    if (asked) asked.mapped()(incoming.message.answer());
  }
}

}  // namespace gp
