"""scikit-learn estimators. They need the `sklearn` extra."""

from regraft.core.errors import InputError
from regraft.core.extras import import_extra

try:
    import_extra("sklearn", "sklearn", "regraft.Classifier and regraft.Embedder")
except InputError as error:
    raise ImportError(str(error), name="sklearn") from None
