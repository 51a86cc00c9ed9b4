"""PLINK 1 files, and the phenotype and score files that go with them."""
