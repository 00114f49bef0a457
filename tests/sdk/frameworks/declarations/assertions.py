"""Turns our declarations of another project's C API into static assertions about its real header.

Our headers use the project's own names, so nothing lists what to check: clang parses our header,
and every struct, field, typedef, constant and function in it becomes an assertion.
"""

import json
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[4]

# A node of clang's syntax tree.
Node = dict[str, Any]

PRELUDE = """
#include <cstddef>
#include <type_traits>
#include "opdock/types.h"
#define _Bool bool

// How a parameter or a result is passed: all pointers alike, and an enum as an int of its size.
template <class T> using passed = std::conditional_t<std::is_pointer<T>::value, void *,
    std::conditional_t<std::is_enum<T>::value && sizeof(std::conditional_t<
        std::is_enum<T>::value, T, char>) == sizeof(int), int, T>>;
template <class F> struct abi;
template <class R, class... P> struct abi<R(P...)> { using type = passed<R>(passed<P>...); };
"""


def _clang(*arguments: str, source: str) -> subprocess.CompletedProcess[str]:
    folders = ("", "include", "sdk/plugin/include", "sdk/model/include")
    command = ["clang", "-fsyntax-only", "-w", *(f"-I{ROOT / each}" for each in folders)]
    return subprocess.run([*command, *arguments, "-"], input=source, capture_output=True, text=True)


def _parse(source: str, name_part: str = "") -> list[Node]:
    """The top-level declarations of C source; or those whose names contain `name_part`."""
    flags = ["-xc", "-std=c11", "-D_GNU_SOURCE", '-DOD_RELEASE=""', "-Xclang", "-ast-dump=json"]
    if name_part:
        flags += ["-Xclang", f"-ast-dump-filter={name_part}"]
    done = _clang(*flags, source=source)
    assert done.returncode == 0, done.stderr
    nodes: list[Node] = json.loads("[" + done.stdout.replace("\n}\n{", "\n},{") + "]")
    return nodes if name_part else nodes[0]["inner"]


def _is_included(node: Node) -> bool:
    place = node["loc"].get("expansionLoc", node["loc"])
    return node.get("isImplicit", False) or "includedFrom" in place


def _children(node: Node, kind: str) -> list[Node]:
    return [child for child in node.get("inner", []) if child["kind"] == kind]


def _evaluate(source: str, expressions: list[str]) -> list[str]:
    """The values of constant expressions, after `source`."""
    probes = (f"enum {{ probe_{i} = {each} }};" for i, each in enumerate(expressions))
    nodes = _parse("\n".join([source, "#include <stddef.h>", *probes]), "probe_")
    assert len(nodes) == len(expressions)
    values = []
    for node in nodes:
        while node["kind"] != "ConstantExpr":
            node = node["inner"][0]
        values.append(node["value"])
    return values


def _same_type(theirs: str, ours: str) -> str:
    return f"std::is_same<{theirs}, {ours}>::value"


def claims_of_header(text: str, prefixes: frozenset[str] = frozenset()) -> Iterator[str]:
    """What must be true of the real header, as C++ expressions.

    `prefixes` names the structs of which we declare only the start.
    """
    lists = re.findall(r"^#define (\w+_FUNCTIONS)\(X\)", text, re.M)
    source = text + "#define DECLARE(result, name, parameters) result name parameters;\n"
    source += "".join(f"{each}(DECLARE)\n" for each in lists)
    constants = re.findall(r"^#define (\w+) +\S", text, re.M)
    for node in _parse(source):
        if _is_included(node):
            continue
        kind, name = node["kind"], node.get("name")
        if kind == "FunctionDecl":
            yield _same_type(f"decltype({name})", node["type"]["qualType"])
        elif kind == "TypedefDecl":
            meaning = node["type"]["qualType"]
            is_tag = meaning in (f"struct {name}", f"enum {name}")
            yield f"sizeof({name} *)" if is_tag else _same_type(str(name), meaning)
        elif kind == "EnumDecl":
            constants += [each["name"] for each in _children(node, "EnumConstantDecl")]
            constants += [f"sizeof({name})"] if name else []
        elif kind == "RecordDecl":
            fields = _children(node, "FieldDecl")
            constants += [f"sizeof({name})"] if fields and name not in prefixes else []
            for field in (each for each in fields if not each["name"].startswith("unused_")):
                member, declared = f"(({name} *)0)->{field['name']}", field["type"]["qualType"]
                constants += [f"offsetof({name}, {field['name']})", f"sizeof({member})"]
                if "(unnamed" not in declared:
                    yield _same_type(f"decltype({member})", declared)
        else:
            raise AssertionError(f"{name} is a {kind}, which cannot be checked")
    for constant, value in zip(constants, _evaluate(source, constants), strict=True):
        yield f"{constant} == {value}"


def claims_of_definitions(text: str) -> Iterator[str]:
    """That each function of TensorFlow's which C source defines is called as the real one is.

    libtensorflow spells enums and handles in its own types, so only the passing is compared.
    """

    def passed(spelling: str) -> str:
        return "void *" if "*" in spelling else spelling

    for node in _parse(text, "TF"):
        if node["kind"] == "FunctionDecl" and _children(node, "CompoundStmt"):
            result = passed(node["type"]["qualType"].partition("(")[0])
            types = (each["type"] for each in _children(node, "ParmVarDecl"))
            spelled = (passed(each.get("desugaredQualType", each["qualType"])) for each in types)
            ours = f"{result}({', '.join(spelled)})"
            yield _same_type(f"abi<decltype({node['name']})>::type", f"abi<{ours}>::type")


def failures(claims: list[str], headers: list[str], *flags: str) -> str:
    """Compiles the claims after the real headers, and gives the compiler's errors."""
    assert claims
    lines = [*(f"#include <{each}>" for each in headers), PRELUDE]
    lines += [f"static_assert({claim}, {json.dumps(claim)});" for claim in claims]
    done = _clang("-xc++", "-std=c++17", "-ferror-limit=0", *flags, source="\n".join(lines))
    return done.stderr if done.returncode else ""
