"""Type checks for optional libraries that do not import them."""

import sys


def is_library_instance(value: object, module_name: str, *type_names: str) -> bool:
    """Return whether `value` is an instance of any of a module's named types."""
    module = sys.modules.get(module_name)  # If an instance exists, its module is already imported.
    if module is None:
        return False
    return isinstance(value, tuple(getattr(module, name, ()) for name in type_names))


def is_sparse(value: object) -> bool:
    """Return whether `value` is a SciPy sparse array or matrix."""
    return is_library_instance(value, "scipy.sparse", "sparray", "spmatrix")
