"""`adtbench gate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from adtbench.cli.impute import QUERY_FLAGS
from adtbench.cli.options import Seed, with_read_options
from adtbench.data.options import ReadOptions
from adtbench.errors import AdtbenchError
from adtbench.files import atomic_write, check_output
from adtbench.gating.choices import CLASSIFIERS, DEFAULT_REFERENCE, ROUNDS

if TYPE_CHECKING:
    import pandas as pd

SUFFIXES = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".h5ad")
CELLS = (
    "t: T cells, by their labels or else their RNA. rna: by their RNA. paper: by any CD3 gene. "
    "all: no selection. Or a cell type; repeat it for several."
)


@with_read_options("query", only=QUERY_FLAGS)
@with_read_options()
def gate(
    reading: ReadOptions,
    query_reading: ReadOptions,
    query: Annotated[str | None, typer.Option(help="The cells to call. Only their RNA is read.")] = None,
    output: Annotated[Path | None, typer.Option(help="The calls, as .csv, .tsv or .h5ad.")] = None,
    reference: Annotated[
        str | None, typer.Option(help="CITE-seq counts to learn from.", show_default=DEFAULT_REFERENCE)
    ] = None,
    marker: Annotated[
        str | None, typer.Option(help="An antibody of the reference.", show_default="CD45RA")
    ] = None,
    cells: Annotated[list[str] | None, typer.Option(help=CELLS, show_default="t")] = None,
    classifier: Annotated[str, typer.Option(help=f"One of: {', '.join(CLASSIFIERS)}.")] = "default",
    regulator: Annotated[
        str | None,
        typer.Option(
            help="A gene whose correlates the paper's classifiers read.", show_default="HNRNPLL for CD45RA"
        ),
    ] = None,
    rounds: Annotated[int, typer.Option(help="Rounds of search for the paper's classifiers.")] = ROUNDS,
    model: Annotated[Path | None, typer.Option(help="Use this saved classifier, and train none.")] = None,
    save: Annotated[Path | None, typer.Option(help="Save the classifier to this file.")] = None,
    seed: Seed = 0,
) -> None:
    """Call cells positive or negative for CD45RA, or for any other marker, from their RNA."""
    if (query is None) != (output is None) or not (query or save):
        raise AdtbenchError("Give --query with --output to call cells, or --save to keep a classifier.")
    if output and not output.name.lower().endswith(SUFFIXES):
        raise AdtbenchError(f"The output {output} must end in .csv, .tsv or .h5ad.")
    if model and (reference or regulator or classifier != "default" or reading != ReadOptions()):
        raise AdtbenchError("--model is trained already: give no reference, nor options for training on one.")
    if output and save and output.resolve() == save.resolve():
        raise AdtbenchError("--output and --save name the same file.")
    inputs = [model, *map(Path, filter(None, [query, reference])), *reading.files(), *query_reading.files()]
    for path in filter(None, [output, save]):
        check_output(path, inputs)

    from adtbench.data.antibodies import shared_antibodies
    from adtbench.data.read import read_query
    from adtbench.gating import api
    from adtbench.gating.classifier import KIND
    from adtbench.loading import load
    from adtbench.progress import tell

    trained = load(model, KIND) if model else None
    if trained and marker and not shared_antibodies([marker], [trained.about["marker"]]):
        raise AdtbenchError(f"{model} calls {trained.about['marker']}, not {marker}.")
    # Training needs the whole query's genes. Otherwise it is read a block at a time.
    data = read_query(query, query_reading) if query and reference else query
    trained = trained or api.fit_gate(
        reference,
        marker or "CD45RA",
        query=data,
        cells=cells or "t",
        classifier=classifier,
        regulator=regulator,
        rounds=rounds,
        seed=seed,
        reading=reading,
    )
    tell([repr(trained)])
    if save:
        trained.save(save)
    if output:
        calls = trained.predict(data, cells or None, query_reading)
        _write(calls, output)
        tell(api.describe(calls))
    tell([f"Wrote {', '.join(map(str, filter(None, [output, save])))}."])


def _write(calls: "pd.DataFrame", path: Path) -> None:
    from adtbench.data.tables import write_results

    if path.suffix.lower() == ".h5ad":
        import anndata

        with atomic_write(path) as scratch, anndata.settings.override(allow_write_nullable_strings=True):
            anndata.AnnData(obs=calls).write_h5ad(scratch)
    else:
        write_results(calls.reset_index(names="cell"), path)
