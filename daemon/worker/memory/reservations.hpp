#pragma once

#include <map>
#include <optional>
#include <string>

#include "daemon/worker/memory/buffer_table.hpp"
#include "daemon/worker/scheduling/lane.hpp"

namespace gp {

// Answers the questions in one client's mailboxes: see proto/wire/reservation.hpp. Never blocks.
class Reservations {
 public:
  Reservations(const Context& context, Ledger& ledger, wire::Header& header, ClientMemory& memory,
               BufferTable& buffers);

  // Whether there is a question that has no answer yet.
  bool is_asked() const {
    return header_.block_requests.load() != blocks_.answered ||
           header_.workspace_queries.load() != workspaces_.answered;
  }
  // Whether there is one that it has not begun on.
  bool has_new_question() const {
    return header_.block_requests.load() != blocks_.asked || header_.workspace_queries.load() != workspaces_.asked;
  }
  // True if it has answered one.
  bool answer(const Lane& lane);
  // Whether the client is in the middle of a call that will go on in a moment.
  bool is_about_to_answer() const { return attempt_.growth != nullptr; }
  // Such a client has released its spare blocks already, and those that it has now are for the same call.
  bool is_insisting() const { return blocks_.question && blocks_.question->insists != 0; }

  // The scratch that was last measured for blocking jobs of this kind, or 0.
  uint64_t& blocking_scratch_bytes(const Job& job);

 private:
  template <class Question>
  struct Open {
    uint64_t answered;
    uint64_t asked = answered;
    std::optional<Question> question = std::nullopt;  // a copy
  };

  template <class Question, class Answer>
  static bool serve(wire::Mailbox<Question>& mailbox, const std::atomic<uint64_t>& asked, Open<Question>& open,
                    const Answer& answer);
  // These give nothing if they must be called again.
  std::optional<uint64_t> grant(const wire::BlockRequest& request, const Lane& lane);
  std::optional<uint64_t> grant_copy(const wire::BlockRequest& request, const Lane& lane, bool has_caught_up);
  std::optional<uint64_t> grant_blocks(const wire::BlockRequest& request, const ClientMemory::Want& want);
  std::optional<uint64_t> measure(const wire::WorkspaceQuery& query);
  std::optional<uint64_t> measure_plan(CheckedJob job);

  const Context& context_;
  Ledger& ledger_;
  wire::Header& header_;
  ClientMemory& memory_;
  BufferTable& buffers_;
  Open<wire::BlockRequest> blocks_;
  Open<wire::WorkspaceQuery> workspaces_;

  ClientMemory::Attempt attempt_;
  std::shared_ptr<Reclaimer::Request> spilling_;  // the old values of a buffer for whose copy there is no room
  std::optional<Error> refusal_;                  // meanwhile

  std::optional<Job> measured_;
  std::shared_ptr<const Resource> plan_;
  std::shared_ptr<LibraryThreads::Call> measuring_;
  std::shared_ptr<Reclaimer::Request> making_room_;  // for the plan's second try
  std::map<std::string, uint64_t> blocking_scratch_;
  // Half of a workspace that has just been refused. The client's next question is for that job's size again.
  uint64_t most_scratch_bytes_ = UINT64_MAX;
};

}  // namespace gp
