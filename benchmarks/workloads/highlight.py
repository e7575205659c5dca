"""Has Pygments cut a part of the standard library into tokens, which are kept, and colour them."""
import email
from pathlib import Path

import pygments
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

sources = [path.read_text() for path in sorted(Path(email.__file__).parent.glob("*.py"))]
tokens = [list(PythonLexer().get_tokens(source)) for source in sources]
pages = [pygments.format(each, HtmlFormatter()) for each in tokens]
