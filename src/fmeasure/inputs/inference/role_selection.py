"""Selection of the truth and the systems, from the options and the rules' proposals."""

from collections.abc import Collection, Sequence
from itertools import permutations
from pathlib import PurePath
from typing import NoReturn

from fmeasure.core.errors import AmbiguousInputError, Candidate, InputError
from fmeasure.core.formatting import format_list, format_option
from fmeasure.inputs.inference import class_scores, column_names, role_rules
from fmeasure.inputs.inference.profiles import ColumnProfile, TableProfile
from fmeasure.inputs.inference.role_conflicts import (
    Conflict,
    Pair,
    find_alternatives,
    find_conflicts,
)
from fmeasure.inputs.inference.role_rules import Proposal, Scope
from fmeasure.inputs.inference.roles import Roles, ScoredColumns
from fmeasure.inputs.inference.spec import SpecBuilder

SYSTEM_OPTIONS = ("pred", "score", "class_scores")
MAX_PLAUSIBLE_TRUTHS = 20


class RoleSelector:
    """Selects one column for the truth, and the columns of each system."""

    def __init__(
        self,
        tables: Sequence[TableProfile],
        roles: Roles,
        spec: SpecBuilder,
        row_type: str,
        requires_scores: bool,
    ) -> None:
        self._spec = spec
        self._is_dedicated = len(tables) > 1
        reserved = {*roles.ids, *filter(None, [roles.weight, roles.frequency])}
        self._metadata_columns = roles.used_columns
        self._truth_scope, *system_scopes = (
            Scope(table, reserved, self._is_dedicated, row_type, requires_scores)
            for table in tables
        )
        self._system_scopes = system_scopes or [self._truth_scope]
        self._explicit_systems = self._resolve_explicit_systems()
        system_columns = [*system.columns for system in self._explicit_systems]
        self._truth_scope = self._truth_scope.exclude(*system_columns)

    def select(self) -> list[ScoredColumns]:
        """Return the truth and then each system, and record them in the specification."""
        first_scope, *other_scopes = self._system_scopes
        truths = self._propose_truths()
        (truth, system), system_reason = self._select_pair(truths.matches, first_scope)
        systems = self._explicit_systems or [
            system,
            *(self._select_pair([truth], scope)[0].system for scope in other_scopes),
        ]
        if any(truth in system.columns for system in systems):
            raise InputError(
                f"The truth and the predictions are both {truth.display_name}. Name two columns.",
                code="conflicting_options",
            )
        self._spec.infer("truth", truth.selector if _is_selectable(truth) else None, truths.reason)
        options = system.get_options()
        [(option_name, value)] = options.items()
        is_uniform = all(other is system or other.get_options() == options for other in systems)
        # Without a name, the only column of scores needs its position to differ from labels.
        is_expressible = is_uniform and _is_selectable(system.column)
        self._spec.infer(option_name, value if is_expressible else None, system_reason)
        return [ScoredColumns([truth]), *systems]

    def reject_truth_copy(self, truth: ColumnProfile, system: ScoredColumns) -> None:
        """Ask if the file of `system`, which is constant or the truth, holds other predictions."""
        column = system.column
        if not column.title or role_rules.is_marked_as_prediction(column):
            return
        scope = next(scope for scope in self._system_scopes if scope.table is column.table)
        scope = scope.exclude(column, *self._metadata_columns)
        alternatives = [
            ScoredColumns([alternative]) for alternative in find_alternatives(scope, truth)
        ]
        named_systems = role_rules.propose_systems(scope, truth).matches
        alternatives += [other for other in named_systems if not other.has_labels]
        if alternatives:
            message = (
                f"{column.qualified_name} is constant or equals the truth, so it may not hold "
                "predictions."
            )
            self._raise_ambiguity(
                message, [Pair(truth, other) for other in (*alternatives, system)]
            )

    def _resolve_explicit_systems(self) -> list[ScoredColumns]:
        names = [name for name in SYSTEM_OPTIONS if name in self._spec]
        if len(names) > 1:
            raise InputError(
                f"Pass only one of {format_list(names, format_item=format_option)}.",
                code="conflicting_options",
            )
        systems = []
        for name in names:
            for scope in self._system_scopes:
                columns = [scope.table.resolve_column(text, name) for text in self._spec.get(name)]
                if name == "class_scores":
                    class_names = class_scores.extract_class_names(columns)
                    systems.append(ScoredColumns(columns, class_names=class_names))
                elif len(columns) > 1 and len(self._system_scopes) > 1:
                    raise InputError(
                        f"With a file for each system, give {format_option(name)} once, for all.",
                        code="conflicting_options",
                    )
                else:
                    systems += [
                        ScoredColumns([column], scope.requires_scores) for column in columns
                    ]
        return systems

    def _propose_truths(self) -> Proposal[ColumnProfile]:
        scope = self._truth_scope
        if "truth" in self._spec:
            return Proposal([scope.table.resolve_column(self._spec.get("truth"), "truth")])
        if self._is_dedicated:
            _validate_file_order(scope.table, self._system_scopes[0].table)
        if not scope.find_named(column_names.TRUTH | column_names.WEAK_TRUTH):
            scope.table.discover_columns()
        return role_rules.propose_truths(scope)

    def _propose_systems(self, scope: Scope, truth: ColumnProfile) -> Proposal[ScoredColumns]:
        if self._explicit_systems:
            return Proposal(self._explicit_systems[:1])
        if not scope.find_named(column_names.PREDICTION):
            scope.table.discover_columns()
        return role_rules.propose_systems(scope.exclude(truth), truth)

    def _select_pair(self, truths: Sequence[ColumnProfile], scope: Scope) -> tuple[Pair, str]:
        """Return the only pair that names suggest and contents allow, and the system's reason."""
        proposals = {truth: self._propose_systems(scope, truth) for truth in truths}
        pairs = [Pair(truth, system) for truth in truths for system in proposals[truth].matches]
        if len(truths) > 1 and not (
            self._explicit_systems or scope.is_dedicated or scope.requires_scores
        ):
            pairs += _pair_truth_names(pairs, scope)
        if len(pairs) > 1:
            pairs = [pair for pair in pairs if not _are_disjoint(pair, scope)] or pairs
        if len(pairs) > 1:
            message = (
                f"Several columns of {self._format_table_names(scope)} have fitting names. Select "
                f"among them with {format_option('truth')} and {format_option('pred')}."
            )
            self._raise_ambiguity(message, sorted(pairs, key=_get_sort_key))
        if not pairs:
            missing_roles = ["the truth"] * (not truths) + ["the predictions"] * (
                not self._explicit_systems and (bool(truths) or not self._has_named_system(scope))
            )
            message = (
                f"No column name of {self._format_table_names(scope)} identifies "
                f"{' or '.join(missing_roles)}."
            )
            self._raise_plausible_pairs(message, truths, scope)
        [pair] = pairs
        if conflict := self._find_conflict(pair, scope):
            if conflict.pairs is None:
                self._raise_plausible_pairs(conflict.message, (), scope)
            self._raise_ambiguity(conflict.message, conflict.pairs)
        return pair, proposals[pair.truth].reason

    def _has_named_system(self, scope: Scope) -> bool:
        return bool(scope.find_named(column_names.PREDICTION | column_names.SCORE))

    def _find_conflict(self, pair: Pair, scope: Scope) -> Conflict | None:
        is_truth_inferred, is_system_inferred = (
            "truth" not in self._spec,
            not self._explicit_systems,
        )
        if scope.row_type != "labels" or not (is_truth_inferred or is_system_inferred):
            return None
        if _are_disjoint(pair, scope) and self._list_plausible_pairs((), scope):
            return Conflict(
                f"{pair.truth.qualified_name} and {pair.system.describe()} share no label."
            )
        other_columns = [pair.truth, *pair.system.columns, *self._metadata_columns]
        other_columns += [*system.columns for system in self._explicit_systems]
        conflicts = find_conflicts(
            pair,
            scope.exclude(*other_columns),
            is_truth_inferred=is_truth_inferred,
            is_system_inferred=is_system_inferred,
        )
        return next(conflicts, None)

    def _list_plausible_pairs(self, truths: Collection[ColumnProfile], scope: Scope) -> list[Pair]:
        """Return the pairs whose contents fit. A side with a conventional name is kept."""
        if "truth" in self._spec:
            truths = self._propose_truths().matches
        truths = truths or role_rules.list_plausible_truths(self._truth_scope)
        named_pairs, other_pairs = [], []
        for truth in list(truths)[:MAX_PLAUSIBLE_TRUTHS]:
            named_pairs += [
                Pair(truth, system)
                for system in self._propose_systems(scope, truth).matches
                if role_rules.fits_truth(system, truth, scope.row_type)
            ]
            if not self._explicit_systems:
                systems = role_rules.list_plausible_systems(scope.exclude(truth), truth)
                other_pairs += [Pair(truth, system) for system in systems]
        if any(role_rules.is_marked_as_prediction(pair.system.column) for pair in named_pairs):
            other_pairs = []
        pairs = {(pair.truth, *pair.system.columns): pair for pair in named_pairs + other_pairs}
        return sorted(pairs.values(), key=_get_sort_key)

    def _raise_plausible_pairs(
        self, message: str, truths: Collection[ColumnProfile], scope: Scope
    ) -> NoReturn:
        tables = dict.fromkeys([self._truth_scope.table, scope.table])
        system_option = format_option("score" if scope.requires_scores else "pred")
        lines = [
            message,
            *(f"{table.name}: {table.describe_columns()}" for table in tables),
            f"Select them by name or position with {format_option('truth')} and {system_option}.",
        ]
        pairs = self._list_plausible_pairs(truths, scope)
        self._raise_ambiguity("\n".join(lines), pairs, is_exhaustive=False)

    def _raise_ambiguity(
        self, message: str, pairs: Sequence[Pair], is_exhaustive: bool = True
    ) -> NoReturn:
        candidates = []
        for truth, system in pairs:
            if self._explicit_systems and system not in self._explicit_systems:
                continue
            options = {"truth": truth.selector} if _is_selectable(truth) else {}
            options |= system.get_options()
            content = "predictions" if system.has_labels else "scores"
            candidates.append(
                Candidate(
                    f"The truth is {truth.display_name}, and the {content} are {system.describe()}",
                    {
                        name: value
                        for name, value in options.items()
                        if not self._spec.is_explicit(name)
                    },
                )
            )
        raise AmbiguousInputError(message, candidates, is_exhaustive=is_exhaustive)

    def _format_table_names(self, scope: Scope) -> str:
        return " and ".join(dict.fromkeys([self._truth_scope.table.name, scope.table.name]))


