// The life of a compiler or a planner: it answers the supervisor's requests in turn, until the link closes.
#pragma once

#include <functional>

#include "daemon/common/link.hpp"

namespace gp {

// What it throws becomes the answer.
using Answerer = std::function<pb::Answer(const pb::Link& request)>;

// `prepare` sees the first request. If it throws, the process prints why and ends, so the next request gets a new one.
[[noreturn]] void answer_requests(const std::function<Answerer(const pb::Link& first)>& prepare);

}  // namespace gp
