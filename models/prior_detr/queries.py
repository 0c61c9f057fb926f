"""Where the decoder's queries come from."""

import torch
from torch import Tensor, nn

from models.prior_detr.config import PriorDetrConfig
from models.prior_detr.decoder import Queries
from models.prior_detr.head import Head, Prediction

PROPOSAL_CELLS = 2.5  # a proposal starts as a square of this many of its level's cells


class LearnedAnchors(nn.Module):
    """The paper's queries: boxes that are learned, and the same for every picture."""

    def __init__(self, config: PriorDetrConfig) -> None:
        super().__init__()
        self.content = nn.Parameter(torch.zeros(1, config.queries, config.width))
        self.box_logits = nn.Parameter(torch.rand(1, config.queries, 4).logit(eps=0.02))

    def forward(self, tokens: Tensor, cells: Tensor) -> tuple[Queries, None]:
        n = tokens.shape[0]
        return Queries(self.content.expand(n, -1, -1), self.box_logits.float().expand(n, -1, -1)), None


class EncoderProposals(nn.Module):
    """The best-scoring encoder tokens as queries: far fewer are needed, and they learn sooner."""

    def __init__(self, config: PriorDetrConfig, classes: int) -> None:
        super().__init__()
        self.count = config.queries
        self.head = Head(config.width, classes)

    def forward(self, tokens: Tensor, cells: Tensor) -> tuple[Queries, Prediction]:
        centres, sizes = cells.chunk(2, -1)
        proposals = self.head(tokens, torch.cat([centres, sizes * PROPOSAL_CELLS], -1).logit(eps=0.02))
        best = proposals.nodule_logits.topk(self.count).indices[..., None]
        content = tokens.gather(1, best.expand(-1, -1, tokens.shape[-1]))
        box_logits = proposals.box_logits.gather(1, best.expand(-1, -1, 4))
        return Queries(content, box_logits.detach()), proposals