def validate_not_shards(truth: ColumnProfile, other: TableProfile, spec: SpecBuilder) -> None:
    """Reject two files that each hold both roles, as a shell makes of the pattern part-*.csv."""
    table = truth.table
    if spec.is_explicit("pred", "score"):
        system_columns = table.find_columns((spec.get("pred") or spec.get("score"))[0])
    else:
        system_columns = table.find_named_columns(column_names.PREDICTION | column_names.SCORE)
    has_same_columns = table.has_header and table.column_names == other.column_names
    if has_same_columns and table.name != other.name and set(system_columns) - {truth}:
        raise InputError(
            f"{table.name} and {other.name} each hold both the truth and predictions. If they are "
            "shards, pass one pattern in quotes, such as 'part-*.csv'. To pair them, use "
            f"{format_option('id')} or {format_option('align', 'position')}. To compare them, name "
            f"the first twice: {table.name} {table.name} {other.name}.",
            code="ambiguous_input",
        )


def _validate_file_order(first: TableProfile, second: TableProfile) -> None:
    """Reject files whose column names, or else whose file names, put the predictions first."""
    system_names = column_names.PREDICTION | column_names.SCORE

    def rate_columns(table: TableProfile) -> int:
        """Return 1 if the table holds only the truth, and -1 if it holds only predictions."""
        has_truth = bool(table.find_named_columns(column_names.TRUTH | column_names.WEAK_TRUTH))
        return has_truth - bool(table.find_named_columns(system_names))

    def rate_file_name(table: TableProfile) -> int:
        words = column_names.split_words(PurePath(table.name).stem)
        is_truth = bool(words & (column_names.TRUTH_WORDS | {"solution", "reference"}))
        return is_truth - bool(words & (column_names.PREDICTION_WORDS | {"submission"}))

    has_swapped_columns = rate_columns(first) < 0 <= rate_columns(second)
    has_swapped_columns &= not second.find_named_columns(system_names)
    has_swapped_names = rate_file_name(first) < 0 < rate_file_name(second)
    if has_swapped_columns or (has_swapped_names and rate_columns(first) <= rate_columns(second)):
        raise InputError(
            f"The files seem to be swapped: {first.name} looks like the predictions, and "
            f"{second.name} like the truth. Pass the truth first, or confirm this order with "
            f"{format_option('truth')}.",
            code="ambiguous_input",
        )


