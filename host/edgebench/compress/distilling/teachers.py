"""A teacher in its fastest form: BatchNorm folded away, fewer bits where that pays, and answers remembered on disk."""

import functools

import numpy as np
import torch
from torch import Tensor, nn

from edgebench.basics.files import built_once, key_digest
from edgebench.basics.folders import cache_folder
from edgebench.basics.progress import task
from edgebench.compress.digest import model_digest
from edgebench.compress.distilling.int8_teacher import in_int8
from edgebench.compress.distilling.taps import Taps
from edgebench.compress.editing import edited, folding
from edgebench.compress.layers import main_output
from edgebench.compress.model import Model
from edgebench.compress.prediction import outputs_of
from edgebench.compress.recipes import DistillRecipe
from edgebench.compress.samples import Samples
from edgebench.compress.training.batches import Batch
from edgebench.compress.training.hardware import hardware_for
from edgebench.data.dataset import Array


class Teacher:
    def __init__(self, model: Model, samples: Samples, recipe: DistillRecipe) -> None:
        self.model, self.samples = model, samples
        self.taps = Taps(model) if recipe.features or recipe.attention else None
        self._hardware = hardware_for(model, recipe.device, recipe.bf16)
        # `bf16: false` asks for exact numbers.
        self._may_round = recipe.bf16 is not False and self.taps is None and self._hardware.device.type == "cpu"
        self._remembered: Array | None = None

    @functools.cached_property
    def _module(self) -> nn.Module:
        # A tap on a convolution would read something else once its BatchNorm is folded in, but no less useful.
        return self._hardware.place(edited(self.model, folding(self.model)).module).requires_grad_(False)

    @functools.cached_property
    def int8(self) -> nn.Module | None:
        return in_int8(self.model, self.samples) if self._may_round else None

    @torch.no_grad()
    def live(self, batch: Batch) -> tuple[Tensor, list[Tensor]]:
        """Logits and features for the very images that the student sees."""
        inputs = batch.inputs(self.samples)
        if self.int8 is not None:
            return self.samples.logits(main_output(self.int8(inputs))), []
        if self.taps is None:
            return self.samples.logits(self._hardware.run(self._module, inputs)), []
        with self.taps.reading(self._module) as features:
            return self.samples.logits(self._hardware.run(self._module, inputs)), features

    def cached(self, rows: Array) -> Tensor:
        """Logits for the samples as they are stored. Each is computed once, for all runs that use this teacher."""
        if self._remembered is None:
            self._remembered = self._open_cache()
        missing = np.unique(rows[np.isnan(self._remembered[rows]).any(1)])
        if len(missing):
            logits = self.samples.logits(outputs_of(self._module, self.samples, self._hardware, missing))
            self._remembered[missing] = logits.numpy()
        return torch.from_numpy(self._remembered[rows]).float()

    def all_logits(self) -> Tensor:
        parts = []
        with task("Asking the teacher about every sample", total=len(self.samples)) as bar:
            for rows in self.samples.in_batches(np.arange(len(self.samples))):
                parts.append(self.cached(rows))
                bar.advance(len(rows))
        return torch.cat(parts)

    def _open_cache(self) -> Array:
        key = key_digest(model_digest(self.model), self.samples.digest, self._hardware.bf16)
        shape = len(self.samples), self.samples.outputs
        folder = built_once(
            cache_folder("teachers") / key, lambda new: np.save(new / "logits.npy", np.full(shape, np.nan, np.float16))
        )
        remembered: Array = np.load(folder / "logits.npy", mmap_mode="r+")
        return remembered
