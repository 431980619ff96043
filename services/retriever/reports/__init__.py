"""From a bug report to the code: the files that its words, names, frames and messages point to."""
