"""The models that the benchmarks share, with random weights."""

from collections.abc import Callable
from typing import Any

import torch
import transformers

Runner = Callable[[torch.Tensor], Any]


class Llama(torch.nn.Module):
    """The shape of SmolLM2-135M: prefill, to the logits of the last token."""

    def __init__(self, **changes: int) -> None:
        super().__init__()
        config = transformers.LlamaConfig.from_dict(
            {
                "vocab_size": 49152,
                "hidden_size": 576,
                "intermediate_size": 1536,
                "num_hidden_layers": 30,
                "num_attention_heads": 9,
                "num_key_value_heads": 3,
                "tie_word_embeddings": True,
                **changes,
            }
        )
        self.model = transformers.LlamaForCausalLM(config)

    def forward(self, ids: torch.Tensor) -> Any:
        return self.model(ids, use_cache=False, logits_to_keep=1).logits


class MiniLM(torch.nn.Module):
    """The shape of all-MiniLM-L6-v2, to the last hidden state."""

    def __init__(self, **changes: int) -> None:
        super().__init__()
        config = transformers.BertConfig.from_dict(
            {
                "hidden_size": 384,
                "intermediate_size": 1536,
                "num_hidden_layers": 6,
                "num_attention_heads": 12,
                **changes,
            }
        )
        self.model = transformers.BertModel(config, add_pooling_layer=False)

    def forward(self, ids: torch.Tensor) -> Any:
        return self.model(ids).last_hidden_state


def make_ids(length: int) -> torch.Tensor:
    return torch.randint(1000, 30000, (1, length))


def summarize(error: Exception) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split()):.300}"
