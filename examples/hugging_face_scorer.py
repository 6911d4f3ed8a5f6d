"""Score agreement items with a causal model from Hugging Face (pip install transformers).

brica agreement score items.tab --scorer examples/hugging_face_scorer.py:DistilGPT2
python examples/hugging_face_scorer.py items.tab [MODEL]
"""

import sys
from collections.abc import Sequence

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer


class CausalModel:
    """For tokenisers that put the space before a word into its first piece, as GPT-2's does."""

    def __init__(self, name: str) -> None:
        self.tokeniser = AutoTokenizer.from_pretrained(name)
        self.model = AutoModelForCausalLM.from_pretrained(name).eval()
        pieces = self.tokeniser.batch_decode([[i] for i in range(len(self.tokeniser))])
        self.breaks = [i for i, piece in enumerate(pieces) if not piece[:1].isalnum()]

    @torch.no_grad()
    def log_probabilities(self, prefix: Sequence[str], forms: Sequence[str]) -> list[float]:
        """A form's pieces and then a word break, or "run" would also be credited with "runs"."""
        start, scores = [self.tokeniser.bos_token_id, *self._ids(" ".join(prefix))], []
        for form in forms:
            ids = self._ids(f" {form}")
            logits = self.model(torch.tensor([start + ids]), logits_to_keep=len(ids) + 1).logits
            logs = logits[0].log_softmax(dim=1)
            word = logs[range(len(ids)), ids].sum()
            scores.append(float(word + logs[-1, self.breaks].logsumexp(dim=0)))
        return scores

    def _ids(self, text: str) -> list[int]:
        return self.tokeniser.encode(text, add_special_tokens=False)


class DistilGPT2(CausalModel):
    def __init__(self) -> None:
        super().__init__("distilbert/distilgpt2")


if __name__ == "__main__":
    from brica_agents import agreement

    model = CausalModel(sys.argv[2]) if sys.argv[2:] else DistilGPT2()
    print(
        agreement.score(sys.argv[1], {"model": model}).query("by == 'all'").to_string(index=False)
    )
