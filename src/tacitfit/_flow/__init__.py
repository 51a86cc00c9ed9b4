"""What both engines share: the path, folds, stop rules, progress and the driver loop."""
