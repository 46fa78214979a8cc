#pragma once

#include <optional>
#include <span>
#include <vector>

#include "daemon/backend/job.hpp"
#include "daemon/common/optimisations.hpp"

namespace gp {

// Finds, at the front of a job window, records that can run as one fused kernel: elementwise jobs, sequences, small
// transfers and a last reduction, with the allocations, frees and unread jobs among them. It looks only at the records.
//
// The fuser starts from the results that outlive those records, and works backwards. Each input is either loaded or, if
// one of the jobs has written it, computed again from that job's own inputs, through whatever view it is read by. So a
// temporary is never stored, whether it is read whole, sliced, transposed or broadcast. A sequence is fused only where
// it is read whole.
class Fuser {
 public:
  // The most that a kernel reads from the arena or writes there, in place of a transfer.
  static constexpr int64_t kMaxDirectBytes = int64_t{64} << 10;

  explicit Fuser(const Optimisations& optimisations) : optimisations_(optimisations) {}

  struct Finding {
    size_t records;  // at least 1. Call find() again only after these records
    Job* fused;      // null if the records should run one by one. Unchecked and unbound; valid until the next call
  };
  // `pending` is all that is left of a sealed window.
  Finding find(std::span<const Job> pending);

 private:
  // A job that can be part of a fused kernel. A transfer is a copy. The operands are in their simplest forms.
  struct Node {
    const Job* job;
    const Job* allocation;  // of its output, if that is in the run
    ops::Function function;
    DType loop;
    Operand out;
    std::array<std::optional<Operand>, ops::kMaxInputs> inputs;  // empty for a scalar, or an unused input
    int64_t work = 0;                                            // how many of its elements the fused kernel computes
  };
  // A value that the kernel already computes: a node's output, as some view reads it.
  struct Value {
    const Node* node;
    Layout view;
    uint8_t step;
  };

  bool can_join(const Job& job) const;
  void survey(std::span<const Job> pending);
  void add_node(const Job& job);
  size_t related_length() const;
  size_t best_length() const;
  bool is_stored(const Node& node) const;
  bool has_one_shape() const;

  // When these fail, they return nullopt or false, and `culprit_` says where the next attempt must end.
  bool build();
  std::optional<uint8_t> read(const Operand& view, const Node& reader);
  std::optional<uint8_t> compute(Node& node, const Layout& view, const Node& reader);
  std::optional<uint8_t> generate(const Node& node);
  std::optional<uint8_t> access(const Operand& view, FusedKernel::Step step, const Node& user);
  std::optional<uint8_t> add_step(const FusedKernel::Step& step);
  bool store(Node& node);
  std::nullopt_t blame(const Node& node);

  const Optimisations& optimisations_;
  // The nodes of a run of records that has no other job in it.
  std::vector<Node> run_;
  std::vector<const Job*> allocations_;
  uint64_t run_end_ = 0;  // a ticket
  bool run_is_awaited_ = false;
  size_t next_ = 0;

  // The attempt under way.
  uint64_t first_ticket_ = 0;
  std::span<Node> nodes_;
  const Node* culprit_ = nullptr;  // the next attempt ends before this node
  std::vector<Value> values_;
  std::vector<const Node*> users_;  // for each operand, the node that uses it
  Job fused_;
};

}  // namespace gp
