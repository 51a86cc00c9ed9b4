"""Every command's flags and help. Nothing slow may be imported here."""
