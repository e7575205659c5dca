"""Styled lines of text that several outputs show: the terminal, the page, live and JUnit."""
