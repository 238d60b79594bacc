"""`tocsin train` and `evaluate`."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import mode
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from tocsin.cli.options import AsJson, ModelName, parts_from, takes
from tocsin.cli.output import print_rows, progress_bars, say
from tocsin.cli.wiring import Parts
from tocsin.errors import ConfigError, needs_extra

if TYPE_CHECKING:
    from tocsin.training.recipe import Recipe

app = typer.Typer()

_FILES = "JSON Lines, or a WANLP or SemEval JSON file."
_CHUNK = 512


@app.command()
def train(
    out: Annotated[Path, Option(help="The folder to make; give it to --model afterwards.")],
    files: Annotated[list[Path] | None, Argument(help=f"Labelled posts: {_FILES}")] = None,
    recipe: Annotated[Path | None, Option(help="A TOML recipe, which flags override.")] = None,
    encoder: Annotated[str | None, Option(help="Any Hugging Face encoder, or a folder.")] = None,
    lang: Annotated[str | None, Option(help="The posts' language; detected if not given.")] = None,
    teacher: Annotated[str | None, Option(help="A model to distil as well.")] = None,
    epochs: Annotated[int | None, Option(help="Passes over the posts, at most.")] = None,
    learning_rate: Annotated[float | None, Option(help="The encoder's peak rate.")] = None,
    hold_out: Annotated[float, Option(help="The share of each file that fits thresholds.")] = 0.15,
    seed: Annotated[int | None, Option(help="The same seed gives the same model.")] = None,
) -> None:
    """Train a model on labelled posts. If it is stopped, the same command resumes it."""
    with needs_extra("train"):
        from tocsin.training import run

    if not files and not recipe:
        raise ConfigError("Give files of labelled posts, or --recipe.")
    flags = {"teacher": teacher, "epochs": epochs, "learning_rate": learning_rate, "seed": seed}
    flags["language"] = _language(lang, () if recipe else files or ())
    corpora = [{"path": str(file), "hold_out": hold_out} for file in files or ()]
    plan = _recipe(recipe, out, corpora, encoder, flags)
    with progress_bars() as bars:
        bar = bars.add_task(f"Training {plan.name}", total=None)
        manifest = run.train(
            plan, out, lambda done, all_: bars.update(bar, completed=done, total=all_)
        )
    say(f"Made {manifest.version_under(0)} for '{manifest.language}': use it with --model {out}.")
    say("On the held-out posts:")
    rows = [
        {
            "label": name,
            "positives": one.positives,
            "precision": one.precision,
            "recall": one.recall,
        }
        | {"reliable": one.reliable}
        for name, one in manifest.schemes[0].decisions.items()
        if one.positives
    ]
    print_rows(rows, as_json=False)


def _recipe(
    path: Path | None,
    out: Path,
    corpora: list[dict[str, Any]],
    encoder: str | None,
    flags: dict[str, Any],
) -> "Recipe":
    from tocsin.training.recipe import read_table, recipe_of

    table: dict[str, Any] = read_table(path) if path else {"name": out.resolve().name}
    table["corpora"] = [*table.get("corpora", ()), *corpora]
    if encoder:
        table["architecture"] = {**table.get("architecture", {}), "encoder": encoder}
    return recipe_of(table | {name: value for name, value in flags.items() if value is not None})


def _language(given: str | None, files: Sequence[Path]) -> str | None:
    """Return the code of the language given, or else of the one that most of the posts are in."""
    from tocsin.inference.language import UNKNOWN, language_of
    from tocsin.training.corpora import read_examples

    if given is None:
        found = [language_of(one.text, one.lang) for file in files for one in read_examples(file)]
        return mode(found) if found else None
    if (code := language_of("", given)) == UNKNOWN:
        raise ConfigError(f"--lang takes a two-letter code such as en, not {given!r}.")
    return code


@app.command()
@takes(parts=parts_from)
def evaluate(
    parts: Parts,
    file: Annotated[Path, Argument(help=f"Labelled posts: {_FILES}")],
    model: ModelName = None,
    scheme: Annotated[str | None, Option(help="Label as this corpus does.")] = None,
    by_label: Annotated[bool, Option("--by-label", help="A row a technique and theme.")] = False,
    count_none: Annotated[
        bool, Option("--count-none", help="Count 'no technique' as a label, as WANLP does.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Score a model on labelled posts, with 95% bootstrap intervals."""
    from tocsin.inference.analyser import LocalAnalyser
    from tocsin.inference.language import language_of
    from tocsin.training import measures
    from tocsin.training.corpora import read_examples

    examples = read_examples(file)
    analyser = LocalAnalyser(model or parts.settings.model, scheme=scheme)
    pairs: list[measures.Pair] = []
    with progress_bars() as bars:
        for start in bars.track(range(0, len(examples), _CHUNK), description="Analysing"):
            chunk = examples[start : start + _CHUNK]
            langs = [language_of(example.text, example.lang) for example in chunk]
            analyses = analyser.analyse([example.text for example in chunk], langs)
            pairs += [(want, got) for want, got in zip(chunk, analyses, strict=True) if got]
    if left_out := len(examples) - len(pairs):
        say(f"{left_out:,} of {len(examples):,} posts are in no covered language, and left out.")

    rows: list[dict[str, object]]
    if by_label:
        tallies = measures.technique_tallies(pairs, count_none=count_none)
        rows = [
            {"label": name, "positives": one.wanted, "precision": round(one.precision, 3)}
            | {"recall": round(one.recall, 3), "f1": round(one.f1, 3)}
            for some in (tallies, measures.theme_tallies(pairs))
            for name, one in sorted(some.items(), key=lambda item: -item[1].wanted)
        ]
    else:
        measure = partial(measures.measure, count_none=count_none)
        bounds = measures.intervals(pairs, measure)
        rows = [
            {"measure": name, "value": round(value, 3)}
            | {"low": round(bounds[name][0], 3), "high": round(bounds[name][1], 3)}
            for name, value in measure(pairs).items()
        ]
    print_rows(rows, as_json=as_json, empty=f"{file} has no labelled posts that can be scored.")
