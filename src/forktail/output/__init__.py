"""What the writers of files share: their sources, their progress, and files written whole."""
