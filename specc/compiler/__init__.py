"""From a spec and its table to the files of `generated/<study>/`."""
