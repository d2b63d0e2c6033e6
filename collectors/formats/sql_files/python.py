"""Finds the SQL in a Python job by following its strings. Nothing in the job is run."""

import ast
import warnings
from collections.abc import Iterable, Sequence

from collectors.formats.sql_files.embedded import Embedded, Text, TooIntricate, Variants, hole, is_sql, joined
from collectors.formats.sql_files.python_calls import Call, Calls
from collectors.formats.sql_files.python_values import (
    Value,
    as_text,
    constant,
    merged,
    string_method,
    styled,
    with_percent,
)

_MAX_STEPS = 1_000_000
_MAX_CALL_DEPTH = 4
_MAX_UNROLLED = 200
_MAX_ROUNDS = 1000
# These give back the string or list that they are given, as far as SQL is concerned.
_WRAPPERS = ("dedent", "cleandoc", "str", "text", "SQL", "Identifier", "Template", "list", "tuple", "sorted")

Function = ast.FunctionDef | ast.AsyncFunctionDef
# By name; an attribute is under its dotted name, such as "self.table".
Scope = dict[str, Value]


def sql_in_python(source: str) -> list[Embedded]:
    """Raises SyntaxError, RecursionError or TooIntricate."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        tree = ast.parse(source)
    return _Job(tree).scripts()


class _Job:
    def __init__(self, tree: ast.Module) -> None:
        self._tree = tree
        self._calls = Calls(tree)
        self._globals: Scope = {}
        # This maps each function to the scope that it was defined in.
        self._defined: dict[Function, Scope] = {}
        self._by_name: dict[str, Function] = {}
        self._entered: set[Function] = set()
        self._stack: list[tuple[Function, list[Value]]] = []
        self._steps = 0
        self._rounds = 1

    def scripts(self) -> list[Embedded]:
        self._run(self._tree.body, self._globals)
        called = {_last_name(node.func) for node in ast.walk(self._tree) if isinstance(node, ast.Call)}
        # Callers go first, so that a helper is read with its arguments and not with holes.
        while waiting := [function for function in self._defined if function not in self._entered]:
            self._enter(min(waiting, key=lambda f: (f.name != "__init__", f.name in called)), None, {})
        return self._calls.scripts()

    def _run(self, body: Sequence[ast.stmt], scope: Scope) -> None:
        for node in body:
            match node:
                case ast.Assign(targets, expression):
                    value = self._value(expression, scope)
                    for target in targets:
                        _assign(target, value, scope)
                case ast.AnnAssign(target, _, ast.expr() as expression):
                    _assign(target, self._value(expression, scope), scope)
                case ast.AugAssign(target, operator, expression):
                    _assign(target, self._value(ast.BinOp(target, operator, expression), scope), scope)
                case ast.FunctionDef() | ast.AsyncFunctionDef():
                    self._defined[node], self._by_name[node.name] = scope, node
                case ast.ClassDef():
                    self._define_class(node, scope)
                case ast.Return(ast.expr() as expression) if self._stack:
                    value = self._value(expression, scope)
                    self._stack[-1][1].append(value)
                case _:
                    self._run_compound(node, scope)

    def _run_compound(self, node: ast.stmt, scope: Scope) -> None:
        match node:
            case ast.If(test, body, otherwise):
                self._value(test, scope)
                if ast.unparse(test) == "__name__ == '__main__'":
                    self._run(body, scope)
                else:
                    self._branch([body, otherwise], scope)
            case ast.For() | ast.AsyncFor():
                items = self._items(node.iter, scope)
                outer, self._rounds = self._rounds, self._rounds * len(items)
                # Loops inside loops multiply, so the inner ones are read once, with a hole for their variable.
                if self._rounds > _MAX_ROUNDS:
                    items, self._rounds = [None], outer
                for item in items:
                    _assign(node.target, item, scope)
                    self._run(node.body, scope)
                self._rounds = outer
                self._run(node.orelse, scope)
            case ast.While(_, body):
                self._branch([body, []], scope)
            case ast.With(entries, body) | ast.AsyncWith(entries, body):
                for entry in entries:
                    self._value(entry.context_expr, scope)
                    _assign(entry.optional_vars, None, scope)
                self._run(body, scope)
            case ast.Try() | ast.TryStar():
                self._branch([node.body + node.orelse, *(handler.body for handler in node.handlers)], scope)
                self._run(node.finalbody, scope)
            case ast.Match(_, cases):
                self._branch([case.body for case in cases], scope)
            case _:
                self._visit_children(node, scope)

    def _branch(self, bodies: list[list[ast.stmt]], scope: Scope) -> None:
        before, outcomes = dict(scope), []
        for body in bodies:
            self._spend(len(scope) // 20)
            self._run(body, scope)
            if not body or not isinstance(body[-1], ast.Return | ast.Raise | ast.Continue):
                outcomes.append(dict(scope))
            scope.clear()
            scope.update(before)
        for name in {name for outcome in outcomes for name in outcome}:
            scope[name] = merged([outcome[name] for outcome in outcomes if name in outcome])

    def _define_class(self, node: ast.ClassDef, scope: Scope) -> None:
        inner = dict(scope)
        self._run(node.body, inner)
        for name, value in list(inner.items()):
            if value is not scope.get(name):
                inner[f"self.{name}"] = inner[f"cls.{name}"] = value
                inner[f"{node.name}.{name}"] = scope[f"{node.name}.{name}"] = value

    def _enter(self, function: Function, given: list[Value] | None, named: Scope) -> Value:
        """Binds a function's arguments.

        If `given` is None the caller is elsewhere, so not even the defaults can be trusted.
        """
        self._entered.add(function)
        home = self._defined[function]
        scope = self._globals | home
        self._spend(len(scope) // 20 + len(self._defined) // 20)
        arguments = function.args
        names = [arg.arg for arg in arguments.posonlyargs + arguments.args if arg.arg not in ("self", "cls")]
        scope |= dict.fromkeys([*names, *(arg.arg for arg in arguments.kwonlyargs)])
        if given is not None:
            for name, default in zip(reversed(names), reversed(arguments.defaults), strict=False):
                scope[name] = None if "**" in named else self._value(default, home)
            scope |= dict(zip(names, given, strict=False)) | named
        self._stack.append((function, []))
        self._run(function.body, scope)
        if function.name == "__init__":
            home.update({name: value for name, value in scope.items() if name.startswith("self.")})
        returned = self._stack.pop()[1]
        return merged(returned) if returned else None

    def _items(self, node: ast.expr, scope: Scope) -> list[Value]:
        value = self._value(node, scope)
        items: list[Value] | None = [(Text(key),) for key in value] if isinstance(value, dict) else None
        items = value if isinstance(value, list) else items
        return items if items and len(items) <= _MAX_UNROLLED else [None]

    def _value(self, node: ast.expr, scope: Scope) -> Value:
        self._spend(1)
        match node:
            case ast.Constant(str() | int() as value):
                return (Text(str(value), node.lineno),)
            case ast.Name() | ast.Attribute() if name := _dotted(node):
                return scope.get(name)
            case ast.JoinedStr(pieces):
                texts = joined([self._field(piece, scope) for piece in pieces])
                return tuple(Text(text.text, node.lineno) for text in texts)
            case ast.BinOp():
                return self._operation(node, scope)
            case ast.IfExp(_, body, otherwise):
                return merged([self._value(body, scope), self._value(otherwise, scope)])
            case ast.Call():
                return self._call(node, scope)
        return self._container(node, scope)

    def _container(self, node: ast.expr, scope: Scope) -> Value:
        match node:
            case ast.List(items) | ast.Tuple(items) | ast.Set(items):
                return [self._value(item, scope) for item in items]
            case ast.Dict(keys, values):
                names = [constant(self._value(key, scope)) if key else None for key in keys]
                return {name or "${key}": self._value(value, scope) for name, value in zip(names, values, strict=True)}
            case ast.Subscript(container, index):
                return _item(self._value(container, scope), constant(self._value(index, scope)))
            case ast.ListComp(element, [loop]) | ast.GeneratorExp(element, [loop]):
                inner, results = dict(scope), []
                loop_items = self._items(loop.iter, scope)
                for item in loop_items:
                    _assign(loop.target, item, inner)
                    results.append(self._value(element, inner))
                return results
        self._visit_children(node, scope)
        return None

    def _visit_children(self, node: ast.AST, scope: Scope) -> None:
        for child in ast.iter_child_nodes(node):
            if isinstance(child, ast.expr):
                self._value(child, scope)

    def _field(self, node: ast.expr, scope: Scope) -> Variants:
        if not isinstance(node, ast.FormattedValue):
            return as_text(self._value(node, scope), "text")
        style = "?" if node.format_spec else chr(node.conversion) if node.conversion > 0 else ""
        return styled(self._value(node.value, scope), ast.unparse(node.value), style)

    def _operation(self, node: ast.BinOp, scope: Scope) -> Value:
        # A long sum is a deep tree, so it is flattened without recursion.
        terms: list[ast.expr] = [node.right, node.left]
        while (
            isinstance(node.op, ast.Add) and isinstance(last := terms[-1], ast.BinOp) and isinstance(last.op, ast.Add)
        ):
            terms[-1:] = [last.right, last.left]
        terms.reverse()
        values = [self._value(term, scope) for term in terms]
        if isinstance(node.op, ast.Mod) and isinstance(values[0], tuple):
            return with_percent(values[0], values[1])
        if not isinstance(node.op, ast.Add):
            return None
        if all(isinstance(value, list) for value in values):
            self._spend(sum(len(value) for value in values if isinstance(value, list)))
            return [item for value in values if isinstance(value, list) for item in value]
        # A number is held as its digits, and a sum of numbers is not their concatenation.
        if not any(isinstance(value, tuple) and not value[0].text.isdigit() for value in values):
            return None
        return joined(
            value if isinstance(value, tuple) else hole(ast.unparse(term))
            for value, term in zip(values, terms, strict=True)
        )

    def _call(self, node: ast.Call, scope: Scope) -> Value:
        name = _last_name(node.func)
        owner = node.func.value if isinstance(node.func, ast.Attribute) else None
        receiver = self._value(owner, scope) if owner else None
        given, named = self._arguments(node, scope)
        if isinstance(receiver, tuple):
            return string_method(receiver, name, given, named)
        if isinstance(receiver, list | dict):
            return _collection_method(receiver, name, given, owner, scope)
        if name in _WRAPPERS and len(given) == 1:
            return given[0]
        if name in ("locals", "vars", "globals", "dict") and not owner and not given:
            return named if name == "dict" else dict(scope)
        function = self._by_name.get(name) if not owner or _dotted(owner) in ("self", "cls") else None
        if function and self._worth_entering(function, [*given, *named.values()]):
            return self._enter(function, given, named)
        return self._calls.see(Call(node.lineno, _chain(owner), name, receiver, given, named))

    def _worth_entering(self, function: Function, arguments: Iterable[Value]) -> bool:
        if any(function is entered for entered, _ in self._stack):
            return False
        carries_sql = any(isinstance(value, tuple) and is_sql(value[0].text) for value in arguments)
        return carries_sql or len(self._stack) < _MAX_CALL_DEPTH

    def _arguments(self, node: ast.Call, scope: Scope) -> tuple[list[Value], Scope]:
        given = [self._value(argument, scope) for argument in node.args]
        named: Scope = {}
        for keyword in node.keywords:
            value = self._value(keyword.value, scope)
            named |= value if not keyword.arg and isinstance(value, dict) else {keyword.arg or "**": value}
        for at, argument in enumerate(node.args):
            if isinstance(argument, ast.Starred):
                return given[:at], named | {"**": None}
        return given, named

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > _MAX_STEPS:
            raise TooIntricate


def _assign(target: ast.expr | None, value: Value, scope: Scope) -> None:
    if isinstance(target, ast.Tuple | ast.List):
        values = value if isinstance(value, list) and len(value) == len(target.elts) else None
        for at, element in enumerate(target.elts):
            _assign(element, values[at] if values else None, scope)
    elif isinstance(target, ast.Subscript):
        container = scope.get(_dotted(target.value))
        key = target.slice.value if isinstance(target.slice, ast.Constant) else None
        known = isinstance(container, dict) and key is not None
        _assign(
            target.value,
            {**container, str(key): value} if known and isinstance(container, dict) else None,
            scope,
        )
    elif name := _dotted(target):
        scope[name] = value
        if isinstance(target, ast.Attribute) and isinstance(settings := scope.get(_dotted(target.value)), dict):
            scope[_dotted(target.value)] = settings | {target.attr: value}


def _item(container: Value, key: str | None) -> Value:
    if isinstance(container, dict):
        # If the key is unknown, any of the dictionary's statements may be meant.
        return container.get(key) if key else merged([None, *container.values()])
    if isinstance(container, list) and key and key.isdecimal() and int(key) < len(container):
        return container[int(key)]
    return None


def _collection_method(
    receiver: list[Value] | dict[str, Value],
    name: str,
    given: list[Value],
    owner: ast.expr | None,
    scope: Scope,
) -> Value:
    if isinstance(receiver, dict) and name == "items":
        return [[(Text(key),), value] for key, value in receiver.items()]
    if isinstance(receiver, dict) and name in ("keys", "values"):
        return list(receiver.values()) if name == "values" else [(Text(key),) for key in receiver]
    if name == "get" and given:
        return _item(receiver, constant(given[0]))
    if isinstance(receiver, list) and name in ("append", "extend") and given:
        more = given[0] if name == "extend" and isinstance(given[0], list) else given[:1]
        if len(receiver) + len(more) > _MAX_STEPS:
            raise TooIntricate
        _assign(owner, receiver + more, scope)
    elif name in ("update", "pop", "remove", "insert", "clear"):
        _assign(owner, None, scope)
    return None


def _last_name(node: ast.expr) -> str:
    return node.attr if isinstance(node, ast.Attribute) else node.id if isinstance(node, ast.Name) else ""


def _dotted(node: ast.expr | None) -> str:
    if isinstance(node, ast.Attribute):
        owner = _dotted(node.value)
        return owner and f"{owner}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def _chain(node: ast.expr | None) -> str:
    """The names in a chain of attributes and calls, without the arguments."""
    if isinstance(node, ast.Call):
        return _chain(node.func)
    if isinstance(node, ast.Attribute):
        return f"{_chain(node.value)}.{node.attr}"
    return _dotted(node)
