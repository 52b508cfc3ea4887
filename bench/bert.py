"""BERT-base with random weights on 128 tokens, as a Python case. It needs `transformers`.

shapefuzz check bench/bert.py --target reference --python PYTHON
"""

import torch
import transformers

model = transformers.BertModel(transformers.BertConfig()).eval()


def calls() -> list[dict[str, torch.Tensor]]:
    tokens = torch.randint(model.config.vocab_size, (1, 128))
    return [{"input_ids": tokens, "attention_mask": (torch.arange(128) < 120).long()[None]}]
