"""`check`, `apply` and `replay`: the findings in what was read, and writing their fixes. `snapshot` saves it."""
