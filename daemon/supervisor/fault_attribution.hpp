// Decides whose job ended a worker, and what the next worker must do about it.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>

#include "daemon/supervisor/client_record.hpp"

namespace gp {

// How a worker came to its end.
struct Ending {
  std::string how;              // words that follow "the worker" in a message
  bool faulted = false;         // there is evidence that a kernel faulted
  uint64_t overdue_client = 0;  // the client whose jobs passed their deadline, if the worker was killed for that
  pb::Jobs overdue = {};        // those jobs, with the failure that they are to get
  bool was_reset = false;       // the system reset the GPU
  uint64_t head_start_us = 0;   // for each suspect, if the worker was killed because several clients' jobs were stuck
};

// Runs between two workers. It rewinds each client's ledger, finds whose job ended the last worker, and writes a
// recovery plan for the next worker into each ClientRecord. It remembers offences for ten minutes.
class FaultAttribution {
 public:
  void set_fault_limit(uint32_t fault_limit) { fault_limit_ = fault_limit; }

  void hold(const Ending& ending, const std::map<uint64_t, std::shared_ptr<ClientRecord>>& clients, Time now);
  // The error with which to refuse the kernel, if it has ended too many workers.
  std::optional<Error> refusal_of(const pb::KernelImage& kernel, Time now);

 private:
  void blame(ClientRecord& client, pb::Jobs jobs, const Error& error, Time now);

  uint32_t fault_limit_ = 0;
  std::deque<std::pair<Time, size_t>> strikes_;  // when a kernel was blamed, and that kernel's hash
};

}  // namespace gp
