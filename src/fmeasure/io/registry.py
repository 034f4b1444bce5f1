"""The readers, by input format. Each is imported on first use, since some load PyArrow."""

from collections.abc import Callable, Mapping

from fmeasure.io.dataset import CountsDataset, Dataset
lazy from fmeasure.inputs.inference import formats
lazy from fmeasure.io.formats import conll, matrix, trec, weka
lazy from fmeasure.io.request import ReadRequest
lazy from fmeasure.io.tables import dataset

FORMAT_SAMPLE_BYTES = 1 << 18

type Reader = Callable[[ReadRequest], Dataset | CountsDataset]

READER_LOADERS: Mapping[str, Callable[[], Reader]] = frozendict(
    table=lambda: dataset.read_tables,
    conll=lambda: conll.read_conll,
    weka=lambda: weka.read_weka,
    trec=lambda: trec.read_trec,
    matrix=lambda: matrix.read_matrix,
)


def infer_format(request: ReadRequest) -> str:
    """Return the option `input`, which by default follows from the first two files."""
    sources = [request.workspace.resolve_sources(path)[0] for path in request.files[:2]]
    prefixes = [source.read_text_prefix(FORMAT_SAMPLE_BYTES) for source in sources]
    return formats.infer_format([source.name for source in sources], prefixes, request.spec)


def read_files(request: ReadRequest) -> Dataset | CountsDataset:
    """Read the files with the reader of their format."""
    return READER_LOADERS[infer_format(request)]()(request)


def count_truth_files(request: ReadRequest) -> int:
    """Return how many files precede the predictions. Each Weka file holds its own truth."""
    return 0 if infer_format(request) == "weka" else 1
