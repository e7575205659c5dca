"""The methods of `Recording`, a file for each subject."""
