"""The cells of LSTMs and GRUs. Each forward step returns a workspace, which only its backward step reads."""

from __future__ import annotations

from typing import TypeAlias

import torch

from gpupool_torch.operators._table import implements

_Optional: TypeAlias = torch.Tensor | None


def _biased(gates: torch.Tensor, bias: _Optional) -> torch.Tensor:
    return gates if bias is None else gates + bias


@implements("_thnn_fused_lstm_cell")
def lstm_cell(
    of_input: torch.Tensor, of_hidden: torch.Tensor, cell: torch.Tensor, input_bias: _Optional, hidden_bias: _Optional
) -> tuple[torch.Tensor, ...]:
    admit, keep, candidate, show = (_biased(of_input, input_bias) + _biased(of_hidden, hidden_bias)).chunk(4, 1)
    gates = admit, keep, candidate, show = admit.sigmoid(), keep.sigmoid(), candidate.tanh(), show.sigmoid()
    new_cell = torch.addcmul(keep * cell, admit, candidate)
    return show * new_cell.tanh(), new_cell, torch.cat(gates, 1)


@implements("_thnn_fused_lstm_cell_backward_impl")
def lstm_cell_gradients(
    hidden_gradient: _Optional,
    cell_gradient: _Optional,
    cell: torch.Tensor,
    new_cell: torch.Tensor,
    workspace: torch.Tensor,
    has_bias: bool,
) -> tuple[_Optional, ...]:
    admit, keep, candidate, show = workspace.chunk(4, 1)
    if hidden_gradient is None:
        hidden_gradient = torch.zeros_like(cell)
    squashed = new_cell.tanh()
    total = _biased(hidden_gradient * show * (1 - squashed * squashed), cell_gradient)
    of_gates = (
        total * candidate * admit * (1 - admit),
        total * cell * keep * (1 - keep),
        total * admit * (1 - candidate * candidate),
        hidden_gradient * squashed * show * (1 - show),
    )
    joined = torch.cat(of_gates, 1)
    return joined, total * keep, joined.sum(0) if has_bias else None


@implements("_thnn_fused_gru_cell")
def gru_cell(
    of_input: torch.Tensor, of_hidden: torch.Tensor, hidden: torch.Tensor, input_bias: _Optional, hidden_bias: _Optional
) -> tuple[torch.Tensor, ...]:
    input_reset, input_update, input_new = _biased(of_input, input_bias).chunk(3, 1)
    hidden_reset, hidden_update, hidden_new = _biased(of_hidden, hidden_bias).chunk(3, 1)
    reset, update = (input_reset + hidden_reset).sigmoid(), (input_update + hidden_update).sigmoid()
    candidate = torch.addcmul(input_new, reset, hidden_new).tanh()
    workspace = torch.cat((reset, update, candidate, hidden, hidden_new), 1)
    return torch.addcmul(candidate, update, hidden - candidate), workspace


@implements("_thnn_fused_gru_cell_backward")
def gru_cell_gradients(gradient: torch.Tensor, workspace: torch.Tensor, has_bias: bool) -> tuple[_Optional, ...]:
    reset, update, candidate, hidden, hidden_new = workspace.chunk(5, 1)
    of_update = gradient * (hidden - candidate) * update * (1 - update)
    of_candidate = gradient * (1 - update) * (1 - candidate * candidate)
    of_reset = of_candidate * hidden_new * reset * (1 - reset)
    of_input = torch.cat((of_reset, of_update, of_candidate), 1)
    of_hidden = torch.cat((of_reset, of_update, of_candidate * reset), 1)
    return of_input, of_hidden, gradient * update, *((of_input.sum(0), of_hidden.sum(0)) if has_bias else (None, None))
