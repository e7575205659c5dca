"""Turns Python's own help from Markdown into XML with markdown-it, and keeps that as a DOM."""
from pydoc_data.topics import topics
from xml.dom import minidom

from markdown_it import MarkdownIt

markdown = MarkdownIt("commonmark", {"html": False})
tokens = [markdown.parse(text) for text in topics.values()]
pages = [markdown.renderer.render(each, markdown.options, {}) for each in tokens]
documents = [minidom.parseString(f"<page>{page}</page>") for page in pages]
