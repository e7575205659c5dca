"""What keeps memory alive: roots with their names, and the sites below each."""
