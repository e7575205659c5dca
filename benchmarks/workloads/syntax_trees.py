"""Parses a part of the standard library, and keeps each tree with its text as ast gives it back."""
import ast
import asyncio
from pathlib import Path

trees = [ast.parse(path.read_bytes()) for path in sorted(Path(asyncio.__file__).parent.glob("*.py"))]
texts = [ast.unparse(tree) for tree in trees]
dumps = [ast.dump(tree) for tree in trees]
