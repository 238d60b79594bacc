"""`tocsin train`, `evaluate` and `compare`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from tocsin.cli.options import AsJson, ModelName, parts_from, takes
from tocsin.cli.output import print_rows, progress_bars, say
from tocsin.cli.wiring import Parts
from tocsin.errors import ConfigError, needs_extra

if TYPE_CHECKING:
    from tocsin.training.tallies import Pair

app = typer.Typer()

_FILES = "JSON Lines, or a WANLP or SemEval JSON file."
_CHUNK = 512


@app.command()
def train(
    out: Annotated[Path, Option(help="The folder to make; give it to --model afterwards.")],
    files: Annotated[list[Path] | None, Argument(help=f"Labelled posts: {_FILES}")] = None,
    recipe: Annotated[Path | None, Option(help="A TOML recipe, which flags override.")] = None,
    method: Annotated[str | None, Option(help="One of the methods that compare runs.")] = None,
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

    from tocsin.config.settings import overlaid
    from tocsin.training.recipe import read_table, recipe_of

    if not files and not recipe:
        raise ConfigError("Give files of labelled posts, or --recipe.")
    table = {"name": out.resolve().name, "corpora": []} | _recipe_of_method(method)
    table = overlaid(table, read_table(recipe) if recipe else {})
    flags = {
        "corpora": [
            *table["corpora"],
            *({"path": str(f), "hold_out": hold_out} for f in files or ()),
        ],
        "architecture": {"encoder": encoder},
        "language": lang,
        "teacher": teacher,
        "epochs": epochs,
        "learning_rate": learning_rate,
        "seed": seed,
    }
    plan = recipe_of(overlaid(table, flags))
    with progress_bars() as bars:
        bar = bars.add_task(f"Training {plan.name}", total=None)
        card = run.train(plan, out, lambda done, all_: bars.update(bar, completed=done, total=all_))
    say(f"Made {card.model} for '{card.language}': use it with --model {out}.")
    say("On the held-out posts:")
    rows = [
        {
            "label": name,
            "positives": one.positives,
            "precision": one.precision,
            "recall": one.recall,
        }
        | {"reliable": one.reliable}
        for name, one in card.scheme.decisions.items()
        if one.positives
    ]
    print_rows(rows, as_json=False)


def _recipe_of_method(name: str | None) -> dict[str, Any]:
    from tocsin.training.comparison.plan import read_plan

    if name is None:
        return {}
    plan = read_plan()
    if plan.method(name).model:
        raise ConfigError(f"{name} is shipped ready: to train one like it, leave out --method.")
    return plan.recipe(name)


@app.command()
@takes(parts=parts_from)
def evaluate(
    parts: Parts,
    file: Annotated[Path, Argument(help=f"Labelled posts: {_FILES}")],
    model: ModelName = None,
    scheme: Annotated[str | None, Option(help="Label as this corpus does.")] = None,
    by_label: Annotated[bool, Option("--by-label", help="A row a technique and theme.")] = False,
    by_length: Annotated[bool, Option("--by-length", help="A row a length of post.")] = False,
    count_none: Annotated[
        bool, Option("--count-none", help="Count 'no technique' as a label, as WANLP does.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Score a model on labelled posts, with 95% bootstrap intervals."""
    from tocsin.training import measures, tallies

    if by_label and by_length:
        raise ConfigError("Give --by-label or --by-length, and not both.")
    pairs = _analysed(file, parts.with_flags(model=model), scheme)
    rows: list[dict[str, object]]
    if by_label:
        techniques = tallies.technique_tallies(pairs, count_none=count_none)
        rows = [
            {"label": name, "positives": one.wanted, "precision": round(one.precision, 3)}
            | {"recall": round(one.recall, 3), "f1": round(one.f1, 3)}
            for some in (techniques, tallies.theme_tallies(pairs))
            for name, one in sorted(some.items(), key=lambda item: -item[1].wanted)
        ]
    else:
        bands = measures.by_length(pairs) if by_length else {"": pairs}
        rows = [
            ({"characters": band, "posts": len(some)} if by_length else {})
            | {"measure": name, "value": round(one.value, 3)}
            | {"low": round(one.low, 3), "high": round(one.high, 3)}
            for band, some in bands.items()
            for name, one in measures.estimates(some, count_none=count_none).items()
        ]
    print_rows(rows, as_json=as_json, empty=f"{file} has no labelled posts that can be scored.")


def _analysed(file: Path, parts: Parts, scheme: str | None) -> "list[Pair]":
    """Pair each labelled post with what the model makes of it."""
    from tocsin.inference.language import language_of
    from tocsin.inference.manifest import DETECTOR_FILE
    from tocsin.training.corpora import read_examples

    examples = read_examples(file)
    if (folder := Path(parts.settings.model).expanduser()).joinpath(DETECTOR_FILE).exists():
        with needs_extra("compare"):
            from tocsin.training.papers.detectors import Detector
        if scheme:
            raise ConfigError(f"{folder} has only one labelling scheme: leave out --scheme.")
        analyse = Detector(folder).analyse
    else:
        analyse = parts.analyser_under(scheme).analyse
    pairs: list[Pair] = []
    with progress_bars() as bars:
        for start in bars.track(range(0, len(examples), _CHUNK), description="Analysing"):
            chunk = examples[start : start + _CHUNK]
            langs = [language_of(example.text, example.lang) for example in chunk]
            analyses = analyse([example.text for example in chunk], langs)
            pairs += [(want, got) for want, got in zip(chunk, analyses, strict=True) if got]
    if left_out := len(examples) - len(pairs):
        say(f"{left_out:,} of {len(examples):,} posts are in no covered language, and left out.")
    return pairs


@app.command()
def compare(
    file: Annotated[Path | None, Argument(help=f"Labelled posts: {_FILES}")] = None,
    test: Annotated[Path | None, Option(help="Posts to report on; else a fifth of FILE.")] = None,
    plan: Annotated[Path | None, Option(help="TOML with datasets, or other methods.")] = None,
    method: Annotated[list[str] | None, Option(help="Only this one; repeat for more.")] = None,
    out: Annotated[Path, Option(help="Where models and answers are kept.")] = Path(
        "runs/comparison"
    ),
    page: Annotated[Path | None, Option(help="A Markdown page to put the tables in.")] = None,
) -> None:
    """Train the papers' detectors on the same posts, and tabulate their scores. It resumes."""
    with needs_extra("compare"):
        from tocsin.training.comparison import tables
        from tocsin.training.comparison.plan import Dataset, read_plan
        from tocsin.training.comparison.running import run_dataset

    planned = read_plan(plan)
    if not file and (test or not planned.datasets):
        raise ConfigError("Give a file of labelled posts, or a --plan with datasets.")
    datasets = planned.datasets
    if file:
        name = file.name.partition(".")[0]
        tested = str(test) if test else None
        datasets = {name: Dataset(title=file.name, train=str(file), test=tested)}
    methods = {name: planned.method(name) for name in method or planned.methods}
    markdown = "\n".join(
        tables.section(run_dataset(planned, dataset, list(methods), out / name), methods)
        for name, dataset in datasets.items()
    )
    if page:
        tables.write_into(page, markdown)
        say(f"The tables are in {page}.")
    else:
        print(markdown, end="")
