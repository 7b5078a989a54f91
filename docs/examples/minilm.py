"""Encode a sentence with all-MiniLM-L6-v2 (a 90 MB download)."""

import torch
from transformers import AutoModel, AutoTokenizer

from compare import compare

NAME = "sentence-transformers/all-MiniLM-L6-v2"
TEXT = "Sentences that mean the same thing should lie close together in this space. " * 10


class Encoder(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.model = AutoModel.from_pretrained(NAME)

    def forward(self, ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        states: torch.Tensor = self.model(ids, attention_mask=mask).last_hidden_state
        return states


def tokenize(length: int) -> list[torch.Tensor]:
    batch = AutoTokenizer.from_pretrained(NAME)(TEXT, return_tensors="pt")
    return [batch.input_ids[:, :length].clone(), batch.attention_mask[:, :length].clone()]


if __name__ == "__main__":
    compare(Encoder().eval(), tokenize, longest=512)
