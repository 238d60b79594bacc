"""Choosing a recipe's settings by Hyperband: many short trials, and the promising ones go on."""

import logging
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import optuna
from msgspec.structs import replace
from optuna.trial import TrialState

from tocsin.training.fitting import Course, average_precision, fit
from tocsin.training.papers.detectors import labelled
from tocsin.training.papers.graphs import GraphCourse
from tocsin.training.recipe import Recipe
from tocsin.training.splits import Split, sample
from tocsin.training.tagging import TaggingCourse
from tocsin.training.variant import Search

log = logging.getLogger(__name__)

PARTS = 9
RUNGS = (1, 3)
"""A trial may be stopped after this many parts of its steps."""


def best_recipe(recipe: Recipe, search: Search, splits: Sequence[Split], work: Path) -> Recipe:
    """Return the recipe with the settings that did best on the held-out posts. It resumes."""
    splits = [one._replace(training=sample(one.training, search.posts)) for one in splits]
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(
        storage=f"sqlite:///{work / 'search.db'}",
        study_name="search",  # It decides which bracket each trial is in.
        load_if_exists=True,
        direction="maximize",
        pruner=optuna.pruners.HyperbandPruner(RUNGS[0], PARTS, reduction_factor=3),
    )
    ended = study.get_trials(states=(TrialState.COMPLETE, TrialState.PRUNED))
    for number in range(len(ended), search.trials):
        log.info("Trial %d of %d", number + 1, search.trials)
        study.sampler = optuna.samplers.RandomSampler((recipe.seed + number) % 2**32)
        study.optimize(lambda trial: _score(trial, _suggested(trial, recipe), splits), n_trials=1)
    log.info("The best settings are %s", study.best_params)
    return _suggested(study.best_trial, recipe)


def _suggested(trial: Any, recipe: Recipe) -> Recipe:
    rate, batch, architecture = recipe.learning_rate, recipe.batch_tokens, recipe.architecture
    if architecture.lstm_size and not (recipe.variant.graphs or recipe.start_from):
        size = trial.suggest_int("lstm_size", 50, 200, step=50)
        architecture = replace(architecture, lstm_size=size)
    return replace(
        recipe,
        architecture=architecture,
        learning_rate=trial.suggest_float("learning_rate", rate / 4, rate * 4, log=True),
        batch_tokens=trial.suggest_int("batch_tokens", (batch + 1) // 2, batch * 2, log=True),
        variant=replace(
            recipe.variant,
            dropout=trial.suggest_float("dropout", 0.1, 0.5),
            weight_decay=trial.suggest_float("weight_decay", 1e-4, 0.1, log=True),
        ),
    )


def _score(trial: Any, recipe: Recipe, splits: Sequence[Split]) -> float:
    course: Course
    if recipe.variant.graphs:
        course = GraphCourse(recipe, recipe.variant.graphs, *labelled(recipe, splits))
    else:
        course = TaggingCourse(recipe, splits)

    def judge(done: int, steps: int) -> None:
        for rung in RUNGS:
            if done == steps * rung // PARTS:
                trial.report(average_precision(course), rung)
                if trial.should_prune():
                    raise optuna.TrialPruned

    with tempfile.TemporaryDirectory() as work:
        fit(course, recipe, Path(work), judge)
    return average_precision(course)
