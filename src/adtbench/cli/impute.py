"""`adtbench impute`, and its two halves `fit` and `predict`."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from adtbench.cli.options import Device, MethodOptions, Seed, parse_method_options, with_read_options
from adtbench.data.options import ReadOptions
from adtbench.errors import AdtbenchError
from adtbench.files import check_output

if TYPE_CHECKING:
    from adtbench.data.dataset import Dataset
    from adtbench.imputation.model import Model

References = Annotated[
    list[str], typer.Option("--reference", help="CITE-seq counts to learn from. Repeat it for several.")
]
Query = Annotated[str, typer.Option(help="The cells to predict for. Only their RNA counts are read.")]
Output = Annotated[Path, typer.Option(help="An .h5ad file, or a .csv or .tsv of cells x proteins.")]
Report = Annotated[Path | None, typer.Option(help="Also write an HTML page on what can be believed.")]
MethodName = Annotated[str, typer.Option(help="Any name that `adtbench methods` lists.")]
Protocol = Annotated[
    str, typer.Option(help="common: one protein scale for all methods. paper: the method's own.")
]
Transform = Annotated[
    str | None, typer.Option(help="The common scale: clr (default), clr_textbook, log1p, donor_z or min_max.")
]
NewBatches = Annotated[
    bool | None,
    typer.Option(
        "--new-batches/--same-batches",
        help="Whether a query batch with the name of one of the reference's is another, or that one.",
        show_default="the same only for its donors",
    ),
]
TRUST = "Fit once more without some cells, for scores, intervals and novelty."
QUERY_FLAGS = ("labels", "cell_type", "donor", "batch", "condition")


@with_read_options("query", only=QUERY_FLAGS)
@with_read_options()
def impute(
    references: References,
    query: Query,
    output: Output,
    reading: ReadOptions,
    query_reading: ReadOptions,
    report: Report = None,
    new_batches: NewBatches = None,
    method: MethodName = "adtnet",
    trust: Annotated[bool | None, typer.Option(help=TRUST, show_default="with adtnet or --report")] = None,
    protocol: Protocol = "common",
    transform: Transform = None,
    option: MethodOptions = None,
    seed: Seed = 0,
    device: Device = "cpu",
) -> None:
    """Predict protein for RNA-only cells, from a CITE-seq reference."""
    from adtbench.data.read import read_query
    from adtbench.imputation import api
    from adtbench.methods import registry

    _check_outputs(
        output, report, [*map(Path, [*references, query]), *reading.files(), *query_reading.files()]
    )
    options = parse_method_options(option)
    registry.create(method, options, seed)  # A typing error should not wait for the data to be read.
    cells = read_query(query, query_reading)
    model = api.fit(
        references,
        method,
        query=cells,
        trust=True if trust is None and report else trust,
        protocol=protocol,
        transform=transform,
        options=options,
        seed=seed,
        device=device,
        reading=reading,
    )
    write_predictions(model, [cells], query, output, report, new_batches)


@with_read_options()
def fit(
    references: References,
    output: Annotated[Path, typer.Option(help="The model file to write.")],
    reading: ReadOptions,
    method: MethodName = "adtnet",
    trust: Annotated[bool, typer.Option(help=TRUST)] = True,
    protocol: Protocol = "common",
    transform: Transform = None,
    option: MethodOptions = None,
    seed: Seed = 0,
    device: Device = "cpu",
) -> None:
    """Train a model on a CITE-seq reference, and save it for `predict`."""
    from adtbench.imputation import api
    from adtbench.imputation.model import check_can_be_saved
    from adtbench.progress import tell

    check_output(output, [*map(Path, references), *reading.files()])
    check_can_be_saved(method)
    model = api.fit(
        references,
        method,
        trust=trust,
        protocol=protocol,
        transform=transform,
        options=parse_method_options(option),
        seed=seed,
        device=device,
        reading=reading,
    )
    model.save(output)
    tell([repr(model), f"Wrote {output}."])


@with_read_options(only=QUERY_FLAGS)
def predict(
    model: Annotated[Path, typer.Option(help="A file that `fit` wrote.")],
    query: Query,
    output: Output,
    reading: ReadOptions,
    report: Report = None,
    new_batches: NewBatches = None,
) -> None:
    """Predict protein with a saved model, reading the query a block at a time."""
    from adtbench.data.read import read_blocks
    from adtbench.imputation.model import KIND
    from adtbench.loading import load

    _check_outputs(output, report, [model, Path(query), *reading.files()])
    write_predictions(load(model, KIND), read_blocks(query, reading), query, output, report, new_batches)


def _check_outputs(output: Path, report: Path | None, inputs: list[Path]) -> None:
    from adtbench.imputation.output import output_files

    if report and report.suffix.lower() not in (".html", ".htm"):
        raise AdtbenchError(f"The report {report} must end in .html.")
    files = output_files(output)
    for path in filter(None, [*files.values(), report]):
        check_output(path, inputs)
    details = [path for part, path in files.items() if part != "values" and path.exists()]
    if details and files["about"] not in details:
        raise AdtbenchError(
            f"{details[0]} would be replaced, and is not part of an earlier result. Choose another output."
        )


def write_predictions(
    model: "Model",
    blocks: Iterable["Dataset"],
    query: str,
    output: Path,
    report: Path | None,
    new_batches: bool | None = None,
) -> None:
    from adtbench.imputation.cell_sample import CellSample
    from adtbench.imputation.output import output_files, write
    from adtbench.imputation.results import describe
    from adtbench.progress import tell

    model = model.for_batches(new_batches)
    sample, predictions = CellSample(), model.predict_blocks(blocks)
    if report:
        predictions = sample.watch(predictions)
    result = write((part for _, part in predictions), model.annotate, output)
    written = [output, *(path.parent for name, path in output_files(output).items() if name == "about")]
    if report:
        from adtbench.report.imputation import write_report

        write_report(report, Path(query).name, result, sample.on_umap())
        written.append(report)
    tell([*describe(result), f"Wrote {', '.join(map(str, written))}."])
