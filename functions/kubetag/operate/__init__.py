"""Finding a deployment, and working with it: `doctor`, `status`, `sweep`, `pause` and `undo`."""
