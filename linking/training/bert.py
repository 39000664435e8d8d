"""BERT's forward pass. It has no branches, so it exports to ONNX the same for any input."""

from typing import Literal

import pydantic
import torch
from torch import Tensor, nn
from torch.nn import functional


class BertConfig(pydantic.BaseModel):
    """The part of a checkpoint's config.json that the forward pass depends on."""

    model_type: Literal["bert"]
    hidden_act: Literal["gelu"] = "gelu"
    position_embedding_type: Literal["absolute"] = "absolute"
    vocab_size: int
    type_vocab_size: int
    max_position_embeddings: int
    hidden_size: int
    intermediate_size: int
    num_hidden_layers: int
    num_attention_heads: int
    layer_norm_eps: float = 1e-12


# Attribute names follow those of the checkpoints, so that weights load without renaming.
class Bert(nn.Module):
    def __init__(self, config: BertConfig) -> None:
        super().__init__()
        width = config.hidden_size
        self.embeddings = nn.ModuleDict(
            {
                "word_embeddings": nn.Embedding(config.vocab_size, width),
                "position_embeddings": nn.Embedding(config.max_position_embeddings, width),
                "token_type_embeddings": nn.Embedding(config.type_vocab_size, width),
                "LayerNorm": nn.LayerNorm(width, config.layer_norm_eps),
            }
        )
        layers = nn.ModuleList(_Layer(config) for _ in range(config.num_hidden_layers))
        self.encoder = nn.ModuleDict({"layer": layers})

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        tables = self.embeddings
        states = tables.LayerNorm(
            tables.word_embeddings(input_ids)
            + tables.position_embeddings(torch.arange(input_ids.shape[1]))
            + tables.token_type_embeddings.weight[0]
        )
        padding_penalty = (attention_mask[:, None, None, :] - 1).float() * 1e9
        for layer in self.encoder.layer:
            states = layer(states, padding_penalty)
        return states


class _Layer(nn.Module):
    def __init__(self, config: BertConfig) -> None:
        super().__init__()
        width, inner = config.hidden_size, config.intermediate_size
        self.heads = config.num_attention_heads
        roles = nn.ModuleDict({role: nn.Linear(width, width) for role in ("query", "key", "value")})
        self.attention = nn.ModuleDict({"self": roles, "output": _Residual(width, config)})
        self.intermediate = nn.ModuleDict({"dense": nn.Linear(width, inner)})
        self.output = _Residual(inner, config)

    def forward(self, states: Tensor, padding_penalty: Tensor) -> Tensor:
        query, key, value = (
            project(states).unflatten(2, (self.heads, -1)).transpose(1, 2)
            for project in self.attention.self.values()
        )
        attended = functional.scaled_dot_product_attention(query, key, value, padding_penalty)
        states = self.attention.output(attended.transpose(1, 2).flatten(2), states)
        return self.output(functional.gelu(self.intermediate.dense(states)), states)


class _Residual(nn.Module):
    def __init__(self, inputs: int, config: BertConfig) -> None:
        super().__init__()
        self.dense = nn.Linear(inputs, config.hidden_size)
        self.LayerNorm = nn.LayerNorm(config.hidden_size, config.layer_norm_eps)

    def forward(self, update: Tensor, states: Tensor) -> Tensor:
        return self.LayerNorm(states + self.dense(update))
