"""How the engines see data: design matrices and matrix measurements."""
