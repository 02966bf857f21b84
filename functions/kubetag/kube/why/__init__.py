"""`why`: the verdict on each object, and its fixes."""
