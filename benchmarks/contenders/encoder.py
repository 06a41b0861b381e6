"""The recipe for embeddings, which runs in an environment of its own."""

from benchmarks import ROOT
from benchmarks.harness.bench import Result
from benchmarks.harness.splits import DATA

FILMS = DATA / "files" / "ml-latest-small"
EMBEDDINGS = ROOT / "build" / "embeddings"
MOST_TOKENS, PIECE = 128, 500


def encode_descriptions() -> Result:
    """Each piece is kept as it is done, so a run that was stopped goes on where it was."""
    import polars as pl

    films = pl.read_parquet(FILMS / "descriptions.parquet").drop_nulls()
    films = films.sort(pl.col("description").str.len_chars(), "movieId")  # less padding
    pieces = {EMBEDDINGS / f"{n}.parquet": rows for n, rows in enumerate(films.iter_slices(PIECE))}
    if missing := [path for path in pieces if not path.exists()]:
        from sentence_transformers import SentenceTransformer

        encoder = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")
        encoder.max_seq_length = MOST_TOKENS
        EMBEDDINGS.mkdir(parents=True, exist_ok=True)
        for path in missing:
            vectors = encoder.encode(pieces[path]["description"].to_list())
            draft = path.with_suffix(".draft")
            pieces[path].select("movieId", embedding=vectors).write_parquet(draft)
            draft.replace(path)
    return {"films": len(films)}