def _pair_truth_names(pairs: Sequence[Pair], scope: Scope) -> list[Pair]:
    """Pair columns such as `target` and `label` with each other, if only scores were found."""
    if any(pair.system.has_labels for pair in pairs):
        return []
    truths = dict.fromkeys(pair.truth for pair in pairs)
    return [
        Pair(truth, system)
        for truth, other in permutations(truths, 2)
        if role_rules.may_be_prediction(other, truth)
        and role_rules.fits_truth(system := ScoredColumns([other]), truth, scope.row_type)
    ]


def _is_selectable(column: ColumnProfile) -> bool:
    """Return False for the lines of a plain list, which a position would split into fields."""
    return column.table.has_header or len(column.table.column_names) > 1


def _are_disjoint(pair: Pair, scope: Scope) -> bool:
    """Return whether both columns hold one label per row, and none in common."""
    truth, column = pair.truth, pair.system.column
    if scope.row_type != "labels" or truth.has_lists or column.has_lists:
        return False
    if not pair.system.has_labels:
        return not pair.system.class_names and (truth.has_identifiers or not column.is_numeric)
    if truth.is_free_text and column.is_free_text:
        return False
    is_representative = max(len(truth.label_counts), len(column.label_counts)) > 1
    has_values = bool(truth.label_counts and column.label_counts)
    return (
        has_values and is_representative and not role_rules.compute_shared_fraction(column, truth)
    )


def _get_sort_key(pair: Pair) -> float:
    return -role_rules.rate_pair(*pair)
