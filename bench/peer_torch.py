"""CADE and the hierarchical contrastive classifier in PyTorch, with the published shapes.

Rows are dense float tensors in memory. Classes are numbered from 0, which for hcc is benign.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

MARGIN = 10
CLASSIFIER_WEIGHT = 100
NEIGHBORS = 1023
BATCH = 1024

# Similarities are a row of every training row, so fewer of them fit in the cache.
SEARCH_BATCH = 256


def use_threads(threads: int) -> None:
    torch.set_num_threads(threads)
    # Adam's moments for rare features decay into denormal numbers, which are slow.
    torch.set_flush_denormal(True)


def _stack(*widths: int, dropout: float = 0) -> nn.Sequential:
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths):
        if layers:
            layers += [nn.ReLU(inplace=True), *([nn.Dropout(dropout)] if dropout else [])]
        layers.append(nn.Linear(inputs, outputs))
        nn.init.xavier_uniform_(layers[-1].weight)
    return nn.Sequential(*layers)


def _epoch(classes: Tensor, size: int, same_share: float) -> Iterator[Tensor]:
    """Batches of row numbers: shuffled rows, then a partner for each. All are drawn at once."""
    count = len(classes)
    sizes = torch.bincount(classes)
    rows = torch.randperm(count)
    within = sizes[classes[rows]]
    first = (sizes.cumsum(0) - sizes)[classes[rows]]
    draw = torch.randint(1 << 40, (count,))
    same = torch.arange(count) % (size // 2) < same_share * (size // 2)
    place = torch.where(same, first + draw % within, first + within + draw % (count - within))
    partners = classes.argsort()[place % count]
    for pair in zip(rows.split(size // 2), partners.split(size // 2), strict=True):
        yield torch.cat(pair)


def _step(optimizer: torch.optim.Optimizer, loss: Tensor) -> None:
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


def train_cade(features: Tensor, classes: Tensor, epochs: int) -> nn.Sequential:
    torch.manual_seed(0)
    widths = (features.shape[1], 512, 128, 32, int(classes.max()) + 1)
    encoder, decoder = _stack(*widths), _stack(*reversed(widths))
    optimizer = torch.optim.Adam([*encoder.parameters(), *decoder.parameters()], 1e-4, fused=True)
    for _ in range(epochs):
        for batch in _epoch(classes, 64, 0.5):
            rows = features.index_select(0, batch)
            embedding = encoder(rows)
            distance = functional.pairwise_distance(*embedding.chunk(2))
            same = torch.eq(*classes[batch].chunk(2))
            contrast = torch.where(same, distance, (MARGIN - distance).relu()).mean()
            _step(optimizer, functional.mse_loss(decoder(embedding), rows) + 0.1 * contrast)
    return encoder


def hierarchical_loss(embedding: Tensor, classes: Tensor) -> Tensor:
    """Mean squared distances come from each class's moments, with no matrix of pairs."""
    norm = embedding.square().sum(1, keepdim=True)
    moments = torch.cat([embedding, norm, torch.ones_like(norm)], 1)
    by_class = moments.new_zeros(int(classes.max()) + 1, moments.shape[1])
    by_class = by_class.index_add(0, classes, moments)
    own, benign, malware = by_class.index_select(0, classes), by_class[0], by_class[1:].sum(0)
    malicious = (classes > 0)[:, None]
    against = torch.cat([-2 * embedding, torch.ones_like(norm), norm], 1)

    def mean_distance(group: Tensor, itself: Tensor | int = 0) -> tuple[Tensor, Tensor]:
        partners = group[:, -1].detach() - itself
        return (against * group).sum(1) / partners.clamp(min=1), partners > 0

    weak, has_weak = mean_distance(
        torch.where(malicious, malware - own, benign), (classes == 0).float()
    )
    kin, _ = mean_distance(own * malicious, 1)
    other, has_other = mean_distance(torch.where(malicious, benign, malware))
    return (
        (weak - MARGIN).relu() * has_weak + kin + (2 * MARGIN - other).relu() * has_other
    ).mean()


@dataclass(frozen=True)
class Hcc:
    encoder: nn.Sequential
    head: nn.Sequential

    def predict(self, features: Tensor) -> Tensor:
        with torch.inference_mode():
            logits = [self.head(self.encoder(rows)) for rows in features.split(BATCH)]
            return torch.cat(logits)[:, 0].sigmoid()


def train_hcc(features: Tensor, classes: Tensor, epochs: int) -> Hcc:
    torch.manual_seed(0)
    encoder = _stack(features.shape[1], 512, 384, 256, 128)
    head = _stack(128, 100, 100, 1, dropout=0.2)
    optimizer = torch.optim.SGD([*encoder.parameters(), *head.parameters()], 0.003, fused=True)
    malicious = (classes > 0).float()
    for _ in range(epochs):
        for batch in _epoch(classes, BATCH, 1):
            embedding = encoder(features.index_select(0, batch))
            logits = head(embedding)[:, 0]
            entropy = functional.binary_cross_entropy_with_logits(logits, malicious[batch])
            contrast = hierarchical_loss(embedding, classes[batch])
            _step(optimizer, contrast + CLASSIFIER_WEIGHT * entropy)
    return Hcc(encoder.eval(), head.eval())


class PseudoLoss:
    """Holds the training rows' embeddings, so that a call pays only for the new rows."""

    def __init__(self, model: Hcc, features: Tensor, classes: Tensor) -> None:
        with torch.inference_mode():
            embedding = torch.cat([model.encoder(rows) for rows in features.split(BATCH)])
        self.model = model
        self.length = embedding.norm(dim=1)
        self.direction = functional.normalize(embedding).T.contiguous()
        self.malicious = classes > 0

    def __call__(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Each row's probability of being malware, and its pseudo-loss."""
        with torch.inference_mode():
            logits, losses = zip(*map(self._batch, features.split(SEARCH_BATCH)), strict=True)
            return torch.cat(logits).sigmoid(), torch.cat(losses)

    def _batch(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        embedding = self.model.encoder(rows)
        logit = self.model.head(embedding)[:, 0]
        neighbors = min(NEIGHBORS, len(self.length))
        dot, nearest = (embedding @ self.direction).topk(neighbors, sorted=False)
        length = self.length[nearest]
        distance = embedding.square().sum(1, keepdim=True) + length * (length - 2 * dot)
        same = self.malicious[nearest] == (logit > 0)[:, None]

        # The mean of no rows is NaN, and adds nothing.
        near, far = ((distance * side).sum(1) / side.sum(1) for side in (same, ~same))
        contrast = (near - MARGIN).relu().nan_to_num() + (2 * MARGIN - far).relu().nan_to_num()
        return logit, contrast + CLASSIFIER_WEIGHT * functional.softplus(-logit.abs())
