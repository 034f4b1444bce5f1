"""The `names` option, which maps class ids to class names."""

from collections import Counter
from collections.abc import Mapping, Sequence

from fmeasure.core.errors import InputError
from fmeasure.core.formatting import format_list, format_option, format_value
from fmeasure.core.labels import Label, normalize_label, to_label_list
from fmeasure.core.options import InputOptions


def validate_class_names(names: Sequence[Label] | Mapping[int, Label]) -> dict[int, Label]:
    """Return `names` as a dict sorted by class id. Ids may be strings, as in a saved config."""
    if not isinstance(names, Mapping):
        names = dict(enumerate(to_label_list(names, "names")))
    try:
        class_ids = [int(key) for key in names]
    except TypeError, ValueError:
        raise InputError(
            "names= must map integer class ids to names, as id2label does, but its keys are "
            f"{format_list(names)}. Invert the mapping.",
            code="invalid_option",
        ) from None
    class_names = to_label_list(map(normalize_label, names.values()), "names")
    name_by_id = dict(sorted(zip(class_ids, class_names, strict=True)))
    if not name_by_id or len(set(name_by_id.values())) < len(names):
        duplicates = [name for name, count in Counter(name_by_id.values()).items() if count > 1]
        detail = f" Duplicate names: {format_list(duplicates)}." if duplicates else ""
        raise InputError(
            f"names= must have a unique name for each class id.{detail}", code="invalid_option"
        )
    return name_by_id


def get_class_names(options: InputOptions) -> dict[int, Label]:
    """Return the class names by id, or an empty dict if the `names` option is not set."""
    return validate_class_names(options["names"] or ()) if "names" in options else {}


def make_unnamed_class_error(class_id: object, names: Mapping[int, Label]) -> InputError:
    """Create the error for a class id that is not a key of `names`."""
    return InputError(
        f"The class {format_value(class_id)} has no name: names= has the ids {min(names)} to "
        f"{max(names)}. Add a name for it or, if it is padding, pass "
        f"{format_option('ignore', class_id)}.",
        code="unknown_label",
    )
