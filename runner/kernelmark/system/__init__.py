"""The machine, git, and the files that come with the package."""
