"""The arguments that several commands take."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Recipes = Annotated[list[Path], Argument(metavar="RECIPE", help="YAML recipes.", readable=False)]
Recipe = Annotated[Path, Argument(metavar="RECIPE", help="A YAML recipe.", readable=False)]
Tokenizer = Annotated[str, Argument(metavar="TOKENIZER", help="A folder, or a Hub id with an optional @REVISION.")]
Out = Annotated[Path, Option("--out", metavar="DIR", help="Build into DIR/<repo name>/.")]
Set = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Override a key: options.vocab_size=8000.")]
DryRun = Annotated[bool, Option("--dry-run", help="Show what would be added, changed and deleted, and send nothing.")]
Force = Annotated[bool, Option("--force", help="Rebuild though nothing changed, and discard edits to built files.")]
AllowIdChange = Annotated[bool, Option("--allow-id-change", help="Publish even if that breaks trained models.")]
Workers = Annotated[int | None, Option("--workers", min=1, metavar="N", help="Threads. Default: one a core.")]
Scheduler = Annotated[str | None, Option("--scheduler", metavar="ADDRESS", help="Count on this Dask cluster.")]
Json = Annotated[bool, Option("--json", help="Print the results alone on stdout, as JSON.")]
Quiet = Annotated[bool, Option("--quiet", "-q", help="Print only results, warnings and errors.")]
Debug = Annotated[bool, Option("--debug", help="Show tracebacks.")]
