"""Predict the next token with SmolLM2-135M-Instruct (a 270 MB download)."""

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from compare import compare

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
TEXT = "A compiler turns a program that people can read into one that a machine can run. " * 10


class NextToken(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.model = AutoModelForCausalLM.from_pretrained(NAME, dtype=torch.float32)

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        logits: torch.Tensor = self.model(ids, use_cache=False, logits_to_keep=1).logits
        return logits


if __name__ == "__main__":
    tokens = AutoTokenizer.from_pretrained(NAME)(TEXT, return_tensors="pt").input_ids
    compare(NextToken().eval(), lambda length: [tokens[:, :length].clone()], longest=2048)
