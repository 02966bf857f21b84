import ast
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_no_class_name_means_two_things():
    places = defaultdict(list)
    for path in (*(ROOT / "functions").rglob("*.py"), *(ROOT / "infra").rglob("*.py")):
        for node in ast.parse(path.read_bytes()).body:
            if isinstance(node, ast.ClassDef):
                places[node.name].append(str(path.relative_to(ROOT)))
    assert "Finding" in places
    assert {name: paths for name, paths in places.items() if len(paths) > 1} == {}
